"""Converts between UTC and local time by DuckDB's rules, which the cleaning SQL uses too.

Each library carries its own copy of the world's zone rules, and the copies differ. With two of
them, a time would not come back as it was written.
"""

from datetime import datetime, timedelta
from functools import cache, lru_cache

import polars as pl

from fraud_assets.database import Connection, connect

SHIFT_TO_LOCAL = "select timezone($zone, timezone('UTC', minute)) - minute from minutes"
# DuckDB reads a repeated time as its second pass. The offset of the day before gives the first.
SHIFT_TO_UTC = """
    with readings as (
        select
            minute,
            timezone($zone, minute - interval 24 hour) + interval 24 hour as first_pass,
            timezone($zone, minute) as last_pass
        from minutes
    )
    select
        case minute
            when timezone($zone, {preferred}) then timezone('UTC', {preferred})
            when timezone($zone, last_pass) then timezone('UTC', last_pass)
        end - minute
    from readings
"""


def to_local(times: pl.Series, zone: str) -> pl.Series:
    """Both the UTC times and the result are without a zone."""
    return times if zone == "UTC" else _shifted(times, zone, SHIFT_TO_LOCAL)


def to_utc(times: pl.Series, zone: str, *, second_pass: bool = False) -> pl.Series:
    """A time that a clock change skips is null, and one that it repeats is its first pass."""
    if zone == "UTC":
        return times
    preferred = "last_pass" if second_pass else "first_pass"
    return _shifted(times, zone, SHIFT_TO_UTC.format(preferred=preferred))


def _shifted(times: pl.Series, zone: str, query: str) -> pl.Series:
    """Clocks change on whole minutes, so each minute is looked up only once."""
    times = times.cast(pl.Datetime("us"))
    minutes = times.dt.truncate("1m")
    if len(times) == 1 and 1 < (minutes.dt.year()[0] or 0) < datetime.max.year:
        shift = _shift_of(minutes[0], zone, query)
        return times.clear(1) if shift is None else times + shift
    distinct = minutes.drop_nulls().unique()
    shifts = _shifts(distinct, zone, query)
    return times + minutes.replace_strict(distinct, shifts, default=None, return_dtype=shifts.dtype)


@lru_cache(maxsize=1024)
def _shift_of(minute: datetime, zone: str, query: str) -> timedelta | None:
    """The live requests of one minute share one query."""
    shift: timedelta | None = _shifts(pl.Series([minute]), zone, query).item()
    return shift


def _shifts(minutes: pl.Series, zone: str, query: str) -> pl.Series:
    with _database().cursor() as connection:
        connection.register("minutes", minutes.to_frame("minute"))
        in_microseconds = f"select epoch_us(shift) from ({query}) as shifts (shift)"
        shifts: pl.Series = connection.sql(in_microseconds, params={"zone": zone}).pl().to_series()
    return shifts.cast(pl.Duration("us"))


@cache
def _database() -> Connection:
    return connect()
