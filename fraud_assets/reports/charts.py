"""Draws charts as inline SVG. It holds the frame that all share, and the daily line chart."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import matplotlib
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, DayLocator
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, PercentFormatter

BLUE, RED, GREY, PALE = "#2457a6", "#c2412d", "#8a93a3", "#b9cbe8"
STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1,
}
FONT_SIZE = 12
"""A phone shrinks a chart to 340 pixels, and this text to 11."""


@dataclass
class Chart:
    axes: Axes
    svg: Markup = field(default_factory=Markup)

    def second_axis(self) -> Axes:
        """Adds an axis on the right, for a percentage."""
        axes = self.axes.twinx()
        axes.grid(False)
        axes.yaxis.set(
            major_formatter=PercentFormatter(1), major_locator=MaxNLocator(5, steps=(1, 2, 5, 10))
        )
        axes.tick_params(axis="y", colors=RED, length=0)
        return axes

    def use_dates(self, days: pl.Series) -> None:
        if len(days) == 1:
            self.axes.set_xlim(days[0] - timedelta(days=1), days[0] + timedelta(days=1))
        first, last = self.axes.get_xlim()
        locator: Locator = AutoDateLocator(minticks=2, maxticks=5)
        if last - first <= 6:
            locator = DayLocator(interval=1 + (last - first > 4))
        spelling = DateFormatter("%d %b" if last - first < 300 else "%b %Y")
        self.axes.xaxis.set(major_locator=locator, major_formatter=spelling)


@contextmanager
def chart(
    x_label: str = "",
    y_label: str = "",
    size: tuple[float, float] = (5.2, 3.0),
    margins: tuple[float, float] = (0.16, 0.19),
    font_size: float = FONT_SIZE,
) -> Iterator[Chart]:
    """Yields a chart to draw on. Its left and bottom `margins` are fixed, which halves the time."""
    style = STYLE | {"font.size": font_size}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, (left, bottom) = Figure(figsize=size), margins
        axes = figure.add_axes(
            (left, bottom, 0.87 - left, 0.87 - bottom), xlabel=x_label, ylabel=y_label
        )
        axes.yaxis.set(
            major_locator=MaxNLocator(5, steps=(1, 2, 5, 10)),
            major_formatter=FuncFormatter(lambda y, _: f"{y:,.10g}"),
        )
        yield (drawing := Chart(axes))
        if any(one.get_legend_handles_labels()[0] for one in figure.axes):
            figure.legend(loc="upper center", ncols=3, borderaxespad=0)
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawing.svg = Markup(text.getvalue()[text.getvalue().index("<svg") :])


def by_day(
    days: pl.DataFrame,
    lines: Mapping[str, str],
    *,
    are_shares: bool = False,
    limit: float | None = None,
) -> Markup | None:
    """Draws a daily line for each column and label in `lines`, or nothing without values."""
    shown = days.filter(pl.any_horizontal(pl.col(list(lines)).is_not_null()))
    if shown.is_empty():
        return None
    with chart(margins=(0.16, 0.12)) as drawing:
        for (column, label), colour in zip(lines.items(), (BLUE, RED, GREY), strict=False):
            marker = "o" if shown.height < 30 else None
            drawing.axes.plot(
                shown["day"],
                shown[column].cast(float),
                color=colour,
                label=label,
                marker=marker,
                markersize=3,
                linewidth=1.3,
            )
        if limit:
            drawing.axes.axhline(limit, color=GREY, linestyle="--", linewidth=1, label="Alarm")
        if are_shares:
            drawing.axes.yaxis.set_major_formatter(PercentFormatter(1))
        drawing.use_dates(shown["day"])
        drawing.axes.set_ylim(0, 1.08 * drawing.axes.get_ylim()[1])
    return drawing.svg


def clipped(label: object, length: int = 18) -> str:
    text = "(empty)" if label is None else "".join(filter(str.isprintable, str(label)))
    return text if len(text) <= length else f"{text[: length - 1]}…"
