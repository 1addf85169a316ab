"""Charts as inline SVG."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import matplotlib
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

BLUE, RED, GREY = "#2457a6", "#c2412d", "#8a93a3"
STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
}


@dataclass
class Chart:
    axes: Axes
    svg: Markup = field(default_factory=Markup)


@contextmanager
def chart(x_label: str, y_label: str) -> Iterator[Chart]:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5.2, 3.4), layout="constrained")
        drawing = Chart(figure.add_subplot(xlabel=x_label, ylabel=y_label))
        yield drawing
        if drawing.axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper center", ncols=3)
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawing.svg = Markup(re.sub(r"^.*?(?=<svg)", "", text.getvalue(), flags=re.DOTALL))


def precision_recall(scored: pl.DataFrame, precision: float | None, recall: float) -> Markup:
    with chart("Recall", "Precision") as drawing:
        for column, label, colour in (("score", "Model", BLUE), ("amount", "Largest first", GREY)):
            precisions, recalls, _ = precision_recall_curve(scored["is_fraud"], scored[column])
            drawing.axes.step(recalls, precisions, where="post", color=colour, label=label)
        drawing.axes.plot(recall, precision or 0, "o", color=RED, label="Threshold")
        drawing.axes.set(xlim=(0, 1.02), ylim=(0, 1.04))
    return drawing.svg


def roc(scored: pl.DataFrame) -> Markup:
    with chart("False positive rate", "Recall") as drawing:
        for column, label, colour in (("score", "Model", BLUE), ("amount", "Largest first", GREY)):
            false_rates, recalls, _ = roc_curve(scored["is_fraud"], scored[column])
            drawing.axes.plot(false_rates, recalls, color=colour, label=label)
        drawing.axes.set(xlim=(-0.01, 1), ylim=(0, 1.04))
    return drawing.svg


def by_day(days: pl.DataFrame, y_label: str, **lines: str) -> Markup:
    """`lines` gives the label of each column to draw."""
    with chart("", y_label) as drawing:
        for (column, label), colour in zip(lines.items(), (BLUE, RED, GREY), strict=False):
            marker = "o" if days.height < 20 else None
            drawing.axes.plot(days["day"], days[column], color=colour, label=label, marker=marker)
        locator = AutoDateLocator(minticks=2, maxticks=7)
        drawing.axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        drawing.axes.set_ylim(bottom=0)
    return drawing.svg
