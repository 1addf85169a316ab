"""Measures what a condition would have hit among past transactions."""

from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from fraud_assets.base.schema import CASE_OF
from fraud_assets.decisions.policy.actions import Decider
from fraud_assets.decisions.policy.rules import Rules
from fraud_assets.evaluation.shares import Estimate, count_of, share_of
from fraud_assets.settings.policy import Rule

IS_HIT, IS_FRAUD, WEIGHT = pl.col("is_hit"), pl.col("is_fraud"), pl.col("control_weight")
MONEY = pl.col("amount").cast(pl.Float64).abs().fill_null(0) * WEIGHT
TRIED = "tried"


class Trial(NamedTuple):
    """The estimates rest on the labelled rows, of which a card's count as one observation."""

    first_at: datetime
    last_at: datetime
    hits: int
    declined_anyway: int
    stopped: int
    """The service itself has stopped these."""
    labelled_hits: int
    precision: Estimate
    frauds: Estimate
    all_frauds: float
    money: Estimate
    all_money: float
    genuine: Estimate
    genuine_money: float
    cardholders: int
    """This counts the cards with a genuine payment among the hits."""

    @property
    def hits_a_day(self) -> float:
        return self.hits / max((self.last_at - self.first_at) / timedelta(days=1), 1)


def trial_of(rows: pl.DataFrame) -> Trial:
    """`rows` are `past_rows` with `amount` and `is_hit`, and at least one."""
    rows = rows.with_columns(case=pl.sql_expr(CASE_OF))
    labelled, hits = rows.filter(IS_FRAUD.is_not_null()), rows.filter(IS_HIT)
    frauds, judged = labelled.filter(IS_FRAUD), labelled.filter(IS_HIT)
    genuine = judged.filter(~IS_FRAUD)
    all_frauds, all_money = frauds.select(WEIGHT.sum(), money=MONEY.sum()).row(0)
    first_at, last_at = rows.select(first=pl.min("occurred_at"), last=pl.max("occurred_at")).row(0)
    return Trial(
        first_at=first_at,
        last_at=last_at,
        hits=hits.height,
        declined_anyway=int(hits["is_declined"].sum()),
        stopped=int(hits["is_stopped"].sum()),
        labelled_hits=judged.height,
        precision=share_of(judged, IS_FRAUD, WEIGHT, "case"),
        frauds=share_of(frauds, IS_HIT, WEIGHT, "case").times(all_frauds),
        all_frauds=all_frauds,
        money=share_of(frauds, IS_HIT, MONEY, "case").times(all_money),
        all_money=all_money,
        genuine=count_of(genuine, WEIGHT, "case"),
        genuine_money=genuine.select(MONEY.sum()).item(),
        cardholders=genuine["case"].n_unique(),
    )


def condition(when: str, columns: pl.Schema) -> Rules:
    return Rules({TRIED: Rule(when=when, action="review")}, columns)


def with_hits(rows: pl.DataFrame, tried: Rules) -> pl.DataFrame:
    return rows.with_columns(is_hit=pl.Series(list(map(bool, tried.fired(rows))), dtype=pl.Boolean))


def judged_by_policy(rows: pl.DataFrame, decider: Decider) -> pl.DataFrame:
    """Returns the rows on which the policy can be replayed, with `is_missed` if it approves them.

    The lists are left out, since they were written with knowledge of these very frauds.
    """
    rows = rows.drop_nulls("score") if rows["score"].count() else rows
    rulings = decider.without_lists().table(rows, datetime.max)
    is_missed = (pl.col("action") == "approve") & pl.col("control_chance").is_null()
    return rows.hstack(rulings.select(is_missed=is_missed))
