"""Dates and times in their many spellings, read without the host's zone or locale."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cached_property

import polars as pl

from fraud_assets.errors import BadFile, FraudError
from fraud_assets.ingest.values.words import read_text
from fraud_assets.settings.mappings import FileMapping
from fraud_assets.settings.section import UNIT_SECONDS
from fraud_assets.zones import to_utc

END_OF_DAY = time.max
ISO = "%Y-%m-%d %H:%M:%S%.f"
PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:,? +| at |T|:)(?<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?|\d{6})"
    r" ?(?:(?<utc>Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?))?$"
)
CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p", "%H%M%S")
# Tried on dates whose separators have become spaces. %B also reads short month names.
PLAIN_DATES = ("%d %B %y", "%B %d %y", "%d %B %Y", "%B %d %Y", "%Y %B %d")
MONTHS = ("%m %y", "%m %Y", "%Y %m", "%B %y", "%B %Y")


@dataclass(frozen=True)
class TimeReader:
    """Reads all the time columns of one file, which share one order of day and month."""

    mapping: FileMapping
    section: str
    timezone: str
    columns: Sequence[pl.Series]

    def instants(self, column: pl.Series, *, date_means_end_of_day: bool = False) -> pl.Series:
        """In UTC, without a zone."""
        if self.mapping.time_origin:
            return self._counted(column, self.mapping.time_origin)
        if isinstance(column.dtype, pl.Datetime):
            times = column.dt.cast_time_unit("us")
            return _naive_utc(times) if column.dtype.time_zone else self._from_local(times)
        text = read_text(column)
        # A known format reads a whole column at once, many times faster than its parts.
        times = self._in_format(text)
        if times.null_count() == text.null_count() and not date_means_end_of_day:
            return times
        parts = _split(text)
        no_clock = pl.lit(END_OF_DAY if date_means_end_of_day else time.min)
        clock = pl.col("clock").str.replace(",", ".").str.replace(" ", "")
        local = parts.select(
            pl.lit(self._read_dates(parts["date"], text.name)).dt.combine(
                pl.when(clock.is_null())
                .then(no_clock)
                .otherwise(pl.coalesce(clock.str.to_time(form, strict=False) for form in CLOCKS))
            )
        ).to_series()
        offset = pl.col("hours").cast(int) * 60 + pl.col("minutes").cast(int).fill_null(0)
        east = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset.fill_null(0))
        from_parts = (
            pl.when(pl.col("utc").is_not_null() | pl.col("sign").is_not_null())
            .then(local - pl.duration(minutes=east))
            .otherwise(self._from_local(local))
        )
        if date_means_end_of_day and not re.search("%[HIT]", self.mapping.time_format or "%H"):
            times = self._from_local(
                self._in_format(text, local=True).dt.date().dt.combine(END_OF_DAY)
            )
        return parts.select(pl.coalesce(times, from_parts)).to_series()

    def dates(self, column: pl.Series) -> pl.Series:
        if column.dtype in (pl.Date, pl.Datetime):
            return column.cast(pl.Date, strict=False)
        spellings = (text := read_text(column)).drop_nulls().unique()
        dates = self._read_dates(_split(spellings)["date"], column.name)
        return text.replace_strict(spellings, dates, default=None, return_dtype=pl.Date)

    def month_ends(self, column: pl.Series) -> pl.Series:
        spellings = (text := read_text(column)).drop_nulls().unique()
        firsts = _first_match("1 " + _spaced(spellings), [f"%d {form}" for form in MONTHS])
        months = text.replace_strict(spellings, firsts, default=None, return_dtype=pl.Date)
        if months.null_count() > column.null_count():
            months = months.fill_null(
                self.dates(
                    column.set(months.is_not_null(), None) if column.dtype == pl.String else column
                )
            )
        return months.dt.month_end()

    def _counted(self, column: pl.Series, origin: datetime) -> pl.Series:
        step = 1e6 * (UNIT_SECONDS | {"ms": 0.001})[self.mapping.time_unit]
        counts = column.cast(pl.Float64, strict=False) * step
        # Fractions of a day do not land on whole microseconds.
        elapsed = (counts / 1000).round().clip(-1e14, 1e14).cast(pl.Int64, strict=False) * 1000
        start = origin.astimezone(UTC) if origin.tzinfo else origin
        times = elapsed.cast(pl.Duration("us")) + start.replace(tzinfo=None)
        return times if origin.tzinfo else self._from_local(times)

    def _in_format(self, text: pl.Series, *, local: bool = False) -> pl.Series:
        form = (self.mapping.time_format or ISO).replace(".%f", "%.f")
        if not self.mapping.time_format:
            spaced = pl.first().str.replace("T", " ", literal=True)
            text = (
                text.to_frame()
                .select(pl.when(spaced.str.contains(r"^\d{4}-")).then(spaced))
                .to_series()
            )
        try:
            times = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        except pl.exceptions.PolarsError:
            raise FraudError(f'Fix fraud.toml: time_format "{form}" is not a pattern.') from None
        if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
            return _naive_utc(times)
        # %Y takes a year of two digits at its word. The reading by parts does not.
        if (is_short := times.dt.year() < 100).any():
            times = times.set(is_short.fill_null(False), None)
        return times if local else self._from_local(times)

    def _from_local(self, times: pl.Series) -> pl.Series:
        return to_utc(times, self.timezone)

    def _read_dates(self, text: pl.Series, name: str) -> pl.Series:
        spellings = text.drop_nulls().unique()
        spaced = _spaced(spellings)
        year_first = pl.select(pl.when(spaced.str.contains(r"^\d{4}")).then(spaced)).to_series()
        dates = _first_match(year_first, ["%Y %m %d", "%Y%m%d"])
        dates = dates.fill_null(_first_match(spaced, PLAIN_DATES))
        if self._date_format:
            dates = _first_match(
                spellings,
                [self._date_format.replace("%Y", "%y"), self._date_format]
                if self._date_format.endswith("%Y")
                else [self._date_format],
            ).fill_null(dates)
        if dates.has_nulls() and not self._follows_format:
            day_first, month_first = _both_ways(spellings)
            if not (day_first.equals(month_first) or self._day_first_lead):
                raise BadFile(
                    f'the dates in column "{name}" can be read day first or month first. Set '
                    f'`time_format` under [{self.section}] in fraud.toml, such as "%d/%m/%Y %H:%M".'
                )
            dates = dates.fill_null(day_first if self._day_first_lead > 0 else month_first)
        return text.replace_strict(spellings, dates, default=None, return_dtype=pl.Date)

    @cached_property
    def _date_format(self) -> str | None:
        form = re.sub(r"[ T,]*%[HIT].*", "", self.mapping.time_format or "")
        return form if "%d" in form else None

    @cached_property
    def _all_dates(self) -> pl.Series:
        texts = [_split(read_text(column).unique())["date"] for column in self.columns]
        return pl.concat(texts).drop_nulls().unique()

    @cached_property
    def _follows_format(self) -> bool:
        """If so, a date that breaks the format is an error, not the other order."""
        form = self._date_format
        return form is not None and _first_match(self._all_dates, [form]).count() > 0

    @cached_property
    def _day_first_lead(self) -> int:
        """How many more dates exist when read day first. Zero where nothing settles it."""
        day_first, month_first = _both_ways(self._all_dates)
        only_day_first = (day_first.is_not_null() & month_first.is_null()).sum()
        only_month_first = (day_first.is_null() & month_first.is_not_null()).sum()
        # Proof of both orders means that a spreadsheet has swapped some of the dates.
        return (
            0
            if only_day_first and only_month_first
            else int(only_day_first) - int(only_month_first)
        )


def _split(text: pl.Series) -> pl.DataFrame:
    spaced = text.str.replace_all(r"\s+", " ").str.replace(r"^(\d{8})(\d{6})$", "${1} ${2}")
    return spaced.str.extract_groups(PARTS).struct.unnest()


def _spaced(text: pl.Series) -> pl.Series:
    return (
        text.str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"(?i)\bsept\b", "Sep")
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
    )


def _both_ways(dates: pl.Series) -> tuple[pl.Series, pl.Series]:
    spaced = _spaced(dates)
    return (
        _first_match(spaced, ["%d %m %y", "%d %m %Y"]),
        _first_match(spaced, ["%m %d %y", "%m %d %Y"]),
    )


def _first_match(text: pl.Series, formats: Sequence[str]) -> pl.Series:
    readings = (pl.lit(text).str.to_date(form, strict=False) for form in formats)
    return pl.select(pl.coalesce(readings)).to_series()


def _naive_utc(times: pl.Series) -> pl.Series:
    return times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
