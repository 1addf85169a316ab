"""Reads what models work on from the warehouse."""

import math
from datetime import datetime

import polars as pl

from fraud_assets.features.feature import Definition
from fraud_assets.modeling.windows import Window
from fraud_assets.storage.warehouse import Warehouse

MOST_ROWS = 2_000_000
WITHIN = "occurred_at >= $start and occurred_at < $end"
# A row whose label has changed was a fraud at some time, and is kept too.
THINNED = f"""
    select *, if(
        is_fraud or earlier_labels is not null or occurred_at >= $whole_from, 1, $one_in
    )::double as weight
    from training_set
    where {WITHIN} and hash(transaction_id) % weight::ubigint = 0
"""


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
    """The few columns of the training set that it takes to lay out windows."""
    return warehouse.query(
        "select occurred_at, is_fraud, known_at, earlier_labels from training_set"
    )


def training_rows(warehouse: Warehouse, window: Window, whole_from: datetime) -> pl.DataFrame:
    """Before `whole_from`, genuine rows are thinned to a bounded number, and weigh more for it."""
    period = {"start": window.start, "end": min(window.end, whole_from)}
    count = warehouse.value(f"select count(*) from features where {WITHIN}", **period)
    one_in = max(math.ceil(count / MOST_ROWS), 1)
    rows = warehouse.query(
        THINNED
        if one_in > 1
        else f"select *, 1.0::double as weight from training_set where {WITHIN}",
        start=window.start,
        end=window.end,
        **({"whole_from": whole_from, "one_in": one_in} if one_in > 1 else {}),
    )
    return rows.sort("occurred_at", "transaction_id")
