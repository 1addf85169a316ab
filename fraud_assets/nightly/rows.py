"""Reads what models work on from the warehouse."""

import math
from datetime import datetime

import polars as pl

from fraud_assets import bundled
from fraud_assets.features.feature import Definition
from fraud_assets.modeling.windows import Window
from fraud_assets.storage.warehouse import Warehouse

MOST_ROWS = 2_000_000
WITHIN = "occurred_at >= $start and occurred_at < $end"
LABEL_TIMES = """
    select occurred_at, is_fraud, known_at, earlier_labels
    from cleaned_transactions left join final_labels using (transaction_id)
    order by occurred_at, transaction_id
"""
CARDS_AND_DAYS = f"select card_id, local_time::date as day from cleaned_transactions where {WITHIN}"


def definitions(warehouse: Warehouse) -> list[Definition]:
    return [Definition(*row) for row in warehouse.read("feature_definitions").rows()]


def feature_digests(warehouse: Warehouse) -> dict[str, str]:
    return {definition.name: definition.digest for definition in definitions(warehouse)}


def feature_groups(warehouse: Warehouse) -> dict[str, str]:
    return {definition.name: definition.group for definition in definitions(warehouse)}


def now(warehouse: Warehouse) -> datetime:
    """The newest transaction's time, so that a rerun gives the same answer."""
    moment: datetime | None = warehouse.value("select max(occurred_at) from features")
    return moment or datetime.min


def label_times(warehouse: Warehouse) -> pl.DataFrame:
    """Each transaction's time and labels, in the order of `cleaned_transactions` and `features`."""
    return warehouse.query(LABEL_TIMES)


def training_rows(
    warehouse: Warehouse, label_times: pl.DataFrame, window: Window, whole_from: datetime
) -> pl.DataFrame:
    """Before `whole_from`, genuine rows are thinned to a bounded number, and weigh more for it."""
    count = label_times.select(Window(window.start, min(window.end, whole_from)).holds().sum())
    period = {"start": window.start, "end": window.end}
    if (one_in := math.ceil(count.item() / MOST_ROWS)) > 1:
        return warehouse.query(
            bundled.sql("marts/thinned_rows"), **period, whole_from=whole_from, one_in=one_in
        )
    # The same as from `training_set`, without its joins and a sort of many columns.
    parts = [
        warehouse.query(f"from features where {WITHIN}", **period),
        warehouse.query(CARDS_AND_DAYS, **period),
        label_times.filter(window.holds()).drop("occurred_at"),
    ]
    return pl.DataFrame([column for part in parts for column in part]).with_columns(weight=1.0)
