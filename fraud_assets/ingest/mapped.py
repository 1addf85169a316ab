"""Collects a file's columns under our names, with the reason for each row that is rejected."""

import re
from collections.abc import Mapping, Set
from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import FREE_NAMES, Kind, plain_name
from fraud_assets.ingest import cards
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.tracks import without_tracks
from fraud_assets.ingest.values import words
from fraud_assets.ingest.values.times import TimeReader
from fraud_assets.records.deliveries import SourceColumn
from fraud_assets.records.journal import wall_clock
from fraud_assets.settings.mappings import FileMapping

REJECTED = pl.Schema({"line": pl.Int64, "column_name": pl.String, "reason": pl.String})
NONE_REJECTED = REJECTED.to_frame()
EXPECTED: dict[Kind, str] = {
    "time": "a time (see `time_format` and `time_origin`), or one that a clock change skips",
    "date": "a date",
    "month": "a month",
    "money": "an amount",
    "number": "a number",
    "flag": "a word for yes or no (for labels, see `fraud_words` and `genuine_words`)",
}
EARLIEST = datetime(1970, 1, 2)
CLOCK_SKEW = timedelta(minutes=5)


class MappedFile:
    def __init__(
        self,
        table: Table,
        mapping: FileMapping,
        section: str,
        timezone: str,
        long_id_forms: Mapping[str, Set[bool]] | None = None,
    ) -> None:
        self._long_id_forms = long_id_forms or {}
        self.table = table
        self.mapping = mapping
        self.given = {
            ours: self._joined(ours, headers)
            for ours, headers in mapping.columns.items()
            if all(map(table.has, headers))
        }
        """These are the file's untyped values by our names. Each series keeps its own header."""
        dated = [
            column for ours, column in self.given.items() if self.kind(ours) in ("time", "date")
        ]
        self.times = TimeReader(mapping, section, timezone, dated)
        self.typed: dict[str, pl.Series] = {}
        self.decimal_mark = "."
        self.currencies: list[str] = []
        self.rows_ignored = 0
        broken = [(line, None, reason) for line, reason in table.broken_lines]
        self._problems = [pl.DataFrame(broken, schema=REJECTED, orient="row")] if broken else []

    def kind(self, ours: str) -> Kind:
        return self.mapping.fields[ours].kind

    def keep(self, ours: str, values: pl.Series, kind: Kind | None = None) -> None:
        """Stores a typed column. A value that could not be read rejects its row."""
        self.typed[ours] = values.alias(ours)
        if values.null_count() > self.given[ours].null_count():
            is_unread = values.is_null() & self.given[ours].is_not_null()
            self.reject(is_unread, ours, f"is not {EXPECTED[kind or self.kind(ours)]}")

    def keep_label(self) -> None:
        meanings = self.mapping.fraud_words, self.mapping.genuine_words
        self.keep("is_fraud", words.read_flag(self.given["is_fraud"], *meanings))

    def require(self, *columns: str) -> None:
        for ours in columns:
            if ours in self.given and self.given[ours].has_nulls():
                self.reject(self.given[ours].is_null(), ours, "is empty")

    def require_past(self, ours: str, grace: timedelta = CLOCK_SKEW) -> None:
        """Rejects future rows, since one would move "now", and every window with it."""
        times = self.typed[ours]
        self.reject(times > wall_clock() + grace, ours, "is in the future (check `timezone`)")
        self.reject(times < EARLIEST, ours, "is a placeholder: 1970-01-01 or earlier")

    def reject(self, is_bad: pl.Series, ours: str, reason: str) -> None:
        if is_bad.any():
            lines = self.table.lines.filter(is_bad).to_frame()
            header = pl.lit(self.given[ours].name)
            self._problems.append(lines.with_columns(column_name=header, reason=pl.lit(reason)))

    def refuse_secrets(self, ours: str, column: pl.Series) -> None:
        header = column.name
        if not cards.is_named_cvv(ours, header) and cards.is_surely_clean(column):
            return
        if not column.count():
            return
        text = words.read_text(column.drop_nulls() if column.has_nulls() else column)
        if cards.holds_card_numbers(ours, header, text, self._long_id_forms.get(ours)):
            raise BadFile(
                f'column "{header}" looks like card numbers or tracks, which are never stored. In '
                "fraud.toml, leave it out or, in an export, map it as `card_number` only."
            )
        if cards.holds_cvvs(ours, header, text):
            raise BadFile(
                f'column "{header}" looks like CVVs, which are never stored. In fraud.toml, '
                "leave it out, or map it as `cvv` beside `entered_cvv`."
            )

    def mask_secrets(self, card_numbers: Set[str] = frozenset()) -> None:
        """Masks or rejects stray card data. `card_numbers` come from the file's card column."""
        for ours, column in self.typed.items():
            if cards.is_surely_clean(column):
                continue
            if column.dtype == pl.String:
                is_id = ours in self.mapping.columns and self.kind(ours) == "id"
                if is_id and ours in FREE_NAMES:
                    # These are often empty, and so may have too few values to be judged alone.
                    peers = self.typed.get("transaction_id") if ours == "original_id" else None
                    column = cards.without_strays(column, column if peers is None else peers)
                self.typed[ours] = cards.masked(column, card_numbers, is_id=is_id)
            elif ours in self.mapping.fields and ours not in FREE_NAMES:
                self.reject_card_numbers(ours, column)
            else:
                written = words.read_text(self.given[ours])
                is_card = cards.are_stray_card_numbers(written, card_numbers)
                self.reject(is_card, ours, "looks like a card number")

    def reject_card_numbers(self, ours: str, numbers: pl.Series) -> None:
        is_card = cards.are_card_numbers(numbers.cast(pl.Float64))
        self.reject(is_card, ours, "looks like a card number")

    def every_row(self) -> pl.DataFrame:
        return pl.DataFrame([self.table.lines, *self.typed.values()])

    def rejected(self) -> pl.DataFrame:
        if not self._problems:
            return NONE_REJECTED.clone()
        return pl.concat(self._problems).unique("line", keep="first").sort("line")

    def accepted(self) -> pl.DataFrame:
        return self.every_row().filter(~pl.col("line").is_in(self.rejected()["line"].implode()))

    def source_columns(self) -> list[SourceColumn]:
        ours = {plain_name(column.name): name for name, column in self.given.items()}
        ours |= {
            plain_name(header): name
            for name, headers in self.mapping.columns.items()
            for header in headers
        }
        stored = {header: name for header, name in ours.items() if name in self.typed}
        return [
            SourceColumn(
                name=re.sub(cards.CARD_NUMBER, "****", without_tracks(header)),
                stored_as=stored.get(plain_name(header)),
                rows=len(column),
                nulls=column.null_count(),
                distinct=column.drop_nulls().hash().approx_n_unique(),
            )
            for header, column in zip(self.table.headers, self.table.columns, strict=True)
        ]

    def _joined(self, ours: str, headers: list[str]) -> pl.Series:
        kind = self.kind(ours)
        markers = words.MISSING_VALUE if kind in EXPECTED else words.MISSING_TEXT
        parts = [words.without_missing(self.table.column(header), markers) for header in headers]
        if kind in ("id", "secret"):
            parts = [words.read_id(part) for part in parts]
        for part in parts if kind in ("id", "text", "code") else ():
            self.refuse_secrets(ours, part)
        if len(parts) == 1:
            return parts[0]
        if kind in ("id", "secret"):
            # Slashes are escaped, so that "a/b" with "c" differs from "a" with "b/c".
            texts = [part.str.replace_all(r"[/\\]", r"\${0}") for part in parts]
            joined = pl.concat_str(texts, separator="/")
        else:
            joined = pl.concat_str(map(_time_part, parts), separator=" ")
        return pl.select(joined).to_series().alias(" + ".join(headers))


def _time_part(part: pl.Series) -> pl.Series:
    text = words.read_text(part)
    # As a number, 09:30:00 is 93000. In a workbook, it is a time on the last day of 1899.
    if text.str.contains(r"^\d{1,6}$").all() and text.str.len_chars().max() in (5, 6):
        return text.str.zfill(6)
    return text.str.replace(r"^1899-12-3\d ", "")
