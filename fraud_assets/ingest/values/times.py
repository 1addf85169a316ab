"""Reads dates and times in their many spellings, without the host's zone or locale."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from functools import cached_property, partial

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.base.zones import TIME, to_utc
from fraud_assets.ingest.values.dates import DateReader, split
from fraud_assets.ingest.values.words import read_text
from fraud_assets.ingest.values.zone_names import likely_zones, minutes_east
from fraud_assets.settings.mappings import FileMapping
from fraud_assets.settings.section import UNIT_SECONDS

END_OF_DAY = time.max
ISO = "%Y-%m-%d %H:%M:%S%.f"
PLAIN_ISO = re.compile(
    r"[12]\d{3}-\d\d-\d\d[T ][0-2]\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+][01]\d:[0-5]\d)?", re.ASCII
)
EPOCH, MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p", "%H%M%S")
ORIGINS = {
    r"[2-7]\d{4}": ("Excel's count of days", "1899-12-30T00:00:00", "d"),
    r"1\d{9}": ("Unix seconds", "1970-01-01T00:00:00Z", "s"),
    r"1\d{12}": ("Unix milliseconds", "1970-01-01T00:00:00Z", "ms"),
}


@dataclass(frozen=True)
class TimeReader:
    """A reader takes all the time columns of one file, which share one order of day and month."""

    mapping: FileMapping
    section: str
    timezone: str
    columns: Sequence[pl.Series]
    second_pass: bool = False
    """If true, the hour that a clock change repeats is read as its second pass."""

    def instants(
        self, column: pl.Series, *, date_means_end_of_day: bool = False, by_order: bool = False
    ) -> pl.Series:
        """Returns naive UTC times. With `by_order`, the rows' order settles a repeated hour."""
        if by_order and self.timezone != "UTC" and len(column) > 2:
            read_second_pass = partial(replace(self, second_pass=True).instants, column)
            return _in_order(self.instants(column), read_second_pass)
        if self.mapping.time_origin:
            return self._counted(column, self.mapping.time_origin)
        if isinstance(column.dtype, pl.Datetime):
            times = column.dt.cast_time_unit("us")
            return _naive_utc(times) if column.dtype.time_zone else self._from_local(times)
        text = read_text(column)
        if (alone := self._one_in_iso(text)) is not None:
            return alone
        # A known format reads a whole column at once, many times faster than its parts.
        times = self._in_format(text)
        if times.null_count() == text.null_count() and not date_means_end_of_day:
            return times
        parts = split(text)
        no_clock = pl.lit(END_OF_DAY if date_means_end_of_day else time.min)
        clock = pl.col("clock").str.replace(",", ".").str.replace(" ", "")
        local = parts.select(
            pl.lit(self._dates.read(parts["date"], text.name)).dt.combine(
                pl.when(clock.is_null())
                .then(no_clock)
                .otherwise(pl.coalesce(clock.str.to_time(form, strict=False) for form in CLOCKS))
            )
        ).to_series()
        offset = pl.col("hours").cast(int) * 60 + pl.col("minutes").cast(int).fill_null(0)
        east = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset.fill_null(0))
        if parts["zone"].count():
            names = pl.col("zone").str.to_uppercase()
            named = names.replace_strict(minutes_east(self.timezone), default=None)
            east = pl.when(names.is_null()).then(east).otherwise(named)
        from_parts = (
            pl.when(pl.any_horizontal(pl.col("utc", "sign", "zone").is_not_null()))
            .then(local - pl.duration(minutes=east))
            .otherwise(self._from_local(local))
        )
        if date_means_end_of_day and not re.search("%[HIT]", self.mapping.time_format or "%H"):
            days = self._in_format(text, local=True).dt.date()
            times = self._from_local(days.dt.combine(END_OF_DAY))
        return parts.select(pl.coalesce(times, from_parts)).to_series()

    def dates(self, column: pl.Series) -> pl.Series:
        if column.dtype in (pl.Date, pl.Datetime):
            return column.cast(pl.Date, strict=False)
        spellings = (text := read_text(column)).drop_nulls().unique()
        dates = self._dates.read(split(spellings)["date"], column.name)
        return text.replace_strict(spellings, dates, default=None, return_dtype=pl.Date)

    def how_to_count(self, column: pl.Series) -> str:
        """Returns advice to append to a refusal, if the times name a zone or look like counts."""
        texts = read_text(column).drop_nulls()
        names = set(split(texts)["zone"].drop_nulls().str.to_uppercase())
        if foreign := sorted(names - minutes_east(self.timezone).keys()):
            return self._how_to_read_zones(foreign, names)
        for pattern, (counted, origin, unit) in ORIGINS.items():
            is_counted = texts.str.contains(rf"^{pattern}([.,]\d+)?$").sum() > len(texts) / 2
            is_set = self.mapping.time_origin and self.mapping.time_unit == unit
            if is_counted and not is_set:
                return (
                    f" Its values look like {counted}. If so, set `time_origin = {origin}` and "
                    f'`time_unit = "{unit}"` under [{self.section}] in fraud.toml.'
                )
        return ""

    def _how_to_read_zones(self, foreign: list[str], names: set[str]) -> str:
        cause = (
            f" The cause is the zone abbreviation {foreign[0]}, which `timezone` "
            f"({self.timezone}) does not have."
        )
        if fitting := [one for one in likely_zones(names) if names <= minutes_east(one).keys()]:
            choices = " or ".join(f'`timezone = "{one}"`' for one in fitting)
            return f"{cause} At the top of fraud.toml, set your zone, such as {choices}."
        return (
            f"{cause} If the file has one zone, set `timezone` at the top of fraud.toml to its "
            "full name. If not, export the times with offsets, such as -05:00."
        )

    def _counted(self, column: pl.Series, origin: datetime) -> pl.Series:
        step = 1e6 * (UNIT_SECONDS | {"ms": 0.001})[self.mapping.time_unit]
        if column.dtype == pl.String and self.mapping.time_unit == "d":
            # Excel writes its count of days with the decimal mark of its language.
            column = column.str.replace(r"^(\d{5}),", "${1}.")
        counts = column.cast(pl.Float64, strict=False) * step
        # Fractions of a day do not land on whole microseconds.
        elapsed = (counts / 1000).round().clip(-1e14, 1e14).cast(pl.Int64, strict=False) * 1000
        start = origin.astimezone(UTC) if origin.tzinfo else origin
        times = elapsed.cast(pl.Duration("us")) + start.replace(tzinfo=None)
        return times if origin.tzinfo else self._from_local(times)

    def _one_in_iso(self, text: pl.Series) -> pl.Series | None:
        """Reads a request's usual time in Python, in a hundredth of the time that Polars needs."""
        if len(text) != 1 or self.mapping.time_format or not PLAIN_ISO.fullmatch(text[0] or ""):
            return None
        try:
            moment = datetime.fromisoformat(text[0])
        except ValueError:
            return None
        naive = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        times = pl.Series(text.name, [(naive - EPOCH) // MICROSECOND], pl.Int64).cast(TIME)
        return times if moment.tzinfo else self._from_local(times)

    def _in_format(self, text: pl.Series, *, local: bool = False) -> pl.Series:
        form = (self.mapping.time_format or ISO).replace(".%f", "%.f")
        if not self.mapping.time_format:
            spaced = pl.first().str.replace("T", " ", literal=True)
            if_year_first = pl.when(spaced.str.contains(r"^\d{4}-")).then(spaced)
            text = text.to_frame().select(if_year_first).to_series()
        try:
            times = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        except pl.exceptions.PolarsError:
            raise FraudError(f'Fix fraud.toml: time_format "{form}" is not a pattern.') from None
        if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
            return _naive_utc(times)
        # %Y reads 24 as the year 24, so such dates are left to be read by their parts.
        if (is_short := times.dt.year() < 100).any():
            times = times.set(is_short.fill_null(False), None)
        return times if local else self._from_local(times)

    def _from_local(self, times: pl.Series) -> pl.Series:
        return to_utc(times, self.timezone, second_pass=self.second_pass)

    @cached_property
    def _dates(self) -> DateReader:
        return DateReader(self.mapping.time_format, self.section, self.columns)


def _in_order(first_pass: pl.Series, read_second_pass: Callable[[], pl.Series]) -> pl.Series:
    """Rows that are in time order but for a repeated hour show where its second pass begins."""
    steps = first_pass.drop_nulls().diff().drop_nulls()
    is_newest_first = bool((steps < timedelta()).sum() > (steps > timedelta()).sum())
    back = steps.filter(steps > timedelta() if is_newest_first else steps < timedelta())
    if back.is_empty() or (back.abs() > timedelta(hours=1)).any():
        return first_pass
    rows = pl.DataFrame({"first": first_pass, "second": read_second_pass()})
    first, second = pl.col("first"), pl.col("second")
    has_gone_back = (first < first.cum_max()) & (first != second)
    # A repeated hour is one run of rows whose two readings differ.
    hour = (first != second).forward_fill().rle_id()
    oldest_first = (rows.reverse() if is_newest_first else rows).with_columns(
        has_gone_back=has_gone_back, hour=hour
    )
    is_second = pl.col("has_gone_back").cum_max().over("hour")
    times = oldest_first.select(pl.when(is_second).then(second).otherwise(first)).to_series()
    if not times.drop_nulls().is_sorted():
        return first_pass
    return times.reverse() if is_newest_first else times


def _naive_utc(times: pl.Series) -> pl.Series:
    return times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
