"""Runs the history features: first over whole cards, then over whole merchants."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import polars as pl

from fraud_assets.features.card import card_features
from fraud_assets.features.feature import Feature
from fraud_assets.features.merchant import CARD_INPUTS, merchant_features
from fraud_assets.features.timeline import Timeline

SHARD_ROWS = 200_000
CARD_COLUMNS = ("merchant_id", "category", "merchant_latitude", "merchant_longitude")


class About(NamedTuple):
    description: str
    grows: bool


def history_features(
    transactions: pl.DataFrame, labels: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, About]]:
    """`transactions` are in (time, id) order, as is the result. Also returns the descriptions."""
    beliefs = _beliefs(transactions, labels)
    columns = pl.DataFrame()
    descriptions: dict[str, About] = {}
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
    """Each label with its transaction's `row`, in the order of those rows."""
    places = transactions.lazy().select("transaction_id").with_row_index("row")
    joined = labels.lazy().join(places, on="transaction_id").drop("transaction_id")
    beliefs = joined.collect(engine="streaming").sort("row", "known_at")
    superseded_at = pl.when(pl.col("row") == pl.col("row").shift(-1)).then(
        pl.col("known_at").shift(-1)
    )
    return beliefs.select("row", "is_fraud", "known_at", superseded_at=superseded_at)


def _over(
    rows: pl.DataFrame,
    beliefs: pl.DataFrame,
    key: str,
    define: Callable[[Timeline], Iterator[Feature]],
) -> tuple[pl.DataFrame, dict[str, About]]:
    """Works on shards of whole keys, which fit the processor's cache and run side by side."""
    groups = rows.select(key).with_row_index("row").group_by(key, maintain_order=True).agg("row")
    keys, order = groups.select("row").with_row_index("key").explode("row", empty_as_null=False)
    rank = order.clone().scatter(order, pl.int_range(len(order), eager=True))
    beliefs = beliefs.with_columns(index=rank.gather(beliefs["row"])).drop("row")
    starts = keys.search_sorted(keys.gather_every(SHARD_ROWS), "left").unique().sort().to_list()
    descriptions: dict[str, About] = {}

    def shard(start: int, end: int) -> pl.DataFrame:
        index = pl.col("index")
        labels = beliefs.filter(index.is_between(start, end - 1)).with_columns(index - start)
        own_rows = rows.drop(key)[order[start:end]].with_columns(keys[start:end].cast(pl.Int64))
        timeline = Timeline(own_rows, labels)
        features = list(define(timeline))
        descriptions.update((one.name, About(one.description, one.grows)) for one in features)
        columns = (one.expression.cast(one.dtype).alias(one.name) for one in features)
        return timeline.rows.lazy().select(columns).collect(engine="in-memory")

    # A row without a card has no history: it is not one card with all other such rows.
    places = rank.set(rows[key].is_null(), None)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        by_key = pl.concat(pool.map(shard, starts or [0], [*starts[1:], rows.height])).get_columns()
        # Popping frees each column as soon as its reordered copy exists.
        by_time = pool.map(lambda _: by_key.pop().rechunk().gather(places), range(len(by_key)))
        return pl.DataFrame(list(by_time)).select(list(descriptions)), descriptions
