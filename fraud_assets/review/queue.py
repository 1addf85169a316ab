"""Which alerts are open, and in what order they are worked."""

from datetime import datetime, timedelta

import polars as pl

RECENT = timedelta(days=30)
"""How long an alert stays in the queue, and how near a confirmed fraud must be to suggest one."""
CASE = pl.col("card_id").fill_null("without card " + pl.col("transaction_id")).alias("case")


def with_standing(
    rows: pl.DataFrame, labels: pl.DataFrame, verdicts: pl.DataFrame, now: datetime
) -> pl.DataFrame:
    """Adds `is_fraud`, and who says so as `settled_by`. Silence settles nothing."""
    is_issuers = pl.col("source").is_in(["report", "label column"]) & (pl.col("known_at") <= now)
    words = [
        verdicts.filter(pl.col("undone_at").is_null()).select(
            "transaction_id", "is_fraud", "note", settled_by="analyst"
        ),
        labels.filter(is_issuers).select("transaction_id", "is_fraud", settled_by="source"),
    ]
    # A label column's "genuine" is only the lack of a report, so a verdict outranks it.
    is_default = (pl.col("settled_by") == "label column") & ~pl.col("is_fraud")
    ranked = pl.concat(words, how="diagonal").sort(~is_default, maintain_order=True)
    last = ranked.unique("transaction_id", keep="last")
    return rows.join(last, on="transaction_id", how="left", maintain_order="left")


def open_alerts(rows: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """In review order: case by case, the riskiest first. `rows` are whole cards, with standing."""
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
        .with_columns(case_score=pl.max("score").over("case"))
        .sort(
            "case_score", "case", "score", "transaction_id", descending=[True, False, True, False]
        )
    )


def cases(alerts: pl.DataFrame) -> pl.DataFrame:
    """One row for each card: its riskiest open alert, and how many it has."""
    counted = alerts.with_columns(
        alerts=pl.len().over("case"), total=pl.col("amount").sum().over("case")
    )
    return counted.filter(pl.col("case").is_first_distinct())
