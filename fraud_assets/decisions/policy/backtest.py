"""Judges a whole policy on the backtest's rows, which no model that scored them had seen."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraud_assets.decisions.policy.actions import Decider
from fraud_assets.evaluation.bootstrap import card_copies, interval, with_card_index
from fraud_assets.modeling.windows import Window

ACTION, IS_FRAUD = pl.col("action"), pl.col("is_fraud")
IS_CHALLENGE, CHANCE = ACTION == "challenge", pl.col("control_chance")
# A draw counts by its chance. Its lots would repeat those that let the only known ones through.
DECLINED, LET_THROUGH = (1 - CHANCE).fill_null(ACTION == "decline"), CHANCE.fill_null(0)
MONEY = pl.col("amount").cast(pl.Float64).abs()


def decided(scored: pl.DataFrame, inputs: pl.DataFrame, decider: Decider) -> pl.DataFrame:
    """`inputs` are the same rows, with all that the policy reads."""
    rulings = decider.without_lists().table(inputs, datetime.max)
    return scored.hstack(rulings["action", "rules", "control_chance", "needs_review"])


def policy_figures(rows: pl.DataFrame, folds: Sequence[Window]) -> pl.DataFrame:
    days = (folds[-1].end - folds[0].start) / timedelta(days=1)
    is_new_case = pl.struct("card", "day", "needs_review").is_first_distinct()
    parts = {
        "fraud_amount": MONEY * IS_FRAUD,
        "losses_prevented": MONEY * IS_FRAUD * DECLINED,
        "fraud_amount_challenged": MONEY * (IS_FRAUD & IS_CHALLENGE),
        "control_group_cost": MONEY * IS_FRAUD * LET_THROUGH,
        "genuine_spend_declined": MONEY * ~IS_FRAUD * DECLINED,
        "genuine_spend_challenged": MONEY * (~IS_FRAUD & IS_CHALLENGE),
        "declines_per_day": DECLINED / days,
        "challenges_per_day": IS_CHALLENGE / days,
        "reviews_per_day": (pl.col("needs_review") & is_new_case) / days,
    }
    cards = (
        with_card_index(rows)
        .with_columns(**parts)
        .group_by("card")
        .agg((pl.col(name) * pl.col("control_weight")).sum() for name in parts)
    )
    totals = cards.sort("card").drop("card").to_numpy()
    draws = np.array([copies @ totals for copies in card_copies(len(totals))])
    figures = [(name, *interval(one)) for name, one in zip(parts, draws.T, strict=True)]
    return pl.DataFrame(figures, ["metric", "value", "low", "high"], orient="row")
