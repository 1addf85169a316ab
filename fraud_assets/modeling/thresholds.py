"""Picks the score from which a transaction is flagged."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraud_assets.base.schema import CASE_OF
from fraud_assets.modeling.windows import TIME
from fraud_assets.settings import DEFAULT_BETA, ThresholdPolicy

ALERT = pl.struct(pl.sql_expr(CASE_OF), "day")
"""An alert is one case on one day."""
DECIDING_COLUMNS = ("amount", "is_fraud", "weight")
STEPS_PER_DOUBLING = 50
WEEK = timedelta(days=7)


def newest_week(rows: pl.DataFrame, as_of: datetime) -> pl.DataFrame:
    return rows.filter(as_of > TIME, TIME.filter(as_of > TIME).max() - WEEK < TIME)


def operating_points(rows: pl.DataFrame, week: pl.DataFrame) -> pl.DataFrame:
    """Returns what flagging from each of many thresholds gives, the strictest first.

    `rows` are held-out predictions. Alerts need no label, and are counted on the model's own
    scores of the newest `week`, since volume and scores both move over the months.
    """
    points = _labelled_points(rows)
    cases = week.group_by(ALERT).agg(pl.max("score"), pl.col("weight").mean()).sort("score")
    from_each = np.append(cases["weight"].cum_sum(reverse=True), 0)
    span = week.select(TIME.max() - TIME.min()).item() or WEEK
    alerts = from_each[np.searchsorted(cases["score"], points["threshold"])]
    return points.with_columns(alerts_per_day=alerts / (span / timedelta(days=1)))


def _labelled_points(rows: pl.DataFrame) -> pl.DataFrame:
    weight = pl.col("weight")
    frauds = pl.col("is_fraud") * weight
    points = rows.sort("score", descending=True, maintain_order=True).select(
        threshold="score",
        flagged=weight.cum_sum(),
        precision=frauds.cum_sum() / weight.cum_sum(),
        recall=frauds.cum_sum() / frauds.sum(),
        money_caught=(pl.col("amount").abs() * frauds).cum_sum(),
    )
    threshold = pl.col("threshold")
    step = (pl.col("flagged").log(2) * STEPS_PER_DOUBLING).floor()
    return (
        points.filter(threshold.is_last_distinct())
        # A threshold lies halfway to the next score, since new rows fall anywhere in the gap.
        .with_columns((threshold + threshold.shift(-1).fill_null(threshold)) / 2)
        # Between two frauds only the number of alerts changes, and a few steps show that.
        .filter(pl.col("recall").is_first_distinct() | step.is_last_distinct())
    )


def pick_threshold(points: pl.DataFrame, policy: ThresholdPolicy) -> float:
    """Returns the policy's threshold or, if its target cannot be met, the nearest one."""
    if policy.score is not None:
        return policy.score
    precision, recall = pl.col("precision"), pl.col("recall")
    if policy.min_recall:
        best = (recall >= policy.min_recall).arg_max()
    elif policy.min_precision:
        is_precise = precision >= policy.min_precision
        best = pl.when(is_precise).then(1 + recall).otherwise(precision).arg_max()
    elif policy.alerts_per_day:
        best = (pl.col("alerts_per_day") <= policy.alerts_per_day).sum().clip(1) - 1
    elif policy.review_cost:
        best = (pl.col("money_caught") - policy.review_cost * pl.col("flagged")).arg_max()
    else:
        weight = (policy.f_beta or DEFAULT_BETA) ** 2
        f_beta = (1 + weight) * precision * recall / (weight * precision + recall)
        best = f_beta.fill_nan(0).arg_max()
    return float(points["threshold"][points.select(best).item()])
