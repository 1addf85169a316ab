"""Finds the transactions that reported outcomes belong to."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.base.schema import payment_id_of
from fraud_assets.decisions.live.clearings import without_clearings
from fraud_assets.decisions.live.history import History
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.ingest.reused_ids import traits_of

ID, STEPS = "transaction_id", ("", "-increment", "-reversal", "-refund")
Responses = Mapping[str, tuple[Any, ...]]
"""These give `response` and `is_declined` by a row's id."""


class Answered(NamedTuple):
    """These rows have a response that they did not have before."""

    payments: pl.DataFrame
    clearings: pl.DataFrame


def with_own_ids(told: pl.DataFrame, history: History, places: Sequence[int]) -> list[Row]:
    """An outcome follows its request at once, so an id means the newest row that came with it.

    A clearing is meant only if nothing else has that id. `places` are those in the request.
    """
    sent = told[ID].to_list()
    wanted = [one + step for one in sent for step in STEPS]
    found = history.namesakes(wanted, [history.real])
    recent = {payment_id_of(one.given_id) for one in found if one.occurred_at > datetime.min}
    if any(payment_id_of(one.given_id) not in recent for one in found):
        found = history.namesakes(wanted, [history.real], earliest=datetime.min)
    newest: dict[str, str] = {}
    for rows in (traits_of(history.clearings.came_with(sent)), found):
        for one in sorted(rows, key=lambda one: (one.occurred_at, not one.is_attempt)):
            names = (one.transaction_id, one.given_id, payment_id_of(one.given_id))
            newest |= dict.fromkeys(names, one.transaction_id)
    outcomes = []
    for place, row in zip(places, told.rows(named=True), strict=True):
        if (own := newest.get(row[ID])) is None:
            raise BadMessage("is not that of a transaction that was scored or loaded", ID, place)
        outcomes.append(row | {ID: own})
    return outcomes


def responses_in(outcomes: Sequence[Row]) -> Responses:
    return {one[ID]: (one["response"], one["is_declined"]) for one in outcomes if one["response"]}


def answers_in(outcomes: Sequence[Row], verdicts: pl.DataFrame) -> dict[str, bool]:
    """Returns, for each new answer of a cardholder, whether it denies the payment."""
    given = {one[ID]: one["is_denied"] for one in outcomes if one["is_denied"] is not None}
    if not given:
        return given
    earlier = verdicts.filter(
        pl.col(ID).is_in(given), pl.col("undone_at").is_null(), source="challenge"
    )
    known = dict(earlier[ID, "is_fraud"].rows())
    return {own: is_denied for own, is_denied in given.items() if known.get(own) != is_denied}


def answered(responses: Responses, history: History) -> Answered:
    payments = without_clearings(history.with_ids(list(responses), [history.real]))
    if payments["clearing_id"].count():
        payments = payments.filter(pl.col("clearing_id").is_null())
    is_all = payments.height == len(responses)
    clearings = history.clearings.none if is_all else history.clearings.came_with(responses)
    return Answered(_changed(payments, responses), _changed(clearings, responses))


def _changed(rows: pl.DataFrame, responses: Responses) -> pl.DataFrame:
    before = rows[ID, "response", "is_declined"].rows()
    is_changed = [responses.get(own, (*old,)) != (*old,) for own, *old in before]
    if not any(is_changed):
        return rows.clear()
    rows = rows.filter(pl.Series(is_changed)) if not all(is_changed) else rows
    words, declines = zip(*(responses[one] for one in rows[ID].to_list()), strict=True)
    return rows.with_columns(
        pl.Series("response", words, pl.String), pl.Series("is_declined", declines, pl.Boolean)
    )
