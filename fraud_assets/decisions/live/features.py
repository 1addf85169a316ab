"""Computes the features of new transactions with the batch's own SQL and operators."""

import math
from collections.abc import Sequence
from string import Template

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.columns import Row
from fraud_assets.base.database import connect, literal
from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.entities import Entities
from fraud_assets.decisions.live.history import History
from fraud_assets.decisions.live.recent import RecentRows
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.decisions.live.stored import MULTI_SWIPE
from fraud_assets.features.build import NOT_ROW_FOR_ROW, extra_features
from fraud_assets.features.catalogue import ALWAYS_THERE
from fraud_assets.features.frame_query import FrameQuery
from fraud_assets.features.rows import HIDDEN_COLUMNS

ID = "transaction_id"
SWIPE_COLUMNS = (ID, "occurred_at", "card_id", "merchant_id", "amount", "type", "is_declined")


class LiveFeatures:
    def __init__(self, history: History, entities: Entities) -> None:
        self._history, self._entities = history, entities
        self._snapshot = snapshot = history.snapshot
        self._columns, self._as_cleaned = snapshot.columns.names(), _as_cleaned(snapshot)
        self._repeats = FrameQuery(connection := connect(), _repeats(snapshot))
        for one in (connection, *(query.connection for query in snapshot.queries)):
            # Waking other threads takes longer than a few rows do.
            one.execute("set threads = 1")
        extras = list(filter(snapshot.settings.transactions.is_extra, self._columns))
        others = snapshot.features.names()[: len(snapshot.features) - len(extras)]
        self._extras = extra_features(extras, others, snapshot.settings)

    def of(
        self, new: pl.DataFrame, shaped: pl.DataFrame, recent: Sequence[RecentRows]
    ) -> tuple[list[Row], pl.DataFrame]:
        """Adds rows to their entities' histories. `shaped` repeats the `new` rows.

        Returns their features, and the shaped rows with all that later rows read.
        """
        if new.is_empty():
            return [], shaped
        repeating = self._repeating(shaped, recent)
        repeats = pl.Series(
            MULTI_SWIPE, [one in repeating for one in new[ID].to_list()], pl.Boolean
        )
        if MULTI_SWIPE in self._snapshot.catalogue.columns:
            shaped = shaped.with_columns(repeats)
        rows = pl.DataFrame([*map(new.get_column, self._columns), shaped["local_time"], repeats])
        features = self._row_features(rows)
        of_history, shaped = self._entities.put(shaped)
        for row, more in zip(features, of_history, strict=True):
            row |= more
        for column, name in self._extras.items():
            for row, value in zip(features, new[column].to_list(), strict=True):
                row[name] = value
        return features, shaped

    def _row_features(self, rows: pl.DataFrame) -> list[Row]:
        features: dict[str, Row] = {one: {ID: one} for one in rows[ID].to_list()}
        for query in self._snapshot.queries:
            found = query.rows(rows, self._as_cleaned)
            if sorted(row[ID] for row in found) != sorted(features):
                raise FraudError(NOT_ROW_FOR_ROW.format(query.file))
            for row in found:
                features[row[ID]] |= row
        return list(features.values())

    def mend_repeats(self, rows: pl.DataFrame) -> None:
        """A late row or a response may change whether later rows repeat a purchase."""
        cards, recent = self._entities.by_key.get("card_id"), [self._history.real]
        if not cards or MULTI_SWIPE not in self._snapshot.catalogue.columns:
            return
        alike = set(cards.ids_with_same_amount(self._entities.within_reach(rows), 0))
        if later := list(alike - set(rows[ID].to_list())):
            found = self._history.with_ids(later, recent)
            repeats = pl.col(ID).is_in(self._repeating(found, recent))
            changed = found.filter(repeats != pl.col(MULTI_SWIPE))
            self._entities.take(changed.with_columns(~pl.col(MULTI_SWIPE)))

    def _repeating(self, new: pl.DataFrame, recent: Sequence[RecentRows]) -> set[str]:
        """Finds the repeated purchases. Few rows have another of their amount just before."""
        if not (cards := self._entities.by_key.get("card_id")):
            return set()
        window = math.ceil(self._snapshot.settings.multi_swipe_window.total_seconds())
        earlier = cards.ids_with_same_amount(self._entities.within_reach(new), window)
        kinds = set(zip(new["card_id"].to_list(), new["amount"].to_list(), strict=True))
        if not earlier and len(kinds) == new.height:
            return set()
        before = self._history.with_ids(list(set(earlier) - set(new[ID])), recent)
        names = [name for name in SWIPE_COLUMNS if name in new.columns]
        return set(self._repeats.run(before[names].vstack(new[names]))[ID])


def _as_cleaned(snapshot: Snapshot) -> str:
    """Returns the SQL that shows new rows as the row features see them by night."""
    keyless = [key for key in ALWAYS_THERE if key not in snapshot.by]
    hidden = [name for name in HIDDEN_COLUMNS if name in snapshot.columns]
    own_type = "type" if "type" in snapshot.columns else "null::text"
    return f"""
        select * exclude ({", ".join([*hidden, *keyless])}),
            reverses({own_type}, amount) as is_reversal, is_multi_swipe as repeats_purchase
        from given
    """


def _repeats(snapshot: Snapshot) -> str:
    seconds = snapshot.settings.multi_swipe_window.total_seconds()
    cleaning = Template(bundled.sql("cleaned/cleaned_transactions")).substitute(
        timezone=literal("UTC"), multi_swipe_window=f"to_seconds({seconds})"
    )
    return f"""
        with raw_payments as (select *, 0 as delivery, 0 as line from given)
        select transaction_id from ({cleaning}) where repeats_purchase
    """
