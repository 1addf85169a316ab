"""Gives a request's features as Python's values, exactly as a table's columns would hold them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.features.codes import Codes, Floats
from fraud_assets.features.feature import Feature


class FeatureRows:
    def __init__(self, features: Sequence[Feature], codes: Codes) -> None:
        self._names, self._codes = [one.name for one in features], codes
        self._short, self._whole, self._flags, self._texts = (
            np.flatnonzero([one.dtype in dtypes for one in features])
            for dtypes in ([pl.Float32], [pl.Int8, pl.Int32], [pl.Boolean], [pl.String])
        )

    def of(self, floats: Floats) -> list[Row]:
        """`floats` has one array for each feature."""
        values, is_missing = floats.astype(object), np.isnan(floats)
        with np.errstate(all="ignore"):
            values[self._short] = floats[self._short].astype(np.float32)
            values[self._whole] = floats[self._whole].astype(np.int64)
        values[self._flags] = floats[self._flags] == 1
        for at in self._texts:
            values[at] = list(map(self._codes.text_of, floats[at].tolist()))
        values[is_missing] = None
        return [dict(zip(self._names, row, strict=True)) for row in values.T.tolist()]
