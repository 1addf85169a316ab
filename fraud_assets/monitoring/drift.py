"""Measures how far each feature, and the score, has moved from the champion's training period."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraud_assets.modeling.windows import Window

SCORE = "(score)"
COLUMNS = pl.Schema({"day": pl.Date(), "feature": pl.String(), "psi": pl.Float64()})
WEEK = 7
"""Days are compared a week at a time, since a Sunday is not like a Monday."""
REFERENCE = timedelta(days=28)
LONGEST_WINDOW = timedelta(days=30)
MIN_ROWS = 200
MAX_CATEGORIES = 20
# This stands in for a share of zero, whose logarithm is infinite.
SMALLEST_SHARE = 0.002


def reference_period(
    first_at: datetime, train_from: datetime, train_until: datetime, label_delay: timedelta
) -> tuple[Window, bool]:
    """Returns the training period's last weeks, and whether history features had warmed up.

    At the start of the data their windows are still filling up, which is no drift.
    """
    start = max(train_from, train_until - REFERENCE)
    warm_from = max(start, first_at + LONGEST_WINDOW + label_delay)
    is_warmed_up = train_until - warm_from >= timedelta(days=WEEK - 1)
    return Window(warm_from if is_warmed_up else start, train_until), is_warmed_up


def daily_drift(
    reference: pl.DataFrame, recent: pl.DataFrame, names: Sequence[str]
) -> pl.DataFrame:
    """Returns the population stability index of the week that ends on each day."""
    if min(reference.height, recent.height) < MIN_ROWS or reference["day"].n_unique() < WEEK:
        return pl.DataFrame(schema=COLUMNS)
    days = recent.select(pl.date_range(pl.min("day"), pl.max("day"))).to_series()
    place = days.search_sorted(recent["day"], "left").cast(pl.Int64).to_numpy()
    results = [pl.DataFrame(schema=COLUMNS)]
    for name in names:
        before, after, bins = _binned(reference[name], recent[name])
        counts = np.bincount((place + 1) * bins + after, minlength=(len(days) + 1) * bins)
        totals = counts.reshape(-1, bins).cumsum(axis=0)
        weeks = totals[WEEK:] - totals[:-WEEK]
        rows = weeks.sum(axis=1)
        usual = np.bincount(before, minlength=bins)
        expected = (usual / len(before)).clip(SMALLEST_SHARE)
        found = (weeks / rows.clip(1)[:, None]).clip(SMALLEST_SHARE)
        index = ((found - expected) * np.log(found / expected)).sum(axis=1)
        # Two samples of one population differ by this much on average.
        by_chance = (np.count_nonzero(usual) - 1) * (1 / rows.clip(1) + 1 / len(before))
        week = {
            "day": days[WEEK - 1 :],
            "feature": [name] * len(rows),
            "psi": (index - by_chance).clip(0),
        }
        results.append(pl.DataFrame(week, COLUMNS).filter(rows >= MIN_ROWS))
    return pl.concat(results)


def _binned(reference: pl.Series, recent: pl.Series) -> tuple[np.ndarray, np.ndarray, int]:
    """Bins both by the reference's deciles or commonest values. Bin 0 is for missing values."""
    both = pl.concat([reference, recent]).alias("value")
    if both.dtype == pl.String:
        counts = reference.drop_nulls().alias("value").value_counts()
        common = counts.sort("count", "value", descending=True)["value"].head(MAX_CATEGORIES)
        codes = both.replace_strict(
            common, range(2, len(common) + 2), default=1, return_dtype=pl.Int64
        ).to_numpy()
    else:
        values = both.cast(pl.Float64).to_numpy()
        known = reference.cast(pl.Float64).drop_nulls().to_numpy()
        edges = np.quantile(known, np.arange(1, 10) / 10, method="lower") if len(known) else []
        # Each edge is a bin of its own too, or a flag that is nearly always set would have one bin.
        codes = np.ones(len(values), np.int8)
        for edge in np.unique(edges):
            codes += values > edge
            codes += values >= edge
    codes = np.where(both.is_null().to_numpy(), 0, codes)
    return codes[: len(reference)], codes[len(reference) :], int(codes.max()) + 1
