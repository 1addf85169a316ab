"""JSON Lines, and JSON arrays of objects. Values are read as text, as from a CSV file."""

import json
from collections.abc import Iterator

import duckdb
import polars as pl

from fraud_assets.database import connect
from fraud_assets.errors import BadFile
from fraud_assets.ingest.formats.table import CUT_SHORT, BrokenLine, Table, check_width
from fraud_assets.ingest.limits import MAX_JSON_DEPTH

# Listing the keys of a flat object is several times quicker than describing it.
SHAPES = """
    select distinct json_structure(any_value(document)) from objects
    group by if(is_flat, json_keys(document), [json_structure(document)::text])
    order by all
"""


def read_json_lines(text: str) -> Table:
    documents = pl.Series("document", text.split("\n" if "\n" in text else "\r"))
    _check_depth(documents)
    table = _read_objects(documents)
    if table.broken_lines and table.broken_lines[-1].line == len(documents):
        raise BadFile(CUT_SHORT)
    return table


def read_json_array(text: str) -> Table:
    """A row's `line` is its place in the array."""
    _check_depth(pl.Series([text]))
    try:
        with connect() as connection:
            found = connection.sql("select unnest(?::json -> '$[*]')::text", params=[text])
            return _read_objects(found.pl().to_series().alias("document"))
    except (duckdb.ConversionException, duckdb.InvalidInputException):
        raise BadFile(f"it is not valid JSON: {CUT_SHORT}") from None


def _read_objects(documents: pl.Series) -> Table:
    rows = (
        documents.to_frame()
        .with_row_index("line", 1)
        .filter(pl.col("document").str.contains(r"\S"))
    )
    with connect() as connection:
        connection.register("rows", rows)
        is_object = connection.sql("select json_valid(document) from rows").pl().to_series()
        is_object &= rows["document"].str.contains(r"^\s*\{")
        is_flat = pl.col("document").str.count_matches("{", literal=True) == 1
        objects = rows.filter(is_object).with_columns(is_flat=is_flat)
        connection.register("objects", objects)
        paths = dict.fromkeys(
            path
            for (shape,) in connection.sql(SHAPES).fetchall()
            for path in _leaves(json.loads(shape))
        )
        # A key that is null in one row may hold an object in another.
        parents = {path[:depth] for path in paths for depth in range(1, len(path))}
        keys = [path for path in paths if path not in parents]
        check_width(len(keys))
        if not keys:
            raise BadFile("it holds neither a JSON object on each line, nor an array of them.")
        pointers = [
            "".join(f"/{key.replace('~', '~0').replace('/', '~1')}" for key in path)
            for path in keys
        ]
        found = connection.sql(
            "select document ->> ? as cells from objects", params=[pointers]
        ).pl()
    cells = found.select(pl.col("cells").list.get(i).alias(str(i)) for i in range(len(keys)))
    broken = [BrokenLine(line, "is not a JSON object") for line in rows["line"].filter(~is_object)]
    return Table.of(
        [".".join(path) for path in keys],
        cells,
        objects["line"],
        broken_lines=broken,
        decimal_mark=".",
    )


def _leaves(shape: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Each value of a nested object is a column, such as `card.number`."""
    if isinstance(shape, dict):
        for key, value in shape.items():
            yield from _leaves(value, (*path, key))
    elif path:
        yield path


def _check_depth(documents: pl.Series) -> None:
    opened = documents.str.count_matches("[", literal=True) + documents.str.count_matches(
        "{", literal=True
    )
    suspects = documents.filter(opened > MAX_JSON_DEPTH)
    brackets = suspects.str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+', "")
    # Each pass takes away the innermost level.
    for _ in range(MAX_JSON_DEPTH):
        brackets = brackets.str.replace_all(r"\{\}|\[\]", "")
    if brackets.str.contains(rf"\{{\}}|\[\]|[\[{{]{{{MAX_JSON_DEPTH + 1}}}").any():
        raise BadFile(f"its JSON is nested over {MAX_JSON_DEPTH} levels deep, the limit.")
