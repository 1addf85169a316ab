"""Records and undoes verdicts, and never replaces a colleague's without a word."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.clearings import without_clearings
from fraud_assets.ingest.cards import masked_note
from fraud_assets.records.verdicts import in_force
from fraud_assets.review.desk import ID, Desk

MAX_NOTE_LENGTH = 2_000


class Refused(FraudError):
    """The analyst has asked for what cannot be done."""


class Conflict(Exception):
    """Earlier verdicts say the opposite, and nothing was recorded."""

    def __init__(self, theirs: pl.DataFrame) -> None:
        self.theirs = theirs


class Verdict(NamedTuple):
    ids: Sequence[str]
    is_fraud: bool
    analyst: str
    note: str


def judge(desk: Desk, verdict: Verdict, replaces_until: int = 0) -> str:
    """Records a verdict, and returns what to tell its analyst.

    The analyst has agreed to replace the verdicts up to the number `replaces_until`.
    """
    history, ids = desk.scorer.state.history, sorted(set(verdict.ids))
    if len(verdict.note) > MAX_NOTE_LENGTH:
        raise Refused(f"The note is over {MAX_NOTE_LENGTH:,} characters. Shorten it.")
    if not ids:
        raise Refused("Nothing is ticked, so nothing was recorded.")
    if set(without_clearings(history.with_ids(ids, [history.real]))[ID]) != set(ids):
        raise Refused("This home does not have one of these transactions. Nothing was recorded.")
    with desk.team.lock:
        theirs = in_force(desk.verdicts).filter(
            pl.col(ID).is_in(ids),
            # An analyst who judges one transaction has their own verdict before their eyes.
            pl.col("analyst").ne_missing(verdict.analyst) | (len(ids) > 1),
            pl.col("is_fraud") != verdict.is_fraud,
        )
        if (theirs["verdict"] > replaces_until).any():
            raise Conflict(theirs.sort("verdict", ID))
        note = masked_note(verdict.note) or None
        history.snapshot.records.verdicts.add(ids, verdict.is_fraud, verdict.analyst, note)
        _read_verdicts(desk)
    labels = desk.finally_labelled(pl.DataFrame({ID: ids}))
    if (outranked := labels.filter(pl.col("is_fraud") != verdict.is_fraud)).is_empty():
        return ""
    where = "" if len(ids) == 1 else f" for {outranked.height:,} of the {len(ids):,}"
    return (
        f"Your verdict is recorded, but does not count{where}: {outranked['settled_by'][0]} says "
        f"{word_for(not verdict.is_fraud)}, and outranks it."
    )


def check_still_suggested(desk: Desk, ids: Sequence[str]) -> None:
    """A colleague may have taken back the fraud on which a page's suggestion rests."""
    if not desk.queue().alerts.filter(pl.col(ID).is_in(ids))["is_suggested"].all():
        raise Refused("The fraud behind this suggestion has been taken back. Reload the page.")


def undo(desk: Desk, number: int, analyst: str) -> Verdict:
    """Returns the verdict that was undone."""
    with desk.team.lock:
        if (rows := desk.verdicts.filter(verdict=number)).is_empty():
            raise Refused("There is no such verdict.")
        is_fraud, author, note = rows["is_fraud", "analyst", "note"].row(0)
        if author != analyst:
            raise Refused(
                f"Only {author or 'the cardholder'} can undo this. To overrule it, give your own."
            )
        desk.scorer.snapshot.records.verdicts.undo(number, analyst)
        _read_verdicts(desk)
    return Verdict(rows[ID].to_list(), is_fraud, analyst, note or "")


def by_verdict(verdicts: pl.DataFrame, every: pl.DataFrame) -> pl.DataFrame:
    """Returns one row for each of some verdicts, the newest first. `every` has the later ones."""
    newest = in_force(every).select("verdict", ID, is_in_force=True)
    return (
        verdicts.join(newest, ["verdict", ID], "left", maintain_order="left")
        .group_by("verdict")
        .agg(
            pl.exclude("is_in_force").first(),
            transactions=pl.len(),
            is_in_force=pl.col("is_in_force").any(),
        )
        .sort("verdict", descending=True)
    )


def word_for(is_fraud: bool) -> str:
    return "fraud" if is_fraud else "genuine"


def _read_verdicts(desk: Desk) -> None:
    with desk.scorer.locked() as state:
        state.entities.read_verdicts()
