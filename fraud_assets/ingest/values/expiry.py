"""Reads a card's expiry month, which networks write as YYMM and cards as MM/YY."""

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.values.dates import first_match, spaced
from fraud_assets.ingest.values.times import TimeReader
from fraud_assets.ingest.values.words import any_match, read_text

MONTHS = ("%m %y", "%m %Y", "%Y %m", "%B %y", "%B %Y")


def read_expiry(column: pl.Series, order: str | None, times: TimeReader) -> pl.Series:
    """Returns the last day of each month. `order` is the setting `expiry_format`."""
    spellings = (text := read_text(column)).drop_nulls().unique()
    starts = _month_starts(spellings, order, column.name)
    months = text.replace_strict(spellings, starts, default=None, return_dtype=pl.Date)
    if months.null_count() > column.null_count():
        # The rest may be whole dates.
        rest = column.set(months.is_not_null(), None) if column.dtype == pl.String else column
        months = months.fill_null(times.dates(rest))
    return months.dt.month_end()


def _month_starts(spellings: pl.Series, order: str | None, name: str) -> pl.Series:
    parted = spaced(spellings)
    if not order and not any_match(spellings, r"^\d{3,6}$"):
        return _as_on_cards(parted)
    # A spreadsheet drops the leading zero of 0526.
    parted = parted.str.replace(r"^(\d{3}|\d{5})$", "0${1}")
    is_bare = parted.str.contains(r"^\d{4}$")
    parted = (
        parted.str.replace(r"^(\d\d)(\d\d)$", "${1} ${2}")
        .str.replace(r"^(20\d\d)(\d\d)$", "${1} ${2}")
        .str.replace(r"^(\d\d)(20\d\d)$", "${1} ${2}")
    )
    usual = _as_on_cards(parted)
    year_first = first_match("1 " + parted, ["%d %y %m"])
    is_pair = parted.str.contains(r"^\d\d \d\d$") if order else is_bare
    order = order or _proven_order(year_first.filter(is_pair), usual.filter(is_pair), name)
    return year_first.zip_with(is_pair, usual) if order == "YYMM" else usual


def _as_on_cards(parted: pl.Series) -> pl.Series:
    starts = first_match("1 " + parted, [f"%d {form}" for form in MONTHS])
    # %Y would take the 28 of 28/02 for the year 28.
    return starts.set((starts.dt.year() < 1000).fill_null(False), None)


def _proven_order(year_first: pl.Series, month_first: pl.Series, name: str) -> str:
    only_year_first = (year_first.is_not_null() & month_first.is_null()).any()
    only_month_first = (year_first.is_null() & month_first.is_not_null()).any()
    if only_year_first == only_month_first and not year_first.equals(month_first):
        raise BadFile(
            f'the expiry dates in column "{name}" can be read year first or month first. Set '
            '`expiry_format` under [transactions] in fraud.toml to "YYMM" or "MMYY".'
        )
    return "YYMM" if only_year_first else "MMYY"
