"""Runs the catalogue's passes over whole keys, one entity after another."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from fraud_assets.features.catalogue import Catalogue, Pass
from fraud_assets.features.codes import Codes, Floats, microseconds
from fraud_assets.features.timeline import IS_OLD, KEPT, OPENING, Timeline

SHARD_ROWS = 200_000
LABELS = pl.List(pl.Struct({"is_fraud": pl.Boolean, "known_at": pl.Datetime("us")}))
CHECKPOINT_COLUMNS = pl.selectors.starts_with(IS_OLD, KEPT, OPENING)
Result = TypeVar("Result")


class Shard(NamedTuple):
    """Holds whole keys in (key, time, id) order, after a pass has run over them."""

    rows: pl.DataFrame
    timeline: Timeline
    inputs: list[Floats]
    features: list[Floats]


def history_inputs(
    catalogue: Catalogue, transactions: pl.DataFrame, labels: pl.DataFrame
) -> pl.DataFrame:
    """Returns all that the passes read of the transactions: columns, keys and lists of labels."""
    # The feature of this name does not depend on the row's own response.
    columns = (
        pl.col("repeats_purchase" if name == "is_multi_swipe" else name).alias(name)
        for name in dict.fromkeys(["transaction_id", *catalogue.columns])
    )
    carried = pl.selectors.by_name(catalogue.carried, require_all=False)
    rows = catalogue.with_sql(catalogue.with_keys(transactions.select(*columns, carried)))
    return rows.hstack([label_lists(transactions["transaction_id"], labels)])


def history_features(
    catalogue: Catalogue,
    transactions: pl.DataFrame,
    labels: pl.DataFrame,
    first: int = 0,
    checkpoint: Mapping[str, pl.DataFrame] | None = None,
) -> pl.DataFrame:
    """Returns the features from row `first` on. The transactions are in (time, id) order.

    The rows before it come with their `carried` features. The checkpoint has, by each pass's key,
    what stands for all that came before the transactions.
    """
    if not catalogue.passes:
        return pl.DataFrame()
    rows = history_inputs(catalogue, transactions, labels)
    features: list[pl.Series] = []
    for plan in catalogue.passes:
        every = after(checkpoint[plan.key] if checkpoint else None, rows, plan)
        columns = in_shards(every, plan, every.height - rows.height + first)
        rows = rows.with_columns(
            rows[one.name].head(first).append(one) if first else one
            for one in columns
            if one.name in catalogue.carried
        )
        features += columns
    return pl.DataFrame(features)


def after(old: pl.DataFrame | None, rows: pl.DataFrame, plan: Pass) -> pl.DataFrame:
    """Returns the columns that a pass reads, with the rows of its checkpoint first."""
    own = rows.select(list(dict.fromkeys(["transaction_id", plan.key, *plan.inputs, "labels"])))
    if old is None:
        return own
    return pl.concat([old, own.with_columns(pl.lit(False).alias(IS_OLD))], how="diagonal")


def label_lists(ids: pl.Series, labels: pl.DataFrame) -> pl.Series:
    """Lists each transaction's labels in the order they became known."""
    places = ids.to_frame().lazy().with_row_index("row")
    joined = labels.lazy().join(places, on="transaction_id").select("row", "is_fraud", "known_at")
    beliefs = joined.collect(engine="streaming").sort("row", "known_at").rechunk()
    # This is several times faster than a group_by into a million lists.
    ends = np.bincount(beliefs["row"], minlength=len(ids)).cumsum()
    values = beliefs.drop("row").to_struct().to_arrow()
    return pl.Series("labels", pa.LargeListArray.from_arrays(np.append(0, ends), values))


def in_shards(rows: pl.DataFrame, plan: Pass, first: int = 0) -> list[pl.Series]:
    """Returns a pass's features for the rows from `first` on."""
    codes, (keys, order) = Codes(), by_key(rows[plan.key], first)
    places = order.clear(rows.height).scatter(order, pl.int_range(len(order), eager=True))

    def features_of(shard: Shard) -> pl.DataFrame:
        made = zip(plan.features, shard.features, strict=True)
        return pl.DataFrame([codes.column(one.name, values, one.dtype) for one, values in made])

    read = rows.select(*plan.inputs, "labels", CHECKPOINT_COLUMNS)
    joined = pl.concat(over_shards(read, keys, order, plan, codes, features_of))
    columns = {column.name: column for column in joined}
    del joined

    def by_time(name: str) -> pl.Series:
        # Popping frees each column as soon as its reordered copy exists.
        return columns.pop(name).rechunk().gather(places[first:])

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(by_time, list(columns)))


def by_key(keys: pl.Series, first: int = 0) -> tuple[pl.Series, pl.Series]:
    """Returns each row's key, counted from 0, and its place, with one key after another.

    It leaves out the keys that have no row from `first` on.
    """
    groups = keys.to_frame("key").with_row_index("place").group_by("key", maintain_order=True)
    # A row without a card has no history: it is not one card with all other such rows.
    places = groups.agg("place").drop_nulls("key").select("place")
    places = places.filter(pl.col("place").list.last() >= first).with_row_index("key")
    numbers, order = places.explode("place", empty_as_null=False)
    return numbers.cast(pl.Int64), order


def over_shards(
    rows: pl.DataFrame,
    keys: pl.Series,
    order: pl.Series,
    plan: Pass,
    codes: Codes,
    use: Callable[[Shard], Result],
) -> Iterator[Result]:
    """Runs a pass in parallel, on shards of whole keys that fit the processor's cache."""
    starts = keys.search_sorted(keys.gather_every(SHARD_ROWS), "left").unique().sort().to_list()

    def run(start: int, end: int) -> Result:
        own, numbers = rows[order[start:end]], keys[start:end].to_numpy()
        timeline = Timeline(
            numbers - numbers[:1],
            microseconds(own["occurred_at"]) // 1_000_000,
            lambda: own["labels"],
            own.select(CHECKPOINT_COLUMNS) if IS_OLD in own.columns else None,
        )
        inputs = [codes.floats(own, one) for one in plan.plan.inputs]
        return use(Shard(own, timeline, inputs, plan.plan.run(timeline, inputs)))

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        yield from pool.map(run, starts or [0], [*starts[1:], len(order)])
