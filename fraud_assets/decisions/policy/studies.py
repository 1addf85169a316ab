"""Tries a condition on a home's history, and suggests new ones."""

from datetime import timedelta
from typing import NamedTuple

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.policy.actions import Decider
from fraud_assets.decisions.policy.stored import past_rows, start_of_last, with_columns
from fraud_assets.decisions.policy.suggestions import LEAST_PRECISION, suggested_conditions
from fraud_assets.decisions.policy.trial import (
    IS_FRAUD,
    IS_HIT,
    Trial,
    condition,
    judged_by_policy,
    trial_of,
    with_hits,
)
from fraud_assets.features.table import definitions
from fraud_assets.settings.mistakes import BadSetting
from fraud_assets.warehouse.tables import Warehouse

TIME, FOUND_ON_SHARE = pl.col("occurred_at"), 0.6
MOST_SEARCHED_ROWS = 1_000_000
NO_SCORES = (
    "No transaction of those days has a score yet. `fraud run` and `fraud backtest` give some."
)


class Tried(NamedTuple):
    alone: Trial
    added: Trial
    """This counts only the hits that the present policy approves, on the days that have scores."""


class Suggestion(NamedTuple):
    when: str
    earlier: Trial
    later: Trial
    """The search has not seen these days. Both count only what the policy and the others miss."""

    @property
    def holds(self) -> bool:
        return (self.later.precision.value or 0) >= LEAST_PRECISION


def try_condition(warehouse: Warehouse, decider: Decider, when: str, days: float) -> Tried:
    try:
        tried = condition(when, decider.columns)
    except BadSetting as mistake:
        raise FraudError(f"Fix the condition: {mistake.cause.removesuffix('.')}.") from None
    rows = past_rows(warehouse, start_of_last(warehouse, days))
    if {"score", "is_alert"}.intersection(tried.reads):
        rows = rows.drop_nulls("score")
    if rows.is_empty():
        raise FraudError(NO_SCORES)
    rows = with_hits(with_columns(warehouse, rows, [*decider.reads, *tried.reads]), tried)
    added = judged_by_policy(rows, decider).with_columns(IS_HIT & pl.col("is_missed"))
    return Tried(trial_of(rows), trial_of(added))


def suggest(warehouse: Warehouse, decider: Decider, days: float) -> list[Suggestion]:
    # A feature that grows with time would make a rule that soon means something else.
    names = ["score", *(one.name for one in definitions(warehouse) if not one.grows)]
    rows = past_rows(warehouse, start_of_last(warehouse, days)).filter(IS_FRAUD.is_not_null())
    rows = (rows.drop_nulls("score") if rows["score"].count() else rows).tail(MOST_SEARCHED_ROWS)
    first, last = rows.select(first=TIME.min(), last=TIME.max()).row(0)
    if first is None or last - first < timedelta(days=2):
        raise FraudError(
            "Too few days have both labels and scores. `fraud backtest` scores earlier days."
        )
    rows = judged_by_policy(with_columns(warehouse, rows, [*decider.reads, *names]), decider)
    is_earlier = first + (last - first) * FOUND_ON_SHARE > TIME
    found = []
    for when in suggested_conditions(rows.filter(is_earlier, "is_missed"), names):
        hits = with_hits(rows, condition(when, decider.columns))
        hits = hits.with_columns(IS_HIT & pl.col("is_missed"))
        found.append(
            Suggestion(when, *(trial_of(hits.filter(one)) for one in (is_earlier, ~is_earlier)))
        )
        rows = hits.with_columns(pl.col("is_missed") & ~IS_HIT)
    return found
