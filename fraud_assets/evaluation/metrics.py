"""Computes the metrics of scored, labelled transactions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fraud_assets.modeling.examples import Floats

RULE = "largest amounts first"
CONTEXT = (
    "transaction_id",
    "occurred_at",
    "card_id",
    "day",
    "amount",
    "is_fraud",
    "control_weight",
)
"""A tested row keeps these columns beside its score."""
FALSE_POSITIVE_RATE = 0.01


class Metrics(NamedTuple):
    """A metric is NaN where it is undefined, as recall is without frauds."""

    roc_auc: float
    average_precision: float
    precision: float
    recall: float
    f1: float
    f2: float
    macro_f1: float
    recall_at_1pct_fpr: float
    money_caught_share: float
    accuracy: float
    all_genuine_accuracy: float
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float


class Ranking:
    """Sorts the rows once, so that a bootstrap can measure them again under other weights.

    Rows fall into steps: one for each score that a fraud has, and one for each gap between those.
    A row of the control group counts for all the declines that it stands for.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        is_fraud, is_alert = rows["is_fraud"].to_numpy(), rows["is_alert"].to_numpy()
        falling = -rows["score"].to_numpy()
        edges = np.unique(falling[is_fraud])
        step = np.searchsorted(edges, falling, "left") + np.searchsorted(edges, falling, "right")
        self.steps = 2 * len(edges) + 1
        self.cell = 4 * step + 2 * is_alert + is_fraud
        self.frauds = np.flatnonzero(is_fraud)
        self.fraud_money = rows["amount"].abs().to_numpy()[self.frauds]
        self.is_caught = is_alert[self.frauds]
        self.weights = rows["control_weight"].to_numpy()

    def measure(self, copies: Floats | float = 1) -> Metrics:
        weights = self.weights * copies
        counts = np.bincount(self.cell, weights, 4 * self.steps).reshape(-1, 2, 2).astype(float)
        (tn, fn), (fp, tp) = counts.sum(axis=0)
        genuine, frauds = counts.sum(axis=1).T
        caught, false_alarms = frauds.cumsum(), genuine.cumsum()
        money = self.fraud_money * weights[self.frauds]
        within_budget = caught[false_alarms <= FALSE_POSITIVE_RATE * (fp + tn)]
        with np.errstate(divide="ignore", invalid="ignore"):
            f1 = 2 * tp / (2 * tp + fp + fn)
            return Metrics(
                roc_auc=genuine @ (caught - frauds / 2) / ((tp + fn) * (fp + tn)),
                average_precision=np.nansum(frauds * caught / (caught + false_alarms)) / (tp + fn),
                precision=tp / (tp + fp),
                recall=tp / (tp + fn),
                f1=f1,
                f2=5 * tp / (5 * tp + fp + 4 * fn),
                macro_f1=(f1 + 2 * tn / (2 * tn + fp + fn)) / 2,
                recall_at_1pct_fpr=within_budget.max(initial=0) / (tp + fn),
                money_caught_share=money[self.is_caught].sum() / money.sum(),
                accuracy=(tp + tn) / counts.sum(),
                all_genuine_accuracy=(fp + tn) / counts.sum(),
                true_positives=round(tp),
                false_positives=round(fp),
                false_negatives=round(fn),
                true_negatives=round(tn),
            )


def largest_amounts_first(scored: pl.DataFrame) -> pl.DataFrame:
    """Scores by the baseline rule, which flags as many of the largest amounts as the model did."""
    rank = pl.col("amount").rank("ordinal", descending=True)
    return scored.with_columns(score="amount", is_alert=rank <= pl.col("is_alert").sum())
