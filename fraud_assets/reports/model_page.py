"""Renders model.html, the page on the champion's results."""

from datetime import timedelta
from typing import Any

import polars as pl

from fraud_assets.evaluation.metrics import Ranking
from fraud_assets.modeling.thresholds import ALERT
from fraud_assets.reports.model_charts import curves
from fraud_assets.reports.render import render
from fraud_assets.reports.status import ModelStatus, Status

THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
MOST_ROWS = 15


def render_model_page(status: Status) -> str:
    if not (model := status.model):
        return render("model.html", status=status)
    return render(
        "model.html",
        status=status,
        charts=curves(model.scored),
        thresholds=_thresholds(model),
        segments=_segments(model.scored),
        importances=model.importances[:MOST_ROWS],
    )


def _measured(rows: pl.DataFrame) -> dict[str, Any]:
    counts = {"rows": rows.height, "frauds": rows["is_fraud"].sum()}
    return Ranking(rows).measure()._asdict() | counts


def _thresholds(model: ModelStatus) -> list[dict[str, Any]]:
    period = model.metrics["test_until"] - model.metrics["test_from"]
    days, table = max(period, timedelta(hours=1)) / timedelta(days=1), []
    for threshold in sorted({*THRESHOLDS, model.metrics["threshold"]}, reverse=True):
        rows = model.scored.with_columns(is_alert=pl.col("score") >= threshold)
        alerts = rows.filter("is_alert").select(ALERT.n_unique()).item()
        table.append(_measured(rows) | {"threshold": threshold, "alerts_per_day": alerts / days})
    return table


def _segments(scored: pl.DataFrame) -> list[tuple[str | None, dict[str, Any]]]:
    """Measures new and older cards apart, and then the categories with the most frauds."""
    segments = []
    if scored["card_id"].count():
        segments += [
            ("Cards first seen in those days", scored.filter("is_new_card")),
            ("Older cards", scored.filter(~pl.col("is_new_card"))),
        ]
    categories = scored.partition_by("category") if scored["category"].count() else []
    categories.sort(key=lambda rows: (-rows["is_fraud"].sum(), -rows.height))
    segments += [(rows["category"][0], rows) for rows in categories[:MOST_ROWS]]
    return [(name, _measured(rows)) for name, rows in segments]
