"""Runs the history features: first over whole cards, then over whole merchants.

`shard_features` is the one function that the night, the service and Spark all call.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from fraud_assets.features.card import PLACE, card_features
from fraud_assets.features.feature import Feature
from fraud_assets.features.merchant import CARD_INPUTS, merchant_features
from fraud_assets.features.timeline import Timeline

SHARD_ROWS = 200_000
LABELS = pl.List(pl.Struct({"is_fraud": pl.Boolean, "known_at": pl.Datetime("us")}))


class Pass(NamedTuple):
    define: Callable[[Timeline], Iterator[Feature]]
    reads: Sequence[str]
    """The pass reads each of these columns that the layout has."""


PASSES = {
    "card_id": Pass(
        card_features, ("amount", "local_time", "merchant_id", "category", "is_declined", *PLACE)
    ),
    "merchant_id": Pass(merchant_features, ("is_declined", *CARD_INPUTS)),
}
*_, LAST_PASS = PASSES


class FeatureInfo(NamedTuple):
    description: str
    grows: bool
    reads: tuple[str, ...]


def without_unused(transactions: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Drops the keys that no row has, and `is_declined` if the layout has no responses."""
    unused = PASSES.keys() - keys
    return transactions.drop(unused if "response" in transactions else {*unused, "is_declined"})


def inputs_of(key: str, columns: Sequence[str]) -> list[str]:
    return ["occurred_at", "labels", *(name for name in PASSES[key].reads if name in columns)]


def shard_features(rows: pl.DataFrame, key: str) -> tuple[pl.DataFrame, dict[str, FeatureInfo]]:
    """Computes the features of whole keys. `rows` are in (key, time, id) order, with `labels`."""
    inputs = [name for name in inputs_of(key, rows.columns) if name != "labels"]
    keys = rows[key].rle_id().cast(pl.Int64).alias("key")
    timeline = Timeline(pl.DataFrame([keys, *map(rows.get_column, inputs)]), rows["labels"])
    features = list(PASSES[key].define(timeline))
    columns = [one.expression.cast(one.dtype).alias(one.name) for one in features]
    return (
        timeline.rows.lazy().select(columns).collect(engine="in-memory"),
        {one.name: FeatureInfo(one.description, one.grows, (key, *one.reads)) for one in features},
    )


def history_features(
    transactions: pl.DataFrame, labels: pl.DataFrame, first: int = 0
) -> tuple[pl.DataFrame, dict[str, FeatureInfo]]:
    """Returns the features from row `first` on, and their metadata. Rows are by (time, id)."""
    keys = [key for key in PASSES if key in transactions.columns]
    rows = transactions.hstack(
        [label_lists(transactions["transaction_id"], labels)] if keys else []
    )
    metadata: dict[str, FeatureInfo] = {}
    features: list[pl.Series] = []
    for key in keys:
        columns, described = in_shards(rows, key, first)
        rows = rows.with_columns(one for one in columns if one.name in CARD_INPUTS)
        features += [one.tail(rows.height - first) for one in columns]
        metadata |= described
    return pl.DataFrame(features), metadata


def label_lists(ids: pl.Series, labels: pl.DataFrame) -> pl.Series:
    """Lists each transaction's labels in the order they became known."""
    places = ids.to_frame().lazy().with_row_index("row")
    joined = labels.lazy().join(places, on="transaction_id").select("row", "is_fraud", "known_at")
    beliefs = joined.collect(engine="streaming").sort("row", "known_at").rechunk()
    # This is several times faster than a group_by into a million lists.
    ends = np.bincount(beliefs["row"], minlength=len(ids)).cumsum()
    values = beliefs.drop("row").to_struct().to_arrow()
    return pl.Series("labels", pa.LargeListArray.from_arrays(np.append(0, ends), values))


def in_shards(
    rows: pl.DataFrame, key: str, first: int = 0
) -> tuple[list[pl.Series], dict[str, FeatureInfo]]:
    """Computes the features in parallel, in shards of whole keys that fit the processor's cache.

    For the rows before `first`, it returns only the columns that the next pass reads.
    """
    groups = rows.select(key).with_row_index("row").group_by(key, maintain_order=True).agg("row")
    if key == LAST_PASS:
        # No other pass reads its results, so a key without a new row is left out.
        groups = groups.filter(pl.col("row").list.last() >= first)
    keys, order = groups.select("row").with_row_index(key).explode("row", empty_as_null=False)
    starts = keys.search_sorted(keys.gather_every(SHARD_ROWS), "left").unique().sort().to_list()
    inputs = rows.select(inputs_of(key, rows.columns))
    metadata: dict[str, FeatureInfo] = {}

    def shard(start: int, end: int) -> pl.DataFrame:
        columns, described = shard_features(inputs[order[start:end]].hstack([keys[start:end]]), key)
        metadata.update(described)
        return columns

    # A row without a card has no history: it is not one card with all other such rows.
    rank = order.clear(rows.height).scatter(order, pl.int_range(len(order), eager=True))
    places = rank.set(rows[key].is_null(), None)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        joined = pl.concat(pool.map(shard, starts or [0], [*starts[1:], len(order)]))
        by_key = {column.name: column for column in joined}
        del joined

        def by_time(name: str) -> pl.Series:
            # Popping frees each column as soon as its reordered copy exists.
            return by_key.pop(name).rechunk().gather(places[0 if name in CARD_INPUTS else first :])

        return list(pool.map(by_time, metadata)), metadata
