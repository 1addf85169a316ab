"""Builds the table `alerts`, and picks those to export."""

from datetime import date

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.built_until import build_days
from fraud_assets.warehouse.fingerprints import code_digest
from fraud_assets.warehouse.tables import Warehouse

BY_RISK = "order by score desc, transaction_id"


def write_alerts(warehouse: Warehouse) -> None:
    if build_days(warehouse, "alerts", bundled.sql("marts/alerts"), code_digest("alerts")):
        warehouse.write("alerts", warehouse.query(f"from alerts {BY_RISK}"))


def alerts_of_day(warehouse: Warehouse, day: date) -> pl.DataFrame:
    return warehouse.query(f"from alerts where day = $day {BY_RISK}", day=day)


def newest_alerts(warehouse: Warehouse) -> pl.DataFrame:
    """Returns the alerts of the last whole day onward and of the last 24 hours, so none is lost."""
    return warehouse.query(
        f"from alerts where day >= $day or occurred_at + interval 1 day > $now {BY_RISK}",
        day=clock.last_whole_day(warehouse),
        now=clock.now(warehouse),
    )
