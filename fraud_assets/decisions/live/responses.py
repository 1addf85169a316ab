"""Finds the transactions that reported responses belong to."""

from datetime import datetime

import polars as pl

from fraud_assets.decisions.live.history import History
from fraud_assets.ingest.messages import BadMessage

ID = "transaction_id"


def changed_responses(told: pl.DataFrame, history: History) -> pl.DataFrame:
    """Returns the transactions whose response this changes, each with its new one.

    A response follows its request within moments, so a reused id means its newest transaction.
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
    ids = told[ID].replace_strict(newest, default=None, return_dtype=pl.String)
    for index in ids.is_null().arg_true():
        raise BadMessage("is not that of a transaction that was scored or loaded", ID, index)
    last = told.with_columns(ids).unique(ID, keep="last", maintain_order=True)
    rows = history.with_ids(last[ID].to_list(), [history.real])
    changed = last.join(rows, on=last.columns, how="anti", maintain_order="left")
    return changed.join(rows.drop("response", "is_declined"), on=ID, maintain_order="left")
