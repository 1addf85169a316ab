"""Runs the history features: first over whole cards, then over whole merchants."""

from collections.abc import Callable, Iterator

import polars as pl

from fraud_assets.features.card import card_features
from fraud_assets.features.feature import Feature
from fraud_assets.features.merchant import CARD_INPUTS, merchant_features
from fraud_assets.features.timeline import Timeline

CARD_COLUMNS = ("merchant_id", "category", "merchant_latitude", "merchant_longitude")


def history_features(
    transactions: pl.DataFrame, labels: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, str]]:
    """`transactions` are in (time, id) order, as is the result. Also returns the descriptions."""
    beliefs = _beliefs(transactions, labels)
    columns = pl.DataFrame()
    descriptions: dict[str, str] = {}
    if "card_id" in transactions.columns:
        rows = transactions.select(
            "card_id",
            "occurred_at",
            *(name for name in CARD_COLUMNS if name in transactions.columns),
            amount=pl.col("amount").cast(pl.Float64),
            hour=pl.col("local_time").dt.hour(),
        )
        columns, descriptions = _over(rows, beliefs, "card_id", card_features)
    if "merchant_id" in transactions.columns:
        inputs = [columns[name] for name in CARD_INPUTS if name in columns.columns]
        rows = transactions.select("merchant_id", "occurred_at", *inputs)
        more, more_descriptions = _over(rows, beliefs, "merchant_id", merchant_features)
        columns, descriptions = pl.DataFrame([*columns, *more]), descriptions | more_descriptions
    return columns, descriptions


def _beliefs(transactions: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    places = transactions.select("transaction_id").with_row_index("row")
    beliefs = labels.join(places, on="transaction_id").select("row", "is_fraud", "known_at")
    next_is_same = pl.col("row") == pl.col("row").shift(-1)
    superseded_at = pl.when(next_is_same).then(pl.col("known_at").shift(-1))
    return beliefs.sort("row", "known_at").with_columns(superseded_at=superseded_at)


def _over(
    rows: pl.DataFrame,
    beliefs: pl.DataFrame,
    key: str,
    define: Callable[[Timeline], Iterator[Feature]],
) -> tuple[pl.DataFrame, dict[str, str]]:
    timeline = Timeline(rows, beliefs, key)
    features = list(define(timeline))
    expressions = {one.name: one.expression.cast(one.dtype) for one in features}
    columns = timeline.rows.lazy().select(**expressions).collect()
    # A row without a card has no history: it is not one card with all other such rows.
    places = timeline.rank.set(rows[key].is_null(), None)
    return columns.select(pl.all().gather(places)), {one.name: one.description for one in features}
