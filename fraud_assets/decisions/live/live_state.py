"""Holds all that follows from one published warehouse, and from what was logged after it."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from fraud_assets.base.columns import Row, blanks
from fraud_assets.decisions.live.champions import Champions
from fraud_assets.decisions.live.clearings import IS_CLEARING, without_clearings
from fraud_assets.decisions.live.entities import Entities
from fraud_assets.decisions.live.features import LiveFeatures
from fraud_assets.decisions.live.history import History
from fraud_assets.decisions.live.matching import Change, Matching
from fraud_assets.decisions.live.responses import Answered, answered
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.decisions.policy.in_force import PolicyInForce
from fraud_assets.decisions.policy.rules import decidable_columns
from fraud_assets.ingest.live_log import Loaded
from fraud_assets.records.home import Home
from fraud_assets.records.live import LiveLog
from fraud_assets.settings.policy import HOLDING_UP

ID = "transaction_id"


class LiveState:
    def __init__(self, home: Home) -> None:
        self.snapshot = Snapshot.load(home)
        self.history = History(self.snapshot)
        self.entities = Entities(self.history)
        self.features = LiveFeatures(self.history, self.entities)
        self.matching = Matching(self.history)
        self.champions = Champions(self.snapshot)
        snapshot = self.snapshot
        columns = decidable_columns(snapshot.columns, snapshot.features, snapshot.settings)
        self.policy = PolicyInForce(home.settings_file, snapshot.records, columns)
        self._rows_until = self._responses_until = 0

    def catch_up(self, log: LiveLog, loaded: Loaded) -> None:
        """Takes in, by today's features, what it has not yet seen of the log and the verdicts."""
        self.entities.read_verdicts()
        # These are read first, so that none comes before its transaction.
        responses = log.responses(after=max(self._responses_until, loaded.responses_until))
        told = responses[ID, "response", "is_declined"]
        has_responses = told.height and "response" in self.snapshot.columns
        for logged in log.batches(after=self._rows_until):
            if (new := logged.rows.filter(~pl.col(ID).is_in(loaded.ids))).height:
                held_up = logged.decisions.filter(pl.col("action").is_in(HOLDING_UP))
                self.snapshot.labeller.held_up.update(held_up[ID])
                new = self.with_every_column(new)
                with self.adding(new.update(told, on=ID) if has_responses else new):
                    pass
            self._rows_until = logged.numbers[1]
        if has_responses:
            self.take_responses(
                answered({own: (*rest,) for own, *rest in told.rows()}, self.history)
            )
            self._responses_until = responses["number"][-1]

    def with_every_column(self, new: pl.DataFrame) -> pl.DataFrame:
        """Gives all requests the same columns in one order, so that a run seals them together."""
        columns, given = self.snapshot.columns, dict(zip(new.columns, new, strict=True))
        if "response" not in columns:
            given["is_declined"] = pl.Series("is_declined", [False] * new.height, pl.Boolean)
        every = [
            given.pop(name) if name in given else blanks(kind, new.height, name)
            for name, kind in columns.items()
        ]
        return pl.DataFrame([*every, *given.values()])

    @contextmanager
    def adding(self, new: pl.DataFrame) -> Iterator[list[Row]]:
        """Gives the features of mapped rows, which count for later ones unless the block fails."""
        payments = without_clearings(new)
        clearings = self.history.clearings.none if payments is new else new.filter(IS_CLEARING)
        with self._changing(
            payments, clearings, self.matching.change(payments, clearings)
        ) as found:
            yield found

    @contextmanager
    def drilling(self, new: pl.DataFrame) -> Iterator[list[Row]]:
        """Does the same for a drill's rows, which count only for its later ones."""
        history, payments = self.history, without_clearings(new)
        with self.entities.drilling(shaped := history.shaped(payments)):
            features, shaped = self.features.of(payments, shaped, [history.real, history.drilled])
            yield features
        history.drilled.add(shaped)

    def hold_up(self, new: pl.DataFrame, ids: list[str]) -> None:
        """Takes any label by silence from these of the new rows, which may not go through."""
        (labeller := self.snapshot.labeller).held_up.update(ids)
        if ids and labeller.may_label(new):
            self.entities.take(self.history.with_ids(ids, [self.history.real]))

    def take_responses(self, changed: Answered) -> None:
        self.entities.take(changed.payments)
        self.features.mend_repeats(changed.payments)
        change = self.matching.change(*changed)
        with self._changing(self.history.clearings.none, changed.clearings, change):
            pass

    @contextmanager
    def _changing(
        self, payments: pl.DataFrame, clearings: pl.DataFrame, change: Change
    ) -> Iterator[list[Row]]:
        history, entities, gone = self.history, self.entities, change.gone
        if change.new_stand_ins is not None:
            payments = pl.concat([payments, change.new_stand_ins], how="diagonal")
        shaped = history.as_stored(history.shaped(payments)) if payments.height else history.no_rows
        with entities.undone_on_failure(touched := shaped if gone is None else gone.vstack(shaped)):
            if gone is not None:
                entities.within_reach(touched)
                entities.remove(gone)
            features, shaped = self.features.of(payments, shaped, [history.real])
            yield features
        if gone is not None:
            history.real.add(gone.with_columns(type=pl.lit("clearing")))
        history.real.add(shaped)
        history.clearings.add(clearings)
        self.features.mend_repeats(touched)
        if change.unanswered:
            rows = history.with_ids(change.unanswered, [history.real])
            # The approval matters to a row that is old enough for silence to label it.
            if self.snapshot.labeller.may_label(rows):
                entities.take(rows.with_columns(is_declined=False))
