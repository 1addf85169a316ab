"""Refuses a file whose rows are not all under one header, as when two exports were joined."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import plain_name

Row = Sequence[str | None]
SAMPLE_ROWS = 20
TWO_HEADERS = "it holds two tables with different headers. Save each as its own file."


def check_above(above: Iterable[Row], headers: Sequence[str], below: Iterable[Row]) -> None:
    """Checks that only titles stand above the header, since those rows are skipped."""
    names, usual = _names(headers), {_digit_shapes(row) for row in below}
    for row in above:
        if len(_names(row) & names) > max(len(names) / 2, 1):
            raise BadFile(TWO_HEADERS)
        if len(shapes := _digit_shapes(row)) > 1 and shapes in usual:
            raise BadFile("it has rows of data above its header. Move the header to the top.")


def check_below(headers: Sequence[str], cells: pl.DataFrame) -> None:
    """Refuses a second header in another order, which would put values in the wrong columns."""
    names = [header for header in headers if header]
    texts = [column.is_in(names) for column in cells[:, :2] if column.dtype == pl.String]
    suspects = cells.filter(pl.any_horizontal(texts)).unique() if texts else cells.clear()
    for row in suspects.head(SAMPLE_ROWS).iter_rows():
        found = [(cell, own) for cell, own in zip(row, headers, strict=False) if cell in names]
        if len(found) > max(len(names) / 2, 1) and any(cell != own for cell, own in found):
            raise BadFile(TWO_HEADERS)


def shape(cell: str) -> str:
    """Reduces a cell to its runs of letters and digits: `t12` and `x7` both become `a9`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell.strip()))


def _names(row: Row) -> set[str]:
    return {plain_name(cell) for cell in row if cell} - {""}


def _digit_shapes(row: Row) -> tuple[tuple[int, str], ...]:
    shapes = (shape(cell or "") for cell in row)
    return tuple((place, one) for place, one in enumerate(shapes) if "9" in one)
