"""Draws the charts that describe the transactions."""

from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup
from scipy.ndimage import gaussian_filter1d

from fraud_assets.reports.charts import BLUE, GREY, PALE, RED, chart, clipped

MAX_BINS = 400


def freedman_diaconis(values: np.ndarray) -> np.ndarray:
    """Returns bin edges over the middle 99%, since a long tail would squeeze the rest into one."""
    low, first, third, high = np.quantile(values, (0.005, 0.25, 0.75, 0.995))
    if low == high:
        return np.array([low - 0.5, high + 0.5])
    width = max(2 * (third - first) / len(values) ** (1 / 3), (high - low) / MAX_BINS)
    # Bins narrower than the steps between values would alternate between full and empty.
    width = max(width, np.diff(np.unique(values[:10_000])).min(initial=high - low))
    return np.asarray(low + width * np.arange(int((high - low) / width) + 2))


def distribution(column: pl.Series, x_label: str = "") -> Markup | None:
    """Draws a histogram, its density scaled to the same height, and the cumulative share."""
    if not len(values := column.drop_nulls().cast(pl.Float64).to_numpy()):
        return None
    edges = freedman_diaconis(values)
    counts, _ = np.histogram(values, edges)
    below = np.count_nonzero(values < edges[0])
    with chart(x_label) as drawing:
        drawing.axes.stairs(counts, edges, fill=True, color=PALE, label="Rows")
        density = gaussian_filter1d(counts.astype(float), max(len(counts) / 80, 0.7))
        drawing.axes.plot(
            (edges[1:] + edges[:-1]) / 2, density, color=BLUE, linewidth=1.2, label="Density"
        )
        shares = drawing.second_axis()
        cumulative = (below + np.append(0, counts.cumsum())) / len(values)
        shares.plot(edges, cumulative, color=RED, linewidth=1.2, label="Cumulative")
        shares.set_ylim(0, 1.02)
        drawing.axes.locator_params(axis="x", nbins=4)
    return drawing.svg


def volume_and_rate(groups: pl.DataFrame, rate_label: str = "Fraud rate") -> Markup:
    """Draws the volume and a rate by group. `groups` has the columns `group`, `rows` and `rate`."""
    is_daily, is_wordy = groups["group"].dtype == pl.Date, groups["group"].dtype == pl.String
    is_slanted = is_wordy and groups["group"].str.len_chars().sum() > 32
    places = groups["group"] if is_daily else np.arange(groups.height)
    with chart(margins=(0.18, 0.38 if is_slanted else 0.12)) as drawing:
        if is_daily:
            drawing.axes.fill_between(
                places, groups["rows"], step="mid", color=PALE, linewidth=0, label="Transactions"
            )
            drawing.axes.set_ylim(bottom=0)
            drawing.use_dates(groups["group"])
        else:
            drawing.axes.bar(places, groups["rows"], color=PALE, label="Transactions")
            step = 1 if is_wordy else 3
            slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_slanted else {}
            drawing.axes.set_xticks(
                places[::step], [*map(clipped, groups["group"][::step])], **slant
            )
        rates = drawing.second_axis()
        style = "-" if is_daily and groups.height > 14 else "o"
        rates.plot(
            places,
            groups["rate"].cast(float),
            style,
            color=RED,
            markersize=4,
            linewidth=1,
            label=rate_label,
            clip_on=False,
        )
        rates.set_ylim(bottom=0)
    return drawing.svg


def correlations(numbers: pl.DataFrame) -> Markup | None:
    """Draws the Pearson correlations of the columns that vary."""
    varying = pl.DataFrame(
        [column for column in numbers.cast(pl.Float64) if column.drop_nulls().n_unique() > 1]
    )
    if varying.width < 2:
        return None
    matrix = varying.fill_null(strategy="mean").corr().to_numpy()
    names = [*map(clipped, varying.columns)]
    side = max(5.2, 0.2 * len(names))
    with chart(size=(side, side * 0.9), margins=(1.4 / side, 1.4 / side), font_size=9) as drawing:
        image = drawing.axes.imshow(
            matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none"
        )
        drawing.axes.set_xticks(range(len(names)), names, rotation=60, ha="right")
        drawing.axes.set_yticks(range(len(names)), names)
        drawing.axes.grid(False)
        colour_bar = drawing.axes.figure.colorbar(image, ticks=(-1, 0, 1), fraction=0.04)
        colour_bar.outline.set_edgecolor(GREY)
    return drawing.svg
