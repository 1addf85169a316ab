"""Finds clearings and advices, which are no transactions, in the warehouse and among live rows."""

from collections.abc import Iterable

import polars as pl

from fraud_assets.base.columns import distinct
from fraud_assets.base.schema import payment_id_of
from fraud_assets.decisions.live.index import Index
from fraud_assets.decisions.live.recent import RecentRows, replaced

ID, PAYMENT_ID = "transaction_id", "payment_id"
NO_ROWS = ("clearing", "advice")
IS_CLEARING = pl.col("type").is_in(NO_ROWS).fill_null(False)


class Clearings:
    """The rows are as they were mapped. A `payment_id` is an id without our suffixes."""

    def __init__(self, loaded: pl.DataFrame) -> None:
        self._columns = loaded.columns
        loaded = _with_payment_ids(loaded)
        self._loaded = {key: Index(loaded, key) for key in (PAYMENT_ID, "card_id")}
        self._live = RecentRows(loaded.schema, list(self._loaded))
        self.none = loaded.clear().drop(PAYMENT_ID)

    def add(self, rows: pl.DataFrame) -> None:
        if rows.height:
            self._live.add(_with_payment_ids(rows[self._columns]))

    def of_cards(self, cards: Iterable[str]) -> pl.DataFrame:
        return self._find("card_id", list(cards))

    def came_with(self, ids: Iterable[str]) -> pl.DataFrame:
        return self._find(PAYMENT_ID, list(map(payment_id_of, ids)))

    def _find(self, key: str, values: list[str]) -> pl.DataFrame:
        rows, live = self._loaded[key].find(values), self._live.find(key, values)
        return (rows if live is None else replaced(rows, live))[self._columns]


def has_clearings(rows: pl.DataFrame) -> bool:
    return "type" in rows.columns and not set(NO_ROWS).isdisjoint(distinct(rows["type"]))


def without_clearings(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(~IS_CLEARING) if has_clearings(rows) else rows


def _with_payment_ids(rows: pl.DataFrame) -> pl.DataFrame:
    ids = [payment_id_of(one) for one in rows[ID].to_list()]
    return rows.hstack([pl.Series(PAYMENT_ID, ids, pl.String)])
