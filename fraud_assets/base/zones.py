"""Converts between UTC and local time by DuckDB's rules, which the cleaning SQL uses too.

Each library carries its own copy of the world's zone rules, and the copies differ. With two of
them, a time would not come back as it was written.
"""

from functools import cache, lru_cache

import polars as pl

from fraud_assets.base.database import Connection, connect

TIME = pl.Datetime("us")
MINUTE, MINUTES_A_DAY = 60_000_000, 1_440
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
    """Converts UTC times to local ones. Neither the input nor the result carries a zone."""
    return times if zone == "UTC" else _shifted(times, zone, SHIFT_TO_LOCAL)


def to_utc(times: pl.Series, zone: str, *, second_pass: bool = False) -> pl.Series:
    """Converts local times. A skipped time is null; a repeated one defaults to its first pass."""
    if zone == "UTC":
        return times
    preferred = "last_pass" if second_pass else "first_pass"
    return _shifted(times, zone, SHIFT_TO_UTC.format(preferred=preferred))


def _shifted(times: pl.Series, zone: str, query: str) -> pl.Series:
    """Clocks change on whole minutes, so each minute is looked up only once."""
    if len(times) == 1 and times.dtype == TIME and not times.has_nulls():
        moment = times.cast(pl.Int64)[0]
        day, minute = divmod(moment // MINUTE, MINUTES_A_DAY)
        shift = _shifts_on(day, zone, query)[minute]
        return pl.Series(times.name, [None if shift is None else moment + shift], pl.Int64).cast(
            TIME
        )
    moments = times.cast(TIME).to_physical()
    distinct = (minutes := moments // MINUTE).drop_nulls().unique()
    shifts = _shifts(distinct, zone, query)
    moved = moments + minutes.replace_strict(distinct, shifts, default=None, return_dtype=pl.Int64)
    return moved.cast(TIME)


@lru_cache(maxsize=64)
def _shifts_on(day: int, zone: str, query: str) -> list[int | None]:
    """Caches a whole day's shifts, so that the live requests of that day share one query."""
    minutes = pl.int_range(MINUTES_A_DAY, eager=True) + day * MINUTES_A_DAY
    return _shifts(minutes, zone, query).to_list()


def _shifts(minutes: pl.Series, zone: str, query: str) -> pl.Series:
    """Returns each minute's shift in microseconds. The minutes are counted from 1970."""
    with _database().cursor() as connection:
        connection.register("minutes", (minutes * MINUTE).cast(TIME).to_frame("minute"))
        in_microseconds = f"select epoch_us(shift) from ({query}) as shifts (shift)"
        shifts: pl.DataFrame = connection.sql(in_microseconds, params={"zone": zone}).pl()
    return shifts.to_series()


@cache
def _database() -> Connection:
    return connect()
