"""Draws the charts of the analysts' pages: a card's transactions, and an attack's attempts."""

from datetime import timedelta
from threading import Lock

import polars as pl
from markupsafe import Markup
from matplotlib.dates import AutoDateLocator, DateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from fraud_assets.reports.charts import BLUE, GREY, RED, chart

# All threads share Matplotlib's style, so only one may draw at a time.
DRAWING = Lock()


def card_chart(rows: pl.DataFrame, focus: str) -> Markup:
    is_fraud = pl.col("is_fraud").fill_null(False)
    is_flagged = pl.col("is_alert").fill_null(False)
    kinds = (
        (~is_fraud & ~is_flagged, "Not flagged", GREY),
        (~is_fraud & is_flagged, "Flagged", BLUE),
        (is_fraud, "Fraud", RED),
    )
    rows = rows.with_columns(pl.col("amount").cast(float))
    with DRAWING, chart("", "Amount", size=(5.2, 2.6), margins=(0.18, 0.13)) as drawing:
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


def attack_chart(attempts: pl.DataFrame) -> Markup:
    is_declined, times = pl.col("is_declined"), attempts["local_time"]
    kinds = (
        (~is_declined, "Approved", RED),
        (is_declined, "Declined", GREY),
        (is_declined.is_null(), "No response", BLUE),
    )
    found = [(attempts.filter(kind)["local_time"], label, colour) for kind, label, colour in kinds]
    series, labels, colours = zip(*(one for one in found if one[0].len()), strict=True)
    first, last = times[0], max(times[-1], times[0] + timedelta(minutes=1))
    with DRAWING, chart("", "Attempts", size=(5.2, 2.6), margins=(0.16, 0.13)) as drawing:
        axes, span = drawing.axes, (date2num(first), date2num(last))
        moments = [date2num(one.to_list()) for one in series]
        axes.hist(moments, 30, range=span, stacked=True, label=labels, color=colours)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        spelling = "%d %b" if last - first > timedelta(days=2) else "%H:%M"
        axes.xaxis.set(
            major_locator=AutoDateLocator(minticks=2, maxticks=5),
            major_formatter=DateFormatter(spelling + ":%S" * (last - first < timedelta(minutes=3))),
        )
    return drawing.svg
