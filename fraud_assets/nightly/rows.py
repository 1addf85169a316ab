"""Reads what models work on from the warehouse."""

from datetime import datetime

import polars as pl

from fraud_assets.features.feature import Definition
from fraud_assets.modeling.windows import Window
from fraud_assets.storage.warehouse import Warehouse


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


def training_rows(warehouse: Warehouse, window: Window) -> pl.DataFrame:
    rows = warehouse.query(
        "from training_set where occurred_at >= $start and occurred_at < $end",
        start=window.start,
        end=window.end,
    )
    return rows.sort("occurred_at", "transaction_id")
