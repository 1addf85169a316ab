"""Draws the charts of scored, labelled transactions."""

import numpy as np
import polars as pl
from markupsafe import Markup
from sklearn.metrics import precision_recall_curve, roc_curve

from fraud_assets.evaluation.metrics import Ranking
from fraud_assets.reports.charts import BLUE, GREY, RED, chart

RANKINGS = (("score", "Model", BLUE), ("amount", "Largest first", GREY))
WEIGHT = "control_weight"
SCORE_BANDS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8)


def curves(scored: pl.DataFrame) -> dict[str, Markup]:
    """Draws the model's curves, or none unless there are both frauds and genuine rows."""
    if scored["is_fraud"].n_unique() < 2:
        return {}
    return {
        "precision_recall": _precision_recall(scored),
        "roc": _roc(scored),
        "calibration": _calibration(scored),
    }


def _precision_recall(scored: pl.DataFrame) -> Markup:
    metrics = Ranking(scored).measure()
    point = metrics.recall, np.nan_to_num(metrics.precision)
    with chart("Recall", "Precision") as drawing:
        for column, label, colour in RANKINGS:
            precisions, recalls, _ = precision_recall_curve(
                scored["is_fraud"],
                scored[column],
                sample_weight=scored[WEIGHT],
                drop_intermediate=True,
            )
            drawing.axes.step(recalls, precisions, where="post", color=colour, label=label)
        drawing.axes.plot(*point, "o", color=RED, label="Threshold")
        drawing.axes.set(xlim=(0, 1.02), ylim=(0, 1.04))
    return drawing.svg


def _roc(scored: pl.DataFrame) -> Markup:
    with chart("False positive rate", "Recall") as drawing:
        for column, label, colour in RANKINGS:
            false_rates, recalls, _ = roc_curve(
                scored["is_fraud"], scored[column], sample_weight=scored[WEIGHT]
            )
            drawing.axes.plot(false_rates, recalls, color=colour, label=label)
        drawing.axes.set(xlim=(-0.01, 1), ylim=(0, 1.04))
    return drawing.svg


def _calibration(scored: pl.DataFrame) -> Markup:
    band = pl.Series("band", np.searchsorted(SCORE_BANDS, scored["score"]))
    means = (
        (pl.col(name) * pl.col(WEIGHT)).sum() / pl.sum(WEIGHT) for name in ("score", "is_fraud")
    )
    bands = scored.with_columns(band).group_by("band").agg(means).sort("band")
    with chart("Mean score", "Share that was fraud") as drawing:
        drawing.axes.plot((0, 1), (0, 1), color=GREY, linestyle="--", linewidth=1, label="Perfect")
        drawing.axes.plot(bands["score"], bands["is_fraud"], "o-", color=BLUE, label="Model")
    return drawing.svg
