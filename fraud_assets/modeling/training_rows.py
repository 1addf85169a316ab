"""Reads the rows that models learn from, and are tested on, out of the warehouse."""

import math
from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.modeling.windows import Window, label_at
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.tables import Warehouse

MOST_ROWS = 2_000_000
MOST_DRAWN_ROWS = 10_000_000
"""A longer history is sampled evenly to lay out windows and to draw the data page."""
THINNABLE = "select count(*) from features where occurred_at >= $start and occurred_at < $end"
IS_DRAWN = "$one_in = 1 or hash(transaction_id) % $one_in = 0"
LABEL_STATES = "select * exclude (occurred_at, card_id, day) from label_states"
FIRST_FRAUDS = """
    select arg_min(transaction_id, (occurred_at, transaction_id)) as transaction_id
    from label_states where is_fraud
    group by case_of(card_id, transaction_id)
"""


def label_times(warehouse: Warehouse) -> pl.DataFrame:
    """Returns the times and labels of all history, from which windows are laid out."""
    ends = warehouse.query("select first_at, now_at from label_counts").row(0, named=True)
    return warehouse.query(bundled.sql("marts/label_times"), one_in=_one_in(warehouse), **ends)


def drawn_rows(warehouse: Warehouse) -> pl.DataFrame:
    """Returns the cleaned transactions or an even sample, each with its label as of now."""
    rows, states = (
        warehouse.query(f"{select} where {IS_DRAWN}", one_in=_one_in(warehouse))
        for select in ("from cleaned_transactions", LABEL_STATES)
    )
    labels = states.select("transaction_id", "is_covered", label_at(clock.now(warehouse)))
    return rows.join(labels, on="transaction_id", maintain_order="left")


def _one_in(warehouse: Warehouse) -> int:
    return math.ceil(warehouse.count("cleaned_transactions") / MOST_DRAWN_ROWS) or 1


def training_rows(warehouse: Warehouse, window: Window, whole_from: datetime) -> pl.DataFrame:
    """Reads a window. Before `whole_from`, genuine rows are thinned, and weigh more for it."""
    count = warehouse.value(THINNABLE, start=window.start, end=min(window.end, whole_from))
    return warehouse.query(
        bundled.sql("marts/thinned_rows"),
        start=window.start,
        end=window.end,
        whole_from=whole_from,
        one_in=math.ceil(count / MOST_ROWS) or 1,
    )


def study_rows(warehouse: Warehouse, window: Window, whole_from: datetime) -> pl.DataFrame:
    """Returns the `training_rows`, with each card's first fraud of all history marked."""
    first = warehouse.query(FIRST_FRAUDS)["transaction_id"].implode()
    return training_rows(warehouse, window, whole_from).with_columns(
        is_first_fraud=pl.col("transaction_id").is_in(first)
    )
