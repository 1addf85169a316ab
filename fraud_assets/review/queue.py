"""Decides which alerts are open, and in what order they are reviewed."""

from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base.schema import CASE_OF

RECENT = timedelta(days=30)
"""An alert stays in the queue this long, and a confirmed fraud this near suggests a verdict."""
CASE = pl.sql_expr(CASE_OF).alias("case")
SOURCES = {"challenge": "the cardholder", "report": "a report", "label column": "the export"}


def with_labels(
    rows: pl.DataFrame, beliefs: pl.DataFrame, verdicts: pl.DataFrame, now: datetime
) -> pl.DataFrame:
    """Adds `is_fraud`, `label_source` and `settled_by`. A missing report closes no alert.

    `beliefs` come from labels.sql, which has decided whose word counts. `verdicts` are in force.
    """
    newest = verdicts["transaction_id", "judged_at", "note", "analyst"]
    beliefs = beliefs.join(newest, "transaction_id", "left")
    # Verdicts are dated by the wall clock, which may be later than the newest transaction.
    is_known = pl.col("known_at") <= pl.max_horizontal("judged_at", now)
    source = pl.col("source")
    last = beliefs.filter(source != "silence", is_known | (source == "verdict")).sort("known_at")
    settled = last.unique("transaction_id", keep="last").select(
        "transaction_id",
        "is_fraud",
        pl.when(source == "verdict").then("note"),
        label_source=source,
        settled_by=pl.when(source == "verdict").then("analyst").otherwise(source.replace(SOURCES)),
    )
    return rows.join(settled, on="transaction_id", how="left", maintain_order="left")


def open_alerts(rows: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Lists the open alerts by case, the riskiest first. `rows` are whole cards, with labels."""
    time = pl.col("occurred_at")
    frauds = rows.filter("is_fraud").select("card_id", fraud_at=time).drop_nulls().sort("fraud_at")
    alerts = rows.filter("is_alert", pl.col("is_fraud").is_null(), time >= now - RECENT).sort(time)
    alerts = alerts.join_asof(
        frauds,
        left_on="occurred_at",
        right_on="fraud_at",
        by="card_id",
        strategy="nearest",
        tolerance=RECENT,
        check_sortedness=False,
    )
    return (
        alerts.with_columns(CASE, is_suggested=pl.col("fraud_at").is_not_null())
        .with_columns(
            case_score=pl.max("score").over("case"), total=pl.col("amount").sum().over("case")
        )
        .sort(
            "case_score",
            "total",
            "case",
            "score",
            "transaction_id",
            descending=[True, True, False, True, False],
            nulls_last=True,
        )
    )


def cases(alerts: pl.DataFrame) -> pl.DataFrame:
    """Returns one row for each card: its riskiest open alert, and how many it has."""
    counted = alerts.with_columns(alerts=pl.len().over("case"))
    return counted.filter(pl.col("case").is_first_distinct())
