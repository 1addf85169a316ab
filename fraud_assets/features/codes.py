"""Turns columns into the floats that terms work on, and back."""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraud_assets.base.columns import DType, distinct, looked_up
from fraud_assets.features.terms import Input

Floats = NDArray[np.float64]


class Codes:
    """Gives each text a number, which is the same for as long as this object lives."""

    def __init__(self) -> None:
        self._codes: dict[str, float] = defaultdict(count(0.0).__next__)
        self._texts: dict[float, str] = {}

    def floats(self, rows: pl.DataFrame, wanted: Input) -> Floats:
        column = rows.get_column(wanted.column)
        if wanted.is_text:
            column = as_text(column)
            codes = {one: self._codes[one] for one in distinct(column)}
            self._texts.update(zip(codes.values(), codes, strict=True))
            return looked_up(column, codes, pl.Float64).to_numpy()
        if column.dtype == pl.Datetime:
            return (microseconds(column) // 1_000_000).astype(np.float64)
        return column.cast(pl.Float64).to_numpy()

    def column(self, name: str, values: Floats, dtype: DType) -> pl.Series:
        column = pl.Series(name, values.astype(np.float64, copy=False), nan_to_null=True)
        if dtype == pl.String:
            return looked_up(column, {one: self._texts[one] for one in distinct(column)}, dtype)
        return column.cast(dtype)

    def text_of(self, code: float) -> str | None:
        return self._texts.get(code)


def as_text(column: pl.Series) -> pl.Series:
    texts = column.cast(pl.String)
    has_signed_zero = column.dtype.is_float() and (texts == "-0.0").any()
    return texts.replace("-0.0", "0.0") if has_signed_zero else texts


def microseconds(times: pl.Series) -> NDArray[np.int64]:
    return times.cast(pl.Int64).to_numpy()


def seconds_of_time(moment: datetime) -> int:
    return int(moment.replace(tzinfo=UTC, microsecond=0).timestamp())
