"""Reads the review queue, of both batch and live alerts, and records analysts' verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from fraud_assets.decisions.live.clearings import without_clearings
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.ingest.cards import masked_note
from fraud_assets.review.queue import RECENT, open_alerts, with_labels

ID = "transaction_id"
MAX_NOTE_LENGTH, MAX_NAME_LENGTH = 2_000, 100


@dataclass(frozen=True)
class ReviewQueue:
    rows: pl.DataFrame
    """These are the recent rows of the cards with an alert."""
    alerts: pl.DataFrame
    """These are the open alerts, in review order."""
    verdicts: pl.DataFrame
    now: datetime


def read_queue(scorer: Scorer) -> ReviewQueue:
    # Only the log needs the lock, so that a page holds up no request.
    with scorer.locked() as state:
        snapshot, history = state.snapshot, state.history
        now, logged = history.now(scorer.log), scorer.log.alerts()
    flagged = pl.concat([snapshot.decisions.rows.filter("needs_review"), logged])
    rows = history.rows_of(ID, flagged[ID].to_list())
    rows = rows.filter(pl.col("occurred_at") >= now - RECENT)
    if "card_id" in snapshot.by:
        cards = rows["card_id"].drop_nulls().unique().to_list()
        of_cards = history.rows_of("card_id", cards)
        rows = rows.vstack(of_cards.filter(pl.col("occurred_at") >= now - 2 * RECENT))
    rows, verdicts = rows.unique(ID, keep="last").drop("labels"), history.verdicts
    labels = snapshot.labeller.labels(rows, verdicts, with_repeats=True)
    decisions = flagged.unique(ID, keep="last").select(
        ID, "score", "reasons", "action", "rules", "decided_by", is_alert="needs_review"
    )
    rows = with_labels(rows.join(decisions, on=ID, how="left"), labels, verdicts, now)
    return ReviewQueue(rows.sort("occurred_at", ID), open_alerts(rows, now), verdicts, now)


def judge(
    scorer: Scorer, ids: Sequence[str], is_fraud: bool, analyst: str, note: str
) -> int | None:
    """Records a verdict and returns its number, or None if one of the transactions is unknown."""
    history = scorer.state.history
    if set(without_clearings(history.with_ids(ids, [history.real]))[ID]) != set(ids):
        return None
    number = history.snapshot.records.verdicts.add(
        sorted(set(ids)),
        is_fraud,
        masked_note(analyst)[:MAX_NAME_LENGTH],
        masked_note(note) or None,
    )
    _read_verdicts(scorer)
    return number


def undo(scorer: Scorer, verdict: int, analyst: str) -> list[str]:
    """Undoes a verdict, and returns the transactions that it was about."""
    scorer.snapshot.records.verdicts.undo(verdict, masked_note(analyst)[:MAX_NAME_LENGTH])
    return _read_verdicts(scorer).filter(verdict=verdict)[ID].to_list()


def _read_verdicts(scorer: Scorer) -> pl.DataFrame:
    with scorer.locked() as state:
        state.entities.read_verdicts()
        return state.history.verdicts
