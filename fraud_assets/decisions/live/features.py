"""Computes the features of new transactions with the batch's own SQL and Polars code."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from string import Template
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraud_assets.base import bundled
from fraud_assets.base.database import literal
from fraud_assets.decisions.live.clearings import without_clearings
from fraud_assets.decisions.live.history import History
from fraud_assets.decisions.live.recent import RecentRows
from fraud_assets.decisions.live.snapshot import MULTI_SWIPE, Snapshot
from fraud_assets.features.build import aligned, extra_features
from fraud_assets.features.catalogue import ALWAYS_THERE, Pass
from fraud_assets.features.history import shard_features
from fraud_assets.features.rows import HIDDEN_COLUMNS

ID = "transaction_id"
SWIPE_COLUMNS = (ID, "occurred_at", "card_id", "merchant_id", "amount", "type", "is_declined")


class LiveFeatures:
    def __init__(self, history: History) -> None:
        self.history, self.snapshot = history, history.snapshot
        self._cleaning = _cleaning(self.snapshot)
        # DuckDB lets go of Python's lock, so the row features are made beside the others.
        self._sql_thread = ThreadPoolExecutor(1)
        for query in self.snapshot.queries:
            # For a few rows, finding the best plan takes longer than running any.
            query.connection.execute("set threads = 1; pragma disable_optimizer").fetchall()

    def of(
        self, new: pl.DataFrame, shaped: pl.DataFrame, recent: Sequence[RecentRows]
    ) -> pl.DataFrame:
        """Returns the features of mapped transactions with distinct ids, which `shaped` repeats."""
        shaped, catalogue = shaped.clone(), self.snapshot.catalogue
        earlier = {
            key: without_clearings(
                self.history.rows_and_clearings_of(key, shaped[key].drop_nulls().to_list(), recent),
                new[ID],
            )
            for key in (plan.key for plan in catalogue.passes)
        }
        row_features = self._sql_thread.submit(self._row_features, new, earlier.get("card_id"))
        columns: list[pl.Series] = []
        for plan in catalogue.passes:
            if carried := set(self.snapshot.carried).intersection(plan.inputs):
                known = [*columns, *(row_features.result() if MULTI_SWIPE in carried else ())]
                for column in (one for one in known if one.name in carried):
                    shaped.replace_column(shaped.get_column_index(column.name), column)
            columns += _history_features(shaped, earlier[plan.key], plan).get_columns()
        columns = [new[ID], *row_features.result(), *columns]
        extras = extra_features(
            list(self.snapshot.columns), [one.name for one in columns], self.snapshot.settings
        )
        return pl.DataFrame([*columns, *(new[one].alias(name) for one, name in extras.items())])

    def _row_features(self, new: pl.DataFrame, of_cards: pl.DataFrame | None) -> list[pl.Series]:
        """Runs the SQL features. New rows are delivery 1, and the rows they may repeat are 0."""
        delivery = pl.Series("delivery", [1] * new.height, pl.Int32)
        rows = pl.DataFrame([delivery, *map(new.get_column, self.snapshot.columns)])
        if of_cards is not None:
            since = new["occurred_at"].min() - self.snapshot.settings.multi_swipe_window  # type: ignore[operator]
            if (is_recent := of_cards["occurred_at"] >= since).any():
                kept = [name for name in SWIPE_COLUMNS if name in of_cards.columns]
                recent = of_cards.filter(is_recent).select(*kept, delivery=0)
                rows = pl.concat([rows, recent], how="diagonal")
        ids = new[ID].to_frame()
        return [
            column
            for query in self.snapshot.queries
            for column in aligned(query.run(rows, self._cleaning), ids, query.file)
        ]


def _cleaning(snapshot: Snapshot) -> str:
    """Returns the batch's cleaning SQL as the body of a view, which can have no parameters."""
    seconds = snapshot.settings.multi_swipe_window.total_seconds()
    cleaning = Template(bundled.sql("cleaned/cleaned_transactions")).substitute(
        timezone=literal(snapshot.settings.timezone), multi_swipe_window=f"to_seconds({seconds})"
    )
    keyless = [key for key in ALWAYS_THERE if key not in snapshot.by]
    hidden = [name for name in HIDDEN_COLUMNS if name in (*snapshot.columns, "reverses_id")]
    return f"""
        with raw_payments as (select *, 0 as line from given)
        select * exclude ({", ".join(hidden + keyless)})
            replace (repeats_purchase as is_multi_swipe)
        from ({cleaning})
        where transaction_id in (select transaction_id from given where delivery = 1)
    """


def _history_features(new: pl.DataFrame, earlier: pl.DataFrame, plan: Pass) -> pl.DataFrame:
    own = new[plan.key]
    if not own.count():
        # A row without this entity has no such history.
        return pl.DataFrame(schema={one.name: one.dtype for one in plan.features}).clear(new.height)
    rows = earlier.vstack(new)
    keys = rows[plan.key].hash()
    order = _in_order(keys.to_numpy(), rows["occurred_at"].to_numpy(), rows[ID])
    inputs = pl.DataFrame([rows[name] for name in (*plan.inputs, "labels")])
    features = shard_features(inputs.rechunk()[order], keys[order], plan)
    # The new rows were the last.
    places = pl.Series(np.flatnonzero(is_new := order >= earlier.height)[order[is_new].argsort()])
    if own.has_nulls():
        return features.select(pl.all().gather(places.set(own.is_null(), None)))
    return features[places]


def _in_order(keys: NDArray[Any], times: NDArray[Any], ids: pl.Series) -> NDArray[np.intp]:
    """Orders by (key, time, id), with each id once. Sorting text is slow, so only ties use ids."""
    order = np.lexsort((times, keys))
    is_tie = (np.diff(keys[order]) == 0) & (np.diff(times[order]) == np.timedelta64(0))
    if not is_tie.any():
        return order
    tied = np.union1d(at := np.flatnonzero(is_tie), at + 1)
    rows = pl.DataFrame(
        {"key": keys[order[tied]], "time": times[order[tied]], "id": ids[order[tied]]}
    )
    ranked = rows.with_columns(row=order[tied]).sort("key", "time", "id", "row")
    # A row that both the warehouse and the request hold is tied with itself.
    last_of_id = pl.when(pl.col("id").is_last_distinct()).then("row").otherwise(-1)
    order[tied] = ranked.select(last_of_id).to_series()
    return order[order >= 0]
