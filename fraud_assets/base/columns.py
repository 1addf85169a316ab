"""Works on a column in Python if it is as short as a request's. A query would take far longer."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

FEW_VALUES = 256
Row = dict[str, Any]
Rows = pl.DataFrame | Sequence[Row]
"""A request's few rows come as Python's values, since a frame takes long to build."""
DType = pl.DataType | type[pl.DataType]


def values_of(rows: Rows, name: str) -> list[Any]:
    return rows[name].to_list() if isinstance(rows, pl.DataFrame) else [row[name] for row in rows]


def distinct(column: pl.Series) -> list[Any]:
    values = set(column.to_list()) if len(column) <= FEW_VALUES else column.unique().to_list()
    return [one for one in values if one is not None]


def looked_up(column: pl.Series, meanings: Mapping[Any, Any], dtype: DType) -> pl.Series:
    """Gives null for a value without a meaning."""
    if len(column) <= FEW_VALUES:
        return pl.Series(column.name, list(map(meanings.get, column.to_list())), dtype)
    return column.replace_strict(meanings, default=None, return_dtype=dtype)


def blanks(dtype: DType, count: int, name: str = "") -> pl.Series:
    return pl.Series(name, [None], dtype).new_from_index(0, count)
