"""Adds the policy's actions to a request's decisions."""

from collections.abc import Sequence

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.base.zones import to_local
from fraud_assets.decisions.policy.actions import Decider, rule_reasons


def add_actions(
    decider: Decider,
    new: pl.DataFrame,
    features: Sequence[Row],
    decisions: Sequence[Row],
    zone: str,
) -> None:
    """The mapped rows, their features and their decisions are in one order."""
    if not decisions:
        return

    rows = [
        {"score": decision["score"], "is_alert": decision["is_alert"], **own}
        for decision, own in zip(decisions, features, strict=True)
    ]
    for name in set(decider.reads) - rows[0].keys():
        column = to_local(new["occurred_at"], zone) if name == "local_time" else new[name]
        for row, value in zip(rows, column.to_list(), strict=True):
            row[name] = value
    now = decisions[0]["decided_at"]
    for one, ruling in zip(decisions, decider.rulings(rows, now), strict=True):
        one.update(zip(ruling._fields, ruling, strict=True), policy_version=decider.version)
        if ruling.needs_review and not one["is_alert"]:
            one["reasons"] = rule_reasons(decider.policy, ruling.rules)
