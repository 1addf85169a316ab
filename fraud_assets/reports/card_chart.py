"""Draws a card's recent transactions for the analyst who reviews one of them."""

from threading import Lock

import polars as pl
from markupsafe import Markup

from fraud_assets.reports.charts import BLUE, GREY, RED, chart

# All threads share Matplotlib's style, so only one may draw at a time.
DRAWING = Lock()


def card_chart(rows: pl.DataFrame, focus: str) -> Markup:
    is_fraud = pl.col("is_fraud").fill_null(False)
    is_flagged = pl.col("is_alert").fill_null(False)
    kinds = (
        (~is_fraud & ~is_flagged, "Not flagged", GREY),
        (~is_fraud & is_flagged, "Flagged", BLUE),
        (is_fraud, "Confirmed fraud", RED),
    )
    rows = rows.with_columns(pl.col("amount").cast(float))
    with DRAWING, chart("", "Amount", size=(6.4, 2.8), margins=(0.11, 0.12)) as drawing:
        for condition, label, colour in kinds:
            if (some := rows.filter(condition)).height:
                drawing.axes.vlines(
                    some["local_time"], 0, some["amount"], color=colour, linewidth=0.7
                )
                drawing.axes.scatter(some["local_time"], some["amount"], 14, colour, label=label)
        this = rows.filter(transaction_id=focus)
        drawing.axes.scatter(this["local_time"], this["amount"], 130, "none", edgecolors="black")
        drawing.axes.margins(y=0.1)
        drawing.use_dates(rows["local_time"].dt.date().unique())
    return drawing.svg
