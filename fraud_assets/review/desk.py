"""Gives the analysts' pages the queue and any transaction, of runs and of the service alike."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.records.journal import wall_clock
from fraud_assets.records.lists import ListEntry
from fraud_assets.records.verdicts import in_force
from fraud_assets.review.attacks.watch import AttackWatch
from fraud_assets.review.ledger import Ledger, LogReader
from fraud_assets.review.queue import RECENT, open_alerts, with_labels
from fraud_assets.review.team import Team

ID = "transaction_id"
COLUMNS = """
    transaction_id, occurred_at, local_time, amount, type, response, is_declined, category,
    card_id, card_last4, customer_id, merchant_id, merchant_name, device_id
"""
DECISION = (ID, "score", "reasons", "action", "rules", "decided_by")
DECISIONS = "from decisions where transaction_id in (select transaction_id from wanted)"


@dataclass(frozen=True)
class ReviewQueue:
    alerts: pl.DataFrame
    """These are the open alerts, in review order."""
    now: datetime


class Desk:
    """It takes the scorer's lock only for moments, so that a page holds up no request."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.team, self._reader = scorer, Team(), LogReader()
        self._watch = AttackWatch(self._reader)

    @property
    def verdicts(self) -> pl.DataFrame:
        return self.scorer.state.history.verdicts

    def now(self) -> datetime:
        with self.scorer.locked() as state:
            return state.history.now(self.scorer.log)

    def ledger(self) -> AbstractContextManager[Ledger]:
        return self._reader.ledger(self.scorer.snapshot)

    def attack_attempts(self) -> pl.DataFrame:
        return self._watch.attempts(self.scorer.snapshot)

    def entry_for(self, column: str, value: str | None) -> ListEntry | None:
        """The lists are as they were when the scorer's lock was last taken."""
        lists = self.scorer.state.policy.decider.lists
        return lists.deciding([{column: value}], [column], wall_clock()).get(0)

    def is_blocked(self, column: str, value: str | None) -> bool:
        return (entry := self.entry_for(column, value)) is not None and entry.kind == "block"

    def queue(self) -> ReviewQueue:
        with self.scorer.locked() as state:
            snapshot, history = state.snapshot, state.history
            now, logged = history.now(self.scorer.log), self.scorer.log.alerts()
        flagged = pl.concat([snapshot.decisions.rows.filter("needs_review"), logged])
        rows = history.rows_of(ID, flagged[ID].to_list())
        rows = rows.filter(pl.col("occurred_at") >= now - RECENT)
        if "card_id" in snapshot.by:
            of_cards = history.rows_of("card_id", rows["card_id"].drop_nulls().unique().to_list())
            rows = rows.vstack(of_cards.filter(pl.col("occurred_at") >= now - 2 * RECENT))
        rows = rows.unique(ID, keep="last").drop("labels")
        rows = self._labelled(_with_decisions(rows, flagged), rows, now)
        return ReviewQueue(open_alerts(rows, now), now)

    def detailed(self, ledger: Ledger, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds their decisions and labels to rows of the ledger."""
        return self.labelled(_with_decisions(rows, ledger.query(DECISIONS, wanted=rows[[ID]])))

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._labelled(rows, self._stored(rows), self.now())

    def finally_labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds the labels as they will be, also by a label column that counts only later."""
        return self._labelled(rows, self._stored(rows), datetime.max)

    def _stored(self, rows: pl.DataFrame) -> pl.DataFrame:
        history = self.scorer.state.history
        return history.with_ids(rows[ID].to_list(), [history.real]).unique(ID)

    def _labelled(self, rows: pl.DataFrame, stored: pl.DataFrame, now: datetime) -> pl.DataFrame:
        verdicts = self.verdicts
        beliefs = self.scorer.snapshot.labeller.labels(stored, verdicts, with_repeats=True)
        return with_labels(rows, beliefs, in_force(verdicts), now)


def _with_decisions(rows: pl.DataFrame, decisions: pl.DataFrame) -> pl.DataFrame:
    """Of two decisions on one transaction, the service's counts."""
    newest = decisions.sort("is_live", nulls_last=True).unique(ID, keep="last")
    shown = newest.select(*DECISION, is_alert="needs_review")
    return rows.join(shown, on=ID, how="left", maintain_order="left")
