"""Estimates shares and counts from few rows, of which a bootstrap would be too sure."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from fraud_assets.modeling.examples import Floats

Z = 1.96


class Estimate(NamedTuple):
    """The value is None where no row says anything. The interval is one of 95%."""

    value: float | None
    low: float
    high: float

    def times(self, factor: float) -> "Estimate":
        value = None if self.value is None else self.value * factor
        return Estimate(value, self.low * factor, self.high * factor)


def share_of(
    rows: pl.DataFrame,
    part: pl.Expr,
    weight: pl.Expr,
    together: str | None = None,
    among: float = math.inf,
) -> Estimate:
    """Returns the weighted mean of `part`, which lies from 0 to 1, with Wilson's interval.

    Rows that share a value of `together` count as one observation, and unequal weights as fewer
    (Kish). `among` is the number of other rows whose own share is wanted, which adds its noise.
    """
    rows = rows.select(part=part * weight, weight=weight, group=together or pl.int_range(pl.len()))
    weights = rows.group_by("group").agg(pl.sum("weight"))["weight"].to_numpy()
    if not weights.sum() > 0:
        return Estimate(None, 0, 1)
    share = min(float(rows["part"].sum() / weights.sum()), 1)
    low, high = wilson(share, weights @ weights / weights.sum() ** 2 + 1 / max(among, 1))
    return Estimate(share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1)))


def wilson(share: Floats | float, one_in: Floats | float) -> tuple[Floats, Floats]:
    """Returns the ends of the interval. `one_in` is 1 over the number of observations."""
    spread = Z**2 * np.asarray(one_in)
    half = np.sqrt(share * (1 - share) * spread + spread**2 / 4)
    return (share + spread / 2 - half) / (1 + spread), (share + spread / 2 + half) / (1 + spread)


def count_of(rows: pl.DataFrame, weight: pl.Expr, together: str) -> Estimate:
    """Returns the rows' total weight, with the score interval of a count that comes in groups."""
    sizes = rows.group_by(together).agg(size=weight.sum())["size"].to_numpy()
    count = float(sizes.sum())
    spread = Z**2 * (float(sizes @ sizes) / count if count else 1)
    half = math.sqrt(count * spread + spread**2 / 4)
    return Estimate(count, count + spread / 2 - half, count + spread / 2 + half)
