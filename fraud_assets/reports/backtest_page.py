"""Renders backtest.html."""

import polars as pl
from markupsafe import Markup

from fraud_assets.evaluation.backtest import ALL_ROWS, MODEL
from fraud_assets.evaluation.metrics import RULE
from fraud_assets.reports.charts import BLUE, GREY, chart
from fraud_assets.reports.model_charts import curves
from fraud_assets.reports.render import render

FOLD = pl.col("fold")
TITLES = {
    "precision_recall": "Precision and recall, of all folds together",
    "roc": "ROC curve, of all folds together",
    "calibration": "Calibration: is a score of 0.5 a fraud half the time?",
}


def render_backtest_page(summary: pl.DataFrame, scored: pl.DataFrame, policy: pl.DataFrame) -> str:
    model, rule = (summary.filter(scorer=name) for name in (MODEL, RULE))
    both = model.hstack(rule.select(pl.col("value", "low", "high").name.prefix("rule_")))
    folds = both.filter(FOLD.is_not_null(), population=ALL_ROWS)
    precisions = folds.filter(metric="average_precision")
    return render(
        "backtest.html",
        tables=both.filter(FOLD.is_null()).partition_by("population"),
        folds=[
            one.rows_by_key("metric", named=True, unique=True) for one in folds.partition_by("fold")
        ],
        charts={
            "Average precision by fold, with 95% intervals": _by_fold(precisions),
            **{TITLES[name]: svg for name, svg in curves(scored).items()},
        },
        first_frauds=scored["is_first_fraud"].sum(),
        predicted=scored["score"].dot(scored["control_weight"]),
        frauds=scored.filter("is_fraud")["control_weight"].sum(),
        policy=policy.rows(named=True),
    )


def _by_fold(folds: pl.DataFrame) -> Markup:
    folds = folds.drop_nulls("value")
    with chart("Fold") as drawing:
        for prefix, label, colour in (("", "Model", BLUE), ("rule_", "Largest first", GREY)):
            value, low, high = (folds[prefix + name] for name in ("value", "low", "high"))
            drawing.axes.vlines(folds["fold"], low, high, color=colour)
            drawing.axes.plot(folds["fold"], value, "o", color=colour, label=label)
        drawing.axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        drawing.axes.set(ylim=(0, 1.04), xmargin=0.15)
    return drawing.svg
