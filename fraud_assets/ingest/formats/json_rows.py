"""Reads JSON Lines and JSON arrays of objects. Values are read as text, as from a CSV file."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import duckdb
import polars as pl

from fraud_assets.base.database import Connection, connect
from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.formats.table import BrokenLine, Table, check_width
from fraud_assets.ingest.limits import CUT_SHORT, MAX_JSON_DEPTH

PART_CHARACTERS = 2**24
Keys = tuple[str, ...]
ELEMENTS = "select unnest(json_extract(?::json, ?::text) -> '$[*]')::text"
STRUCTURE = "select json_structure(doc) from (select ? as doc) where json_valid(doc)"
# Listing the keys of a flat object is several times quicker than describing it.
SHAPES = """
    select distinct json_structure(any_value(document)) from objects
    group by if(is_flat, json_keys(document), [json_structure(document)::text])
    order by all
"""


class Objects(NamedTuple):
    """This holds the parsed objects of one part of the file."""

    paths: list[Keys]
    cells: pl.DataFrame
    """Each path has a column, which is named by its JSON pointer."""
    lines: pl.Series
    broken: pl.Series


def read_json_objects(text: str, known_headers: Set[str]) -> Table:
    """Reads JSON Lines, or one object that holds the rows in an array, as an API's answer does."""
    if re.search(r"\}[ \t]*[\r\n]\s*\{", text):
        return read_json_lines(text)
    _check_depth(pl.Series([text]))
    with connect() as database:
        shapes = database.sql(STRUCTURE, params=[text]).fetchall()
    shape = json.loads(shapes[0][0]) if shapes else None
    if not (arrays := dict(_arrays(shape))):
        return read_json_lines(text)

    def known(row: object) -> int:
        return len({plain_name(".".join(path)) for path in _leaves(row)} & known_headers)

    most = max(map(known, arrays.values()))
    if known(shape) > max(most, 1):
        return read_json_lines(text)
    candidates = [path for path, row in arrays.items() if known(row) == most or known(row) > 1]
    if len(candidates) > 1:
        names = ", ".join(re.sub(r"\d{3,}", "…", ".".join(path)) for path in candidates[:5])
        raise BadFile(
            f"it holds several arrays of objects ({names}). Save the one with the rows as its own "
            "file, for example with `jq .KEY`."
        )
    return read_json_array(text, candidates[0])


def read_json_lines(text: str) -> Table:
    line_end = "\n" if "\n" in text else "\r"

    def read(span: slice) -> tuple[Objects, int]:
        documents = pl.Series("document", text[span].split(line_end))
        _check_depth(documents)
        return _read_objects(documents, database), len(documents)

    # Reading in parts keeps the parser's copies small, and gives every core work.
    parts, last = [], 0
    with connect() as database, ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for one, count in pool.map(read, _spans(text, line_end)):
            parts.append(one._replace(lines=one.lines + last, broken=one.broken + last))
            last += count
    table = _joined(parts)
    if table.broken_lines and table.broken_lines[-1].line == last:
        raise BadFile(CUT_SHORT)
    return table


def read_json_array(text: str, under: Keys = ()) -> Table:
    """Reads the array at the path `under`. A row's `line` is its position in the array."""
    _check_depth(pl.Series([text]))
    try:
        with connect() as database:
            found = database.sql(ELEMENTS, params=[text, _pointer(under) or "$"])
            return _joined([_read_objects(found.pl().to_series().alias("document"), database)])
    except (duckdb.ConversionException, duckdb.InvalidInputException):
        raise BadFile(f"it is not valid JSON: {CUT_SHORT}") from None


def _spans(text: str, line_end: str) -> Iterator[slice]:
    start = 0
    while (end := text.find(line_end, start + PART_CHARACTERS)) >= 0:
        yield slice(start, end)
        start = end + 1
    yield slice(start, None)


def _read_objects(documents: pl.Series, database: Connection) -> Objects:
    numbered = documents.to_frame().with_row_index("line", 1)
    rows = numbered.filter(pl.col("document").str.contains(r"\S"))
    with database.cursor() as connection:
        connection.register("rows", rows)
        is_object = connection.sql("select json_valid(document) from rows").pl().to_series()
        is_object &= rows["document"].str.contains(r"^\s*\{")
        is_flat = pl.col("document").str.count_matches("{", literal=True) == 1
        objects = rows.filter(is_object).with_columns(is_flat=is_flat)
        connection.register("objects", objects)
        shapes = connection.sql(SHAPES).fetchall()
        paths = _columns(path for (shape,) in shapes for path in _leaves(json.loads(shape)))
        pointers = [_pointer(path) for path in paths]
        found = connection.sql("select document ->> ?::text[] from objects", params=[pointers]).pl()
    cells = found.select(pl.first().list.get(i).alias(one) for i, one in enumerate(pointers))
    return Objects(paths, cells, objects["line"], rows["line"].filter(~is_object))


def _joined(parts: Sequence[Objects]) -> Table:
    if not (paths := _columns(path for one in parts for path in one.paths)):
        raise BadFile("it holds neither a JSON object on each line, nor an array of them.")
    rows = pl.concat([pl.DataFrame([*one.cells, one.lines]) for one in parts], how="diagonal")
    return Table.of(
        [".".join(path) for path in paths],
        pl.DataFrame([rows.get_column(_pointer(path)) for path in paths]),
        rows["line"],
        broken_lines=[
            BrokenLine(line, "is not a JSON object") for one in parts for line in one.broken
        ],
        decimal_mark=".",
    )


def _columns(found: Iterable[Keys]) -> list[Keys]:
    paths = dict.fromkeys(found)
    # A key that is null in one row may hold an object in another.
    parents = {path[:depth] for path in paths for depth in range(1, len(path))}
    check_width(len(paths.keys() - parents))
    return [path for path in paths if path not in parents]


def _pointer(path: Keys) -> str:
    return "".join(f"/{key.replace('~', '~0').replace('/', '~1')}" for key in path)


def _leaves(shape: object, path: Keys = ()) -> Iterator[Keys]:
    """Yields the path to each value of a nested object, which is a column such as `card.number`."""
    if isinstance(shape, dict):
        for key, value in shape.items():
            yield from _leaves(value, (*path, key))
    elif path:
        yield path


def _arrays(shape: object, path: Keys = ()) -> Iterator[tuple[Keys, object]]:
    """Yields the path to each array of objects, with the shape of its rows."""
    if isinstance(shape, dict):
        for key, value in shape.items():
            yield from _arrays(value, (*path, key))
    elif isinstance(shape, list) and isinstance(shape[0], dict):
        yield path, shape[0]


def _check_depth(documents: pl.Series) -> None:
    arrays, objects = (documents.str.count_matches(bracket, literal=True) for bracket in "[{")
    suspects = documents.filter(arrays + objects > MAX_JSON_DEPTH)
    brackets = suspects.str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+', "")
    # Each pass takes away the innermost level.
    for _ in range(MAX_JSON_DEPTH):
        brackets = brackets.str.replace_all(r"\{\}|\[\]", "")
    if brackets.str.contains(rf"\{{\}}|\[\]|[\[{{]{{{MAX_JSON_DEPTH + 1}}}").any():
        raise BadFile(f"its JSON is nested over {MAX_JSON_DEPTH} levels deep, the limit.")
