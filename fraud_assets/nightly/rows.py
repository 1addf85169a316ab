"""Reads what models work on from the warehouse."""

import math
from datetime import date, datetime, timedelta

import polars as pl

from fraud_assets import bundled
from fraud_assets.features.feature import Definition
from fraud_assets.modeling.windows import Window, label_at
from fraud_assets.storage.warehouse import Warehouse

LATE_EVENING_HOUR = 22
MOST_ROWS = 2_000_000
MOST_DRAWN_ROWS = 10_000_000
"""Of a longer history, an even sample serves to lay out windows and to draw the data page."""
WITHIN = "occurred_at >= $start and occurred_at < $end"
DRAWN = "from cleaned_transactions where $one_in = 1 or hash(transaction_id) % $one_in = 0"
CARDS_AND_DAYS = f"select card_id, local_time::date as day from cleaned_transactions where {WITHIN}"
FIRST_FRAUDS = """
    select arg_min(transaction_id, (occurred_at, transaction_id)) as transaction_id
    from label_states where is_fraud
    group by card_id, if(card_id is null, transaction_id, null)
"""


def definitions(warehouse: Warehouse) -> list[Definition]:
    return [Definition(*row) for row in warehouse.read("feature_definitions").rows()]


def feature_digests(warehouse: Warehouse) -> dict[str, str]:
    return {definition.name: definition.digest for definition in definitions(warehouse)}


def feature_groups(warehouse: Warehouse) -> dict[str, str]:
    return {definition.name: definition.group for definition in definitions(warehouse)}


def now(warehouse: Warehouse) -> datetime:
    """Now is the newest transaction's time, so that a rerun gives the same answer."""
    moment: datetime | None = warehouse.value("select now_at from label_counts")
    return moment or datetime.min


def last_whole_day(warehouse: Warehouse) -> date | None:
    """A day counts as whole once its data reaches late evening."""
    local_now: datetime | None = warehouse.value(
        "select any_value(local_time) from cleaned_transactions where occurred_at = $now",
        now=now(warehouse),
    )
    if local_now is None:
        return None
    return local_now.date() - timedelta(days=local_now.hour < LATE_EVENING_HOUR)


def label_times(warehouse: Warehouse) -> pl.DataFrame:
    """Times and labels, in the order of `cleaned_transactions` and `features`."""
    ends = warehouse.query("select first_at, now_at from label_counts").row(0, named=True)
    return warehouse.query(bundled.sql("marts/label_times"), one_in=_one_in(warehouse), **ends)


def drawn_rows(warehouse: Warehouse, label_times: pl.DataFrame) -> pl.DataFrame:
    """Cleaned transactions, each with its label as of now."""
    labels = label_times.filter("is_drawn").select(label_at(now(warehouse)), "is_covered")
    return warehouse.query(DRAWN, one_in=_one_in(warehouse)).hstack(labels)


def _one_in(warehouse: Warehouse) -> int:
    return math.ceil(warehouse.count("cleaned_transactions") / MOST_DRAWN_ROWS) or 1


def training_rows(
    warehouse: Warehouse, label_times: pl.DataFrame, window: Window, whole_from: datetime
) -> pl.DataFrame:
    """Before `whole_from`, genuine rows are thinned to a bounded number, and weigh more for it."""
    period = {"start": window.start, "end": window.end}
    count = warehouse.value(
        f"select count(*) from features where {WITHIN} and occurred_at < $whole_from",
        **period,
        whole_from=whole_from,
    )
    one_in = math.ceil(count / MOST_ROWS) or 1
    if one_in > 1 or _one_in(warehouse) > 1:
        return warehouse.query(
            bundled.sql("marts/thinned_rows"), **period, whole_from=whole_from, one_in=one_in
        )
    # The same as from `training_set`, without its joins and a sort of many columns.
    parts = [
        warehouse.query(f"from features where {WITHIN}", **period),
        warehouse.query(CARDS_AND_DAYS, **period),
        label_times.filter(window.holds()).drop("occurred_at", "card_id", "is_drawn"),
    ]
    return pl.DataFrame([column for part in parts for column in part]).with_columns(weight=1.0)


def study_rows(
    warehouse: Warehouse, label_times: pl.DataFrame, window: Window, whole_from: datetime
) -> pl.DataFrame:
    """As `training_rows`, with each card's first fraud of all history marked."""
    first = warehouse.query(FIRST_FRAUDS)["transaction_id"].implode()
    return training_rows(warehouse, label_times, window, whole_from).with_columns(
        is_first_fraud=pl.col("transaction_id").is_in(first)
    )
