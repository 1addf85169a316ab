"""Renders index.html, which says whether the data and the model are fine, and what needs doing."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from fraud_assets.monitoring.outcomes import IS_JUDGED
from fraud_assets.reports.charts import by_day
from fraud_assets.reports.data_charts import distribution
from fraud_assets.reports.render import render
from fraud_assets.reports.status import Status
from fraud_assets.settings import Settings

DAYS_SHOWN = 120


def render_overview(
    status: Status, settings: Settings, ran_at: datetime, changes: Sequence[str]
) -> str:
    caught, missed, flagged = (
        pl.when(IS_JUDGED).then(name).rolling_sum(7, min_samples=1)
        for name in ("caught", "missed", "flagged")
    )
    is_judged = IS_JUDGED & (pl.col("scored") > 0)
    days = status.days.tail(DAYS_SHOWN).with_columns(
        alerts=pl.when(pl.col("scored") > 0).then("alerts"),
        precision=pl.when(is_judged).then(caught / flagged).fill_nan(None),
        recall=pl.when(is_judged).then(caught / (caught + missed)).fill_nan(None),
    )
    drift = {"score_drift": "Score", "feature_drift": "Most drifted feature"}
    charts = {
        "Volume": by_day(days, {"transactions": "Transactions"}),
        "Alerts and frauds": by_day(days, {"frauds": "Known frauds", "alerts": "Alerts"}),
        "How alerts turned out, over 7 days": by_day(
            days, {"precision": "Precision", "recall": "Recall"}, are_shares=True
        ),
        "Drift from the training period": by_day(days, drift, limit=settings.drift_threshold),
        "Empty values": by_day(days, {"null_share": "Share of all values"}, are_shares=True),
        "How long fraud reports take": distribution(status.report_delays, "Days"),
    }
    return render("index.html", status=status, charts=charts, ran_at=ran_at, changes=changes)
