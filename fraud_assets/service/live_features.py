"""The features of new transactions, by the night's own SQL and Polars on their cards' rows."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from fraud_assets import bundled
from fraud_assets.database import connect
from fraud_assets.features.build import aligned, extra_features
from fraud_assets.features.history import inputs_of, shard_features
from fraud_assets.features.merchant import CARD_INPUTS
from fraud_assets.service.history import History
from fraud_assets.storage.live import LiveLog

ID = "transaction_id"
PLACE = ("delivery", "line")
SWIPE_COLUMNS = (ID, "occurred_at", "card_id", "merchant_id", "amount", "type")


class LiveFeatures:
    def __init__(self, history: History) -> None:
        self.history, self.snapshot = history, history.snapshot
        self._connection, self._cleaning = connect(), bundled.sql("cleaned/cleaned_transactions")
        for connection in (self._connection, *(one.connection for one in self.snapshot.queries)):
            connection.execute("set threads = 1")
        # For a few rows, finding the best plan takes longer than running any.
        self._connection.execute("pragma disable_optimizer").fetchall()
        # DuckDB lets go of Python's lock, so the row features are made beside the others.
        self._sql_thread = ThreadPoolExecutor(1)

    def of(self, new: pl.DataFrame, logs: Sequence[LiveLog]) -> pl.DataFrame:
        """Row for row. `new` are mapped transactions, with different ids."""
        keys = self.snapshot.keys
        earlier = {
            key: self.history.rows_of(key, [one for one in new[key] if one is not None], logs)
            for key in keys[:1]
        }
        row_features = self._sql_thread.submit(self._row_features, new, earlier.get("card_id"))
        shaped = self.history.shaped(new)
        columns: list[pl.Series] = []
        for key in keys:
            if key not in earlier:
                values = [one for one in new[key] if one is not None]
                earlier[key] = self.history.rows_of(key, values, logs)
            found = _history_features(shaped, earlier[key], key)
            columns += found.get_columns()
            for name in set(CARD_INPUTS) & set(found.columns):
                shaped.replace_column(shaped.get_column_index(name), found[name])
        features = pl.DataFrame([new[ID], *row_features.result(), *columns])
        extras = extra_features(list(self.snapshot.columns), features.columns)
        return features.hstack([new[extra].alias(name) for extra, name in extras.items()])

    def _row_features(self, new: pl.DataFrame, of_cards: pl.DataFrame | None) -> list[pl.Series]:
        settings, raw = self.snapshot.settings, new[:, self.snapshot.columns.names()]
        rows = raw.hstack([pl.Series(name, [1] * new.height) for name in PLACE])
        if of_cards is not None:
            since = new["occurred_at"].min() - settings.multi_swipe_window  # type: ignore[operator]
            recent = of_cards.filter(of_cards["occurred_at"] >= since)
            if recent.height:
                recent = recent.select(name for name in SWIPE_COLUMNS if name in recent.columns)
                rows = pl.concat(
                    [rows, recent.with_columns(pl.lit(0, pl.Int64).alias(name) for name in PLACE)],
                    how="diagonal",
                )
        self._connection.register("raw_transactions", rows.to_arrow())
        parameters = settings.model_dump(include={"multi_swipe_window", "timezone"})
        cleaned = self._connection.sql(self._cleaning, params=parameters).pl()
        if cleaned.height > new.height:
            cleaned = cleaned.join(new.select(ID), on=ID, how="semi")
        keyless = [key for key in ("card_id", "merchant_id") if key not in self.snapshot.keys]
        for name in ("reverses_id", *keyless):
            cleaned.drop_in_place(name)
        ids = new[ID].to_frame()
        return [
            column
            for query in self.snapshot.queries
            for column in aligned(query.run(cleaned), ids, query.file)
        ]


def _history_features(new: pl.DataFrame, earlier: pl.DataFrame, key: str) -> pl.DataFrame:
    rows = earlier.vstack(new)
    order = rows.select(pl.arg_sort_by(key, "occurred_at", ID)).to_series().to_numpy()
    if rows[ID].n_unique() < rows.height:
        order = order[rows[ID].is_last_distinct().to_numpy()[order]]
    inputs = pl.DataFrame([rows[name] for name in {key, *inputs_of(key, rows.columns)}])
    features, _ = shard_features(inputs[order], key)
    # The new rows were the last. One without a card has no history.
    places = pl.Series(order.argsort()[-new.height :])
    return features[places.set(new[key].is_null(), None) if new[key].has_nulls() else places]
