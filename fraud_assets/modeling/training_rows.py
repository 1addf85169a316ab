"""Reads the rows that models learn from, and are tested on, out of the warehouse."""

import math
from datetime import datetime, time, timedelta

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.modeling.windows import (
    Window,
    evaluation_window,
    label_at,
    usual_evaluation_window,
)
from fraud_assets.settings import Settings
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.built_until import ZONE_SLACK
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.views import from_start

MOST_ROWS = 2_000_000
MOST_DRAWN_ROWS = 2_000_000
"""More rows than this are sampled evenly to lay out windows and to draw the data page."""
FEWEST_DRAWN_DAYS = timedelta(days=90)
NEWEST_WEEKS = timedelta(weeks=6)
DRAWABLE = "select count(*) from cleaned_transactions where occurred_at >= $start"
LAST_DAY_TOO_MANY = """
    select max(day) from (
        select day from daily_labels qualify sum(transactions) over (order by day desc) > $most
    )
"""
THINNABLE = "select count(*) from features where occurred_at >= $start and occurred_at < $end"
IS_DRAWN = "occurred_at >= $start and ($one_in = 1 or hash(transaction_id) % $one_in = 0)"
LABEL_STATES = (
    "select transaction_id, is_covered, is_fraud, known_at, earlier_labels from label_states"
)
FIRST_FRAUDS = """
    select arg_min(transaction_id, (occurred_at, transaction_id)) as transaction_id
    from label_states where is_fraud
    group by case_of(card_id, transaction_id)
"""


def label_times(warehouse: Warehouse, start: datetime = datetime.min) -> pl.DataFrame:
    """Returns the times and labels from which windows are laid out, by default of all history."""
    ends = warehouse.query("select first_at, now_at from label_counts").row(0, named=True)
    one_in = _one_in(warehouse, start)
    return warehouse.query(
        from_start(bundled.sql("marts/label_times")), start=start, one_in=one_in, **ends
    )


def newest_evaluation_window(warehouse: Warehouse, settings: Settings) -> Window:
    """Reads all of history only if the newest weeks have too few labels or frauds."""
    now = clock.now(warehouse)
    newest = label_times(warehouse, clock.before(now, NEWEST_WEEKS + 2 * settings.label_delay))
    usual = usual_evaluation_window(newest, now, settings)
    return usual or evaluation_window(label_times(warehouse), now, settings)


def drawn_from(warehouse: Warehouse) -> datetime:
    """Returns the start of what the data page describes: all, or a long history's end."""
    if not (day := warehouse.value(LAST_DAY_TOO_MANY, most=MOST_DRAWN_ROWS)):
        return datetime.min
    # That day may end after midnight in UTC.
    within_limit = datetime.combine(day, time.min) + timedelta(days=1) + ZONE_SLACK
    return min(within_limit, clock.before(clock.now(warehouse), FEWEST_DRAWN_DAYS))


def drawn_rows(warehouse: Warehouse, start: datetime) -> pl.DataFrame:
    """Returns the cleaned transactions or an even sample, each with its label as of now."""
    drawn = {"start": start, "one_in": _one_in(warehouse, start)}
    rows, states = (
        warehouse.query(from_start(f"{select} where {IS_DRAWN}"), **drawn)
        for select in ("from cleaned_transactions", LABEL_STATES)
    )
    labels = states.select("transaction_id", "is_covered", label_at(clock.now(warehouse)))
    return rows.join(labels, on="transaction_id", maintain_order="left")


def _one_in(warehouse: Warehouse, start: datetime) -> int:
    count = warehouse.value(DRAWABLE, start=start)
    return math.ceil(count / MOST_DRAWN_ROWS) or 1


def training_rows(warehouse: Warehouse, window: Window, whole_from: datetime) -> pl.DataFrame:
    """Reads a window. Before `whole_from`, genuine rows are thinned, and weigh more for it."""
    count = warehouse.value(THINNABLE, start=window.start, end=min(window.end, whole_from))
    return warehouse.query(
        from_start(bundled.sql("marts/thinned_rows")),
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
