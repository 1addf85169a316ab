"""Gathers what an analyst needs to judge one transaction."""

from typing import NamedTuple

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.review.desk import COLUMNS, ID, Desk
from fraud_assets.review.queue import CASE
from fraud_assets.review.usual import Detail, details
from fraud_assets.review.verdicts import by_verdict

NEAREST = 300
ITSELF = "from ledger where transaction_id = $id"
OF_CARD = f"""
    from (
        from ledger where card_id = $card
        order by transaction_id != $id, abs(epoch(occurred_at - $time)) limit {NEAREST}
    )
    order by occurred_at, transaction_id
"""
SHOWN = [name.strip() for name in COLUMNS.split(",")]


class Case(NamedTuple):
    focus: Row
    history: pl.DataFrame
    """These are the card's transactions that are nearest in time, in order."""
    earlier: pl.DataFrame
    """These of them are approved payments before this one, and neither fraud nor flagged."""
    details: list[Detail]
    verdicts: pl.DataFrame


def read_case(desk: Desk, transaction_id: str) -> Case | None:
    with desk.ledger() as ledger:
        if (rows := ledger.query(ITSELF, id=transaction_id)).is_empty():
            return None
        payment = rows.row(0, named=True)
        if card := payment["card_id"]:
            rows = ledger.query(OF_CARD, card=card, id=transaction_id, time=payment["occurred_at"])
        history = desk.detailed(ledger, rows[SHOWN]).with_columns(CASE)
    is_usual = pl.all_horizontal(
        pl.col("occurred_at") < payment["occurred_at"],
        pl.col("amount") > 0,
        ~pl.col("type").is_in(["reversal", "refund"]).fill_null(False),
        ~pl.col("is_declined").fill_null(False),
        # The thief's earlier payments would make this one look usual.
        ~pl.coalesce("is_fraud", "is_alert", False),
    )
    earlier, snapshot = rows.filter(history.select(is_usual).to_series()), desk.scorer.snapshot
    extra = list(filter(snapshot.settings.transactions.is_extra, snapshot.columns))
    verdicts = desk.verdicts
    return Case(
        focus=history.filter(transaction_id=transaction_id).row(0, named=True),
        history=history,
        earlier=earlier,
        details=list(details(payment, earlier, extra)),
        verdicts=by_verdict(verdicts.filter(pl.col(ID).is_in(history[ID].implode())), verdicts),
    )
