"""Reads CSV and its relatives. Every value is read as text, so that ids keep their digits."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Set
from typing import NamedTuple

import polars as pl
import pyarrow
import pyarrow.csv

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.formats.stacking import SAMPLE_ROWS, check_above, check_below, shape
from fraud_assets.ingest.formats.table import (
    HEADER_SEARCH_ROWS,
    BrokenLine,
    Table,
    check_width,
    header_likeness,
)
from fraud_assets.ingest.limits import CUT_SHORT, MAX_LINE_BYTES

DELIMITERS = ",;\t|"
FOOTER = re.compile(r"(?i)\W*(total|sum|end|rows|records|trailer)")
MAX_BROKEN_ROWS = 100_000
SHAPE_SAMPLE_ROWS = 1_000


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    line: int
    end: int


def read_delimited(text: str, known_headers: Set[str]) -> Table:
    header = _find_header(text, known_headers)
    body = text[header.end :]
    header = _with_trailing_delimiter(header, body)
    check_width(len(header.names))
    cells, broken = _parse(body, header)
    titles = re.split(r"\r\n?|\n", text[: header.end])[: header.line - 1]
    above = (next(csv.reader([title], delimiter=header.delimiter)) for title in titles)
    check_above(above, header.names, cells.head(SAMPLE_ROWS).iter_rows())
    check_below(header.names, cells)

    # A quoted value may span lines, so a row's line is the sum of the spans before it.
    spans = pl.ones(cells.height + len(broken), pl.Int64, eager=True)
    is_whole = ~pl.int_range(1, len(spans) + 1, eager=True).is_in([row.number for row in broken])
    if '"' in body:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        spans.scatter(is_whole.arg_true(), cells.select(breaks + 1).to_series())
        _check_quotes(cells, header)
        for row in broken:
            spans[row.number - 1] = row.text.count("\n") + 1
    lines = spans.cum_sum() - spans + header.line + 1

    broken_lines = [
        BrokenLine(lines[row.number - 1] + offset, _fault(row, header.delimiter))
        for row in broken
        for offset, line in enumerate(row.text.split("\n"))
        if line.strip(f'{DELIMITERS}" \r\x1a')
    ]
    if len(spans):
        is_open_ended = not body.endswith(("\n", "\r", "\x1a"))
        ends_in_quote = body.count('"') % 2 == 1 and spans[-1] > 1
        ends_broken = bool(broken_lines) and broken_lines[-1].line >= lines[-1]
        if ends_in_quote or (is_open_ended and ends_broken and not FOOTER.match(broken[-1].text)):
            raise BadFile(CUT_SHORT)
        if is_open_ended and not ends_broken and _ends_mid_value(cells):
            raise BadFile(
                "its last value looks cut short. Get the whole file again or, if it is whole, end "
                "its last line with a line break."
            )
    return Table.of(header.names, cells, lines.filter(is_whole), broken_lines=broken_lines)


def _find_header(text: str, known_headers: Set[str]) -> Header:
    lines = itertools.islice(re.finditer(r"([^\r\n]*)(\r\n?|\n|$)", text), HEADER_SEARCH_ROWS)
    try:
        candidates = [
            Header(names, mark, number, line.end())
            for number, line in enumerate(lines, start=1)
            for mark in DELIMITERS
            for names in csv.reader([line[1]], delimiter=mark, skipinitialspace=True)
        ]
    except csv.Error:
        raise BadFile(f"a value is longer than {csv.field_size_limit():,} characters.") from None
    header = max(candidates, key=lambda one: header_likeness(one.names, known_headers))
    if len(header.names) < 2:
        raise BadFile("it has no header row of column names. Export it again with one.")
    return header


def _with_trailing_delimiter(header: Header, body: str) -> Header:
    """Some exports end each row with a delimiter and not the header, or the other way round."""
    lines = body[:100_000].splitlines()[:10]
    rows = [row for row in csv.reader(lines, delimiter=header.delimiter) if len(row) > 1]
    if not rows:
        return header
    ((width, _),) = Counter(map(len, rows)).most_common(1)
    named = len(header.names)
    surplus = [*header.names[width:], *(cell for row in rows for cell in row[named:])]
    if any(cell.strip() for cell in surplus):
        return header
    return header._replace(names=[*header.names[:width], *[""] * (width - named)])


def _fault(row: pyarrow.csv.InvalidRow, delimiter: str) -> str:
    is_wrapped = row.actual_columns == 1 and row.text.count(delimiter) >= row.expected_columns - 1
    if is_wrapped:
        return (
            "is wrapped in quotes as a single value, as Excel saves a file that it has opened in "
            "one column. Load it as it was exported, or split that column with Data > Text to "
            "Columns and save it again"
        )
    return f"has not the header's {row.expected_columns} values, but {row.actual_columns}"


def _check_quotes(cells: pl.DataFrame, header: Header) -> None:
    """Refuses two stray quotes, which would make one value of all the rows between them."""
    for place, column in enumerate(cells):
        spanning = column.filter(column.str.contains("\n", literal=True))
        delimiters = spanning.str.count_matches(header.delimiter, literal=True)
        if len(suspects := spanning.filter(delimiters >= cells.width - 1)):
            shapes = [set(map(shape, one.head(SHAPE_SAMPLE_ROWS))) for one in cells]
            if any(_holds_a_row(value, place, header.delimiter, shapes) for value in suspects):
                raise BadFile(
                    f"a stray quote in column {place + 1} runs over whole rows. Remove it, or "
                    "export the file with every text in quotes."
                )


def _holds_a_row(value: str, place: int, delimiter: str, shapes: list[set[str]]) -> bool:
    """Tells swallowed rows from an address: they have times and amounts where other rows do."""
    first, *_, last = (line.split(delimiter) for line in value.split("\n"))
    # The value would begin with the end of one row, and end with the beginning of another.
    after = len(shapes) - place - 1
    if len(first) <= after or len(last) <= place:
        return False
    row = [*last[:place], None, *first[len(first) - after :]]
    are_alike = [
        shape(cell) in usual
        for cell, usual in zip(row, shapes, strict=True)
        if cell is not None and any("9" in one for one in usual)
    ]
    return 2 * sum(are_alike) >= len(are_alike)


def _parse(body: str, header: Header) -> tuple[pl.DataFrame, list[pyarrow.csv.InvalidRow]]:
    names = [str(position) for position in range(len(header.names))]
    broken: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        broken.append(row)
        return "skip" if len(broken) <= MAX_BROKEN_ROWS else "error"

    if not body:
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String)), broken
    try:
        cells = pyarrow.csv.read_csv(
            io.BytesIO(body.encode()),
            # With threads, Arrow cannot say which row was broken.
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=16 * MAX_LINE_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowException:
        raise BadFile("its rows do not match its header, or a quote is never closed.") from None
    return pl.DataFrame(cells), broken


def _ends_mid_value(cells: pl.DataFrame) -> bool:
    """Returns whether the last value lacks the length, or the decimals, that all above it have."""
    values = cells.to_series(-1)
    if len(values) < 10:
        return False
    for length in (values.str.len_chars(), values.str.extract(r"(\D\d*)$").str.len_chars()):
        above, last = length.head(-1).fill_null(0), length.fill_null(0)[-1]
        if above.n_unique() == 1 and last < above[0]:
            return True
    return values[-1] == "" and (values.head(-1) != "").all()
