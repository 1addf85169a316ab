"""Keeps track of how far each table of days is current, so that only its end is built again.

A late report or refund changes the day of its purchase. Whoever makes such a change notes the
purchase's time in the table `built_until`, where it waits for the next run that builds the days.
"""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

import polars as pl

from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.views import from_start

TABLE = "built_until"
COLUMNS = pl.Schema(
    {"table_name": pl.String(), "method": pl.String(), "current_until": pl.Datetime("us")}
)
ZONE_SLACK = timedelta(days=1)
"""No time zone is this far from UTC."""
EARLIEST, LATEST = datetime(1, 3, 1), datetime(9999, 1, 1)
STEP_ROWS = 2_000_000
CUTS = """
    select distinct date_trunc('day', occurred_at)::timestamp as cut from cleaned_transactions
    where rowid % $rows = $rows - 1 and cut > $first order by cut
"""


def note_change(
    warehouse: Warehouse, moment: datetime | None, *, only: str = "", except_for: str = ""
) -> None:
    """Notes that transactions have changed from this time on or, without one, at any time."""
    _ensure_table(warehouse)
    warehouse.connection.execute(
        f"update {TABLE} set current_until = least(current_until, $moment) "
        "where $only in ('', table_name) and table_name != $except_for",
        {"moment": moment or datetime.min, "only": only, "except_for": except_for},
    )


def current_until(warehouse: Warehouse, table: str, method: str) -> datetime | None:
    """Returns the time before which the table's rows can stay, if it was built by this method."""
    if not (warehouse.has(TABLE) and warehouse.has(table)):
        return None
    query = f"select current_until from {TABLE} where table_name = $table and method = $method"
    moment: datetime | None = warehouse.value(query, table=table, method=method)
    return moment if moment and moment > EARLIEST else None


def mark_current(warehouse: Warehouse, table: str, method: str) -> None:
    _ensure_table(warehouse)
    warehouse.connection.execute(f"delete from {TABLE} where table_name = ?", [table])
    warehouse.connection.execute(
        f"insert into {TABLE} values (?, ?, ?)", [table, method, datetime.max]
    )


def build_days(
    warehouse: Warehouse,
    table: str,
    select: str,
    method: str,
    period: Literal["day", "month"] = "day",
    **parameters: object,
) -> datetime | None:
    """Builds the periods that have changed, and returns until when the table was current.

    `select` gives the table's rows for the transactions from `$start` on. If it also ends them at
    `$end`, it is run on a few million at a time, since several joins of all may not fit in memory.
    """
    until, select = current_until(warehouse, table, method), from_start(select)
    if until != datetime.max:
        first = datetime.combine(until - ZONE_SLACK, datetime.min.time()) if until else EARLIEST
        first = first.replace(day=1) if period == "month" else first
        is_in_steps = "$end" in select
        cuts = warehouse.query(CUTS, first=first, rows=STEP_ROWS)["cut"].to_list()
        for start, end in pairwise([first, *(cuts if is_in_steps else []), LATEST]):
            query, given = select, {"start": start - ZONE_SLACK, **parameters}
            if is_in_steps:
                query = f"from ({select}) where {period} < $until"
                given |= {"end": end + ZONE_SLACK, "until": end}
            if start == EARLIEST:
                warehouse.build(table, query, None, **given)
            else:
                warehouse.build_from(table, period, start, query, **given)
    mark_current(warehouse, table, method)
    return until


def _ensure_table(warehouse: Warehouse) -> None:
    if not warehouse.has(TABLE):
        warehouse.write(TABLE, pl.DataFrame(schema=COLUMNS))
