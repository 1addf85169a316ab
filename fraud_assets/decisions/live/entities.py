"""Keeps every entity's history in step with the rows, responses and verdicts that come."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.decisions.live.clearings import without_clearings
from fraud_assets.decisions.live.history import History
from fraud_assets.features.arrivals import Arrivals
from fraud_assets.features.codes import Codes, seconds_of_time
from fraud_assets.features.growing import LabelLists
from fraud_assets.features.history import after
from fraud_assets.features.live import LiveEntity

ID = "transaction_id"
USUALLY_LATE_BY = timedelta(days=7)
"""A row that is older than this when it comes has its keys read again, which takes longer."""


class Entities:
    """All methods take rows as `History.shaped` gives them."""

    def __init__(self, history: History) -> None:
        self._history, self._codes, snapshot = history, Codes(), history.snapshot
        self._catalogue = catalogue = snapshot.catalogue
        self._checkpoint = checkpoint = snapshot.checkpoint
        self._horizon = max(
            (snapshot.span.last or datetime.max) - USUALLY_LATE_BY, checkpoint.horizon
        )
        self._labels = LabelLists()
        self.by_key = {
            plan.key: LiveEntity(plan, self._codes, self._labels) for plan in catalogue.passes
        }
        rows = catalogue.with_sql(snapshot.rows)
        for entity in self.by_key.values():
            whole = after(checkpoint.of(entity.plan), rows, entity.plan)
            entity.load(whole, seconds_of_time(self._horizon))
            entity.tape.make_room()

    def put(self, rows: pl.DataFrame) -> tuple[list[Row], pl.DataFrame]:
        """Adds or replaces rows. Returns their features, and the rows with the carried ones."""
        given, catalogue = self._catalogue.with_sql(rows).clone(), self._catalogue
        new, features = self.within_reach(given), [Row() for _ in range(rows.height)]
        for entity in self.by_key.values():
            made = entity.put(new)
            for row, more in zip(features, made, strict=True):
                row |= more
            for name in made[0].keys() & catalogue.carried if made else ():
                column = pl.Series(name, [row[name] for row in made], catalogue.schema[name])
                given.replace_column(given.get_column_index(name), column)
        return features, given

    def remove(self, rows: pl.DataFrame) -> None:
        gone = self.within_reach(rows)
        for entity in self.by_key.values():
            entity.remove(gone)

    def take(self, rows: pl.DataFrame) -> None:
        """Takes in real rows that have changed."""
        if rows.height:
            self._history.real.add(self.put(self._history.labelled(rows))[1])

    def read_verdicts(self, *, only_new: bool = False) -> None:
        if (changed := self._history.read_verdicts(only_new=only_new)).height:
            found = self._history.with_ids(changed[ID].unique().to_list(), [self._history.real])
            # The checkpoint does not know of a verdict on an old row, so that row is kept at hand.
            self._history.real.add(found.filter(pl.col("occurred_at") < self._checkpoint.horizon))
            since = seconds_of_time(min(changed["judged_at"]))
            judged = self._arrivals(without_clearings(found))
            for entity in self.by_key.values():
                entity.relabel(judged, since)

    def within_reach(self, rows: pl.DataFrame) -> Arrivals:
        """Reads again the keys that have summed up what came after these rows."""
        new = self._arrivals(rows)
        for entity in self.by_key.values():
            if places := entity.out_of_reach(new):
                self._reload(entity, rows[places])
        return new

    def _reload(self, entity: LiveEntity, wanted: pl.DataFrame) -> None:
        plan = entity.plan
        rows, is_whole = self._history.rows_of_keys(plan, wanted)
        old = None if is_whole else self._checkpoint.of(plan)
        if old is not None:
            old = old.join(wanted, on=plan.key, how="semi", maintain_order="left")
        horizon = seconds_of_time(min(self._horizon, *wanted["occurred_at"]))
        entity.reload(wanted, after(old, self._catalogue.with_sql(rows), plan), horizon)

    def _arrivals(self, rows: pl.DataFrame) -> Arrivals:
        return Arrivals(rows, self._codes, self._labels)

    @contextmanager
    def undone_on_failure(self, rows: pl.DataFrame) -> Iterator[None]:
        """Rows that were not recorded must count for no later one."""
        try:
            yield
        except BaseException:
            for entity in self.by_key.values():
                entity.forget(self._arrivals(rows))
            raise

    @contextmanager
    def drilling(self, new: pl.DataFrame) -> Iterator[None]:
        """Lets a drill's rows see its earlier ones, and then takes them all out again."""
        drilled = self._history.drilled
        found = (drilled.find(key, new[key].drop_nulls().to_list()) for key in self.by_key)
        parts: Sequence[pl.DataFrame] = [one for one in found if one is not None]
        ids = list({own for one in parts for own in one[ID]})
        earlier = self._history.find(ID, ids, [drilled])
        with self.undone_on_failure(both := earlier.vstack(new)):
            self.within_reach(both)
            self.put(earlier)
            yield
            self.remove(both)
