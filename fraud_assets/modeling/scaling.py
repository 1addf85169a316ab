"""Puts columns on one scale, without outliers or gaps, for the estimators that need that."""

import warnings
from typing import Self

import numpy as np
from pydantic import BaseModel

from fraud_assets.modeling.examples import Floats, Matrix
from fraud_assets.settings.recipe import Scaling

CLIPPED_SHARE = 0.001


class Scale(BaseModel, frozen=True):
    low: list[float]
    high: list[float]
    median: list[float]
    """The median stands in for a missing value."""
    origin: list[float]
    unit: list[float]
    gaps: list[int]
    """These columns get a flag for being missing, since "no fraud so far" is worth knowing."""

    @classmethod
    def fit(cls, x: Matrix, scaling: Scaling) -> Self:
        shares = (0, CLIPPED_SHARE, 0.5, 1 - CLIPPED_SHARE, 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "All-NaN")
            found = np.nanquantile(x.astype(float, order="F"), shares, axis=0)
        least, low, median, high, most = np.nan_to_num(found)
        # Clipping would erase a rare flag.
        low, high = np.where(low < high, (low, high), (least, most))
        is_missing = np.isnan(x)
        filled = np.where(is_missing, median, x).clip(low, high)
        origin, unit = (
            (filled.mean(axis=0), filled.std(axis=0))
            if scaling == "standard"
            else (low, high - low)
        )
        # Features of one history go missing together, and one flag serves them all.
        patterns = {
            is_missing[:, at].tobytes(): at for at in np.flatnonzero(is_missing.any(axis=0))
        }
        return cls(
            low=low,
            high=high,
            median=median,
            origin=origin,
            unit=np.where(low < high, unit, 1),
            gaps=sorted(patterns.values()),
        )

    def __call__(self, x: Matrix) -> Matrix:
        is_missing = np.isnan(x)
        filled = np.where(is_missing, self.median, x).clip(self.low, self.high)
        scaled = (filled - self.origin) / self.unit
        return np.hstack([scaled, is_missing[:, self.gaps]], dtype=np.float32)

    def undo(self, column: int, values: Floats) -> Floats:
        is_flag = column >= len(self.unit)
        return values if is_flag else values * self.unit[column] + self.origin[column]
