"""reports/index.html."""

import polars as pl

from fraud_assets.reports import charts
from fraud_assets.reports.pages import render
from fraud_assets.reports.status import Status


def render_overview(status: Status) -> str:
    drawings = {}
    if status.days.height:
        days = status.days.with_columns(flagged=pl.when(pl.col("scored") > 0).then("flagged"))
        drawings["volume"] = charts.by_day(days, "A day", transactions="Transactions")
        drawings["frauds"] = charts.by_day(days, "A day", frauds="Known frauds", flagged="Flagged")
    if (model := status.model) and model.metrics["roc_auc"] is not None:
        point = model.metrics["precision"], model.metrics["recall"]
        drawings["precision_recall"] = charts.precision_recall(model.scored, *point)
        drawings["roc"] = charts.roc(model.scored)
    return render("index.html", status=status, charts=drawings)
