"""Takes written dates apart, and settles the order of day, month and year, or asks for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.values.words import read_text
from fraud_assets.records.journal import wall_clock

# These are tried once a date's separators are spaces. %B also reads short month names.
PLAIN_DATES = ("%d %B %y", "%B %d %y", "%d %B %Y", "%B %d %Y", "%Y %B %d")
PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:,? +| at |T|:)(?<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?|\d{6})"
    r" ?(?:(?<utc>Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?"
    r"|(?<zone>[a-z]{2,5})))?$"
)


def split(text: pl.Series) -> pl.DataFrame:
    tidy = text.str.replace_all(r"\s+", " ").str.replace(r"^(\d{8})(\d{6})$", "${1} ${2}")
    return tidy.str.extract_groups(PARTS).struct.unnest()


def spaced(text: pl.Series) -> pl.Series:
    return (
        text.str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"(?i)\bsept\b", "Sep")
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
    )


def first_match(text: pl.Series, formats: Sequence[str]) -> pl.Series:
    readings = (pl.lit(text).str.to_date(form, strict=False) for form in formats)
    return pl.select(pl.coalesce(readings)).to_series()


@dataclass(frozen=True)
class DateReader:
    time_format: str | None
    section: str
    columns: Sequence[pl.Series]
    """These are all the file's columns of times and dates."""

    def read(self, text: pl.Series, name: str) -> pl.Series:
        spellings = text.drop_nulls().unique()
        parted = spaced(spellings)
        starts_with_year = parted.str.contains(r"^\d{4}( |\d{4}$)")
        year_first = pl.select(pl.when(starts_with_year).then(parted)).to_series()
        dates = first_match(year_first, ["%Y %m %d", "%Y%m%d"])
        dates = dates.fill_null(first_match(parted, PLAIN_DATES))
        if self._date_format:
            dates = self._as_stated(spellings).fill_null(dates)
        if dates.has_nulls() and not self._follows_format:
            day_first, month_first = _both_ways(spellings)
            read = day_first if self._day_first_lead > 0 else month_first
            is_open = not (day_first.equals(month_first) or self._day_first_lead)
            is_numeric = day_first.is_not_null() | month_first.is_not_null()
            if is_numeric.any() and (is_open or self._may_be_year_first):
                raise BadFile(self._question(name, spellings.filter(is_numeric).sort()[0], is_open))
            dates = dates.fill_null(read)
        return text.replace_strict(spellings, dates, default=None, return_dtype=pl.Date)

    def _as_stated(self, dates: pl.Series) -> pl.Series:
        """Reads by `time_format`, with either length of year, since a spreadsheet changes that."""
        form = self._date_format or ""
        return first_match(dates, [form.replace("%Y", "%y"), form.replace("%y", "%Y")])

    def _question(self, name: str, example: str, is_day_open: bool) -> str:
        """Asks for `time_format`, offering the file's own separators and none of its digits."""
        one, two = [*re.findall(r"(?<=\d)[-/., ]+(?=\d)", example), "", ""][:2]
        year = "%Y" if re.search(r"\d{4}$", example) and len(example) > 6 else "%y"
        end = "." if example.endswith(".") else ""
        patterns = {}
        if is_day_open or self._day_first_lead >= 0:
            patterns["day first"] = f'"%d{one}%m{two}{year}{end}"'
        if is_day_open or self._day_first_lead < 0:
            patterns["month first"] = f'"%m{one}%d{two}{year}{end}"'
        if self._may_be_year_first:
            patterns["year first"] = f'"%y{one}%m{two}%d{end}"'
        stated = self.time_format
        unfit = f'do not fit `time_format`, "{stated}", and ' if stated else ""
        orders, choices = " or ".join(patterns), " or ".join(patterns.values())
        return (
            f'the dates in column "{name}" {unfit}can be read {orders}. Set `time_format` under '
            f"[{self.section}] in fraud.toml to {choices}."
        )

    @cached_property
    def _date_format(self) -> str | None:
        form = re.sub(r"[ T,]*%[HIT].*", "", self.time_format or "")
        return form if "%d" in form else None

    @cached_property
    def _all_dates(self) -> pl.Series:
        texts = [split(read_text(column).unique())["date"] for column in self.columns]
        return pl.concat(texts).drop_nulls().unique()

    @cached_property
    def _follows_format(self) -> bool:
        """If any date fits the format, one that does not is an error, and not in another order."""
        return self._date_format is not None and self._as_stated(self._all_dates).count() > 0

    @cached_property
    def _may_be_year_first(self) -> bool:
        """24-03-14 may be in 2024 or in 2014, unless more dates are in the past one way."""
        parted = spaced(self._all_dates)
        short = parted.filter(parted.str.contains(r"^\d\d ?\d\d ?\d\d$"))
        tomorrow = wall_clock().date() + timedelta(days=1)
        year_first = (first_match(short, ["%y %m %d"]) <= tomorrow).sum()
        year_last = max((dates <= tomorrow).sum() for dates in _both_ways(self._all_dates))
        return year_first > 0 and year_first >= year_last

    @cached_property
    def _day_first_lead(self) -> int:
        """Counts how many more dates are valid when read day first, or 0 if that is unsettled."""
        day_first, month_first = _both_ways(self._all_dates)
        only_day_first = (day_first.is_not_null() & month_first.is_null()).sum()
        only_month_first = (day_first.is_null() & month_first.is_not_null()).sum()
        # Proof of both orders means that a spreadsheet has swapped some of the dates.
        if only_day_first and only_month_first:
            return 0
        return int(only_day_first) - int(only_month_first)


def _both_ways(dates: pl.Series) -> tuple[pl.Series, pl.Series]:
    parted = spaced(dates)
    return (
        first_match(parted, ["%d %m %y", "%d %m %Y"]),
        first_match(parted, ["%m %d %y", "%m %d %Y"]),
    )
