"""Holds a file's rows under the file's own headers, whatever its format."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.limits import MAX_COLUMNS

HEADER_SEARCH_ROWS = 50


class BrokenLine(NamedTuple):
    line: int
    reason: str


@dataclass(frozen=True)
class Table:
    headers: list[str]
    columns: list[pl.Series]
    """A column is text unless the format has types. Text is trimmed, in NFC, and null if empty."""
    lines: pl.Series
    broken_lines: list[BrokenLine] = field(default_factory=list)
    decimal_mark: str | None = None
    """This is set only where the format itself fixes the mark, as JSON does."""

    @classmethod
    def of(
        cls, headers: Sequence[str], cells: pl.DataFrame, lines: pl.Series, **details: Any
    ) -> "Table":
        """Builds a table with tidy text and without empty rows."""
        cells = cells if _is_one_tidy_row(cells) else _tidied(cells)
        if cells.width and all(column.has_nulls() for column in cells):
            is_filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            cells, lines = cells.filter(is_filled), lines.filter(is_filled)
        names = [header.strip() for header in headers]
        return cls(names, cells.get_columns(), lines.cast(pl.Int64).alias("line"), **details)

    @cached_property
    def filled(self) -> dict[str, float]:
        """Returns the share of rows with a value, by each column's plain name."""
        shares = (column.count() / max(len(column), 1) for column in self.columns)
        return dict(zip(map(plain_name, self.headers), shares, strict=True))

    def has(self, header: str) -> bool:
        return plain_name(header) in self._places

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, header in enumerate(self.headers):
            places.setdefault(plain_name(header), []).append(at)
        return places

    def column(self, header: str) -> pl.Series:
        alike = self._places[plain_name(header)]
        found = [at for at in alike if self.headers[at] == header] or alike
        if len(found) > 1:
            raise BadFile(f'it has {len(found)} columns called "{header}". Rename all but one.')
        if not is_plain(column := self.columns[found[0]]):
            raise BadFile(f'column "{header}" holds lists, bytes or durations, not plain values.')
        return column.alias(header)


def _tidied(cells: pl.DataFrame) -> pl.DataFrame:
    texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    cells = cells.with_columns(texts.str.strip_chars())
    # Respelling copies all of a column's text, and most columns are plain ASCII.
    is_wide = cells.select((texts.str.len_bytes() > texts.str.len_chars()).any())
    wide = pl.selectors.by_name([column.name for column in is_wide if column.item()])
    cells = cells.with_columns(wide.str.normalize("NFC").str.replace_all("\xa0", " "))
    return cells.with_columns(pl.when(texts != "").then(texts))


def _is_one_tidy_row(cells: pl.DataFrame) -> bool:
    """A request is usually such a row, and is then spared four queries."""
    if cells.height != 1 or not all(dtype in (pl.String, pl.Float64) for dtype in cells.dtypes):
        return False
    texts = (one for one in cells.row(0) if isinstance(one, str))
    return all(one and one.isascii() and one == one.strip() for one in texts)


def is_plain(column: pl.Series) -> bool:
    return not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Duration)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise BadFile(f"it has over {MAX_COLUMNS:,} columns, the limit. Export fewer.")


def header_likeness(cells: Sequence[str | None], known_headers: Set[str]) -> tuple[int, int]:
    """Scores a row as the header: first by the names that we know, then by its count of words."""
    words = {cell for cell in cells if cell and re.match(r"\W*[^\W\d]", cell)}
    known = len({plain_name(word) for word in words} & known_headers)
    return known if known > 1 else 0, len(words)
