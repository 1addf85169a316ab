"""Tells the home's own time, which follows its transactions and not the wall clock."""

from datetime import date, datetime, timedelta

from fraud_assets.warehouse.tables import Warehouse

LATE_EVENING_HOUR = 22


def now(warehouse: Warehouse) -> datetime:
    """Returns the newest transaction's time, so that a rerun gives the same answer."""
    moment: datetime | None = warehouse.value("select now_at from label_counts")
    return moment or datetime.min


def before(moment: datetime, length: timedelta) -> datetime:
    """Goes back in time, also from the `datetime.min` that is an empty home's now."""
    return moment - min(length, moment - datetime.min)


def last_whole_day(warehouse: Warehouse) -> date | None:
    """Returns the last day whose transactions reach late evening."""
    local_now: datetime | None = warehouse.value(
        "select any_value(local_time) from cleaned_transactions where occurred_at = $now",
        now=now(warehouse),
    )
    if local_now is None:
        return None
    return local_now.date() - timedelta(days=local_now.hour < LATE_EVENING_HOUR)
