"""Runs the catalogue's passes, one entity after another.

`shard_features` is the one function that the night, the service and Spark all call.
"""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa

from fraud_assets.features.catalogue import Catalogue, Pass
from fraud_assets.features.timeline import Timeline, by_group, groups_of

SHARD_ROWS = 200_000
LABELS = pl.List(pl.Struct({"is_fraud": pl.Boolean, "known_at": pl.Datetime("us")}))


def shard_features(rows: pl.DataFrame, keys: pl.Series, plan: Pass) -> pl.DataFrame:
    """Computes the features of whole keys. `rows` are in (key, time, id) order, with `labels`."""
    inputs = pl.DataFrame(
        [keys.rle_id().cast(pl.Int64).alias("key"), *map(rows.get_column, plan.inputs)]
    )
    timeline = Timeline(inputs, lambda: rows["labels"])
    for stage in plan.stages:
        timeline.add({name: step.batch(timeline) for name, step in stage.items()})
    columns = [one.expression.cast(one.dtype).alias(one.name) for one in plan.features]
    return timeline.rows.lazy().select(columns).collect(engine="in-memory")


def history_inputs(
    catalogue: Catalogue, transactions: pl.DataFrame, labels: pl.DataFrame
) -> pl.DataFrame:
    """Returns all that the passes read of the transactions: columns, keys and lists of labels."""
    # The feature of this name does not depend on the row's own response.
    columns = (
        pl.col("repeats_purchase" if name == "is_multi_swipe" else name).alias(name)
        for name in catalogue.columns
    )
    rows = catalogue.with_keys(transactions.select(columns))
    return rows.hstack([label_lists(transactions["transaction_id"], labels)])


def history_features(
    catalogue: Catalogue, transactions: pl.DataFrame, labels: pl.DataFrame, first: int = 0
) -> pl.DataFrame:
    """Returns the features from row `first` on. The transactions are in (time, id) order."""
    if not catalogue.passes:
        return pl.DataFrame()
    rows = history_inputs(catalogue, transactions, labels)
    features: list[pl.Series] = []
    for plan in catalogue.passes:
        columns = in_shards(rows, plan, first, catalogue.carried)
        rows = rows.with_columns(one for one in columns if one.name in catalogue.carried)
        features += [one.tail(rows.height - first) for one in columns]
    return pl.DataFrame(features)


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
    rows: pl.DataFrame, plan: Pass, first: int = 0, carried: Collection[str] = ()
) -> list[pl.Series]:
    """Computes the features in parallel, in shards of whole keys that fit the processor's cache.

    For the rows before `first`, it returns only the `carried` features, which a later pass reads.
    """
    groups = groups_of(rows.select(plan.key))
    # A row without a card has no history: it is not one card with all other such rows.
    groups = groups.filter(rows[plan.key].gather(groups.list.first()).is_not_null())
    if not any(one.name in carried for one in plan.features):
        groups = groups.filter(groups.list.last() >= first)
    keys, order = by_group(groups)
    starts = keys.search_sorted(keys.gather_every(SHARD_ROWS), "left").unique().sort().to_list()
    inputs = rows.select(*plan.inputs, "labels")

    def shard(start: int, end: int) -> pl.DataFrame:
        return shard_features(inputs[order[start:end]], keys[start:end], plan)

    places = order.clear(rows.height).scatter(order, pl.int_range(len(order), eager=True))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        joined = pl.concat(pool.map(shard, starts or [0], [*starts[1:], len(order)]))
        by_key = {column.name: column for column in joined}
        del joined

        def by_time(name: str) -> pl.Series:
            # Popping frees each column as soon as its reordered copy exists.
            return by_key.pop(name).rechunk().gather(places[0 if name in carried else first :])

        return list(pool.map(by_time, list(by_key)))
