"""Finds the transactions that reported responses belong to."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import polars as pl

from fraud_assets.decisions.live.history import History
from fraud_assets.ingest.messages import BadMessage

ID = "transaction_id"


def changed_responses(told: pl.DataFrame, history: History, places: Sequence[int]) -> pl.DataFrame:
    """Returns the transactions whose response this changes, each with its new one.

    A response follows its request within moments, so a reused id means its newest transaction.
    `places` are those of the responses in their request.
    """
    sent = told[ID].to_list()
    wanted = [*sent, *(f"{one}-clearing" for one in sent)]
    found = history.namesakes(wanted, [history.real])
    recent = {one.given_id for one in found if one.occurred_at > datetime.min}
    if any(one.given_id not in recent for one in found):
        found = history.namesakes(wanted, [history.real], earliest=datetime.min)
    namesakes = sorted(found, key=lambda one: (one.is_attempt, one.occurred_at))
    newest = {one.given_id.removesuffix("-clearing"): one.transaction_id for one in namesakes}
    newest |= {one.transaction_id: one.transaction_id for one in namesakes if one.is_reused}
    responses = {}
    for place, row in zip(places, told.rows(named=True), strict=True):
        if (own := newest.get(row[ID])) is None:
            raise BadMessage("is not that of a transaction that was scored or loaded", ID, place)
        responses[own] = row["response"], row["is_declined"]
    rows = history.with_ids(list(responses), [history.real])
    before = rows[ID, "response", "is_declined"].rows()
    is_changed = [responses[own] != tuple(old) for own, *old in before]
    return with_responses(rows.filter(pl.Series(is_changed, dtype=pl.Boolean)), responses)


def with_responses(rows: pl.DataFrame, responses: Mapping[str, tuple[str, bool]]) -> pl.DataFrame:
    own = [responses[one] for one in rows[ID].to_list()]
    return rows.with_columns(
        pl.Series("response", [response for response, _ in own], pl.String),
        pl.Series("is_declined", [is_declined for _, is_declined in own], pl.Boolean),
    )
