"""Holds columns that grow a row at a time, without being copied each time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from fraud_assets.base.columns import FEW_VALUES
from fraud_assets.features.history import LABELS
from fraud_assets.features.lookback import Integers

Arrays = dict[str, NDArray[Any]]


class Columns:
    """Only the first `length` places of the arrays are in use."""

    def __init__(self, dtypes: Mapping[str, DTypeLike]) -> None:
        self.arrays: Arrays = {name: np.zeros(1, dtype) for name, dtype in dtypes.items()}
        self.length, self._room = 0, 1

    def extend(self, count: int) -> int:
        """Adds places at the end, and returns the first of them."""
        if self.length + count > self._room:
            self.make_room(self.length + count)
        self.length += count
        return self.length - count

    def make_room(self, length: int) -> None:
        """Places that are never written take no memory, so there can be twice as many."""
        self._room = 2 * length + 1
        for name, old in self.arrays.items():
            self.arrays[name] = np.zeros(self._room, old.dtype)
            self.arrays[name][: self.length] = old[: self.length]


class LabelLists:
    """Numbers the rows' lists of labels, so that an array can refer to them. 0 is no label."""

    def __init__(self) -> None:
        self._lists = pl.Series([[]], dtype=LABELS)

    def add(self, lists: pl.Series) -> Arrays:
        """Returns each list's number, and the second before which it says nothing."""
        count = len(lists)
        numbers, begins = np.zeros(count, np.int64), np.full(count, np.inf)
        if count > FEW_VALUES or any(lists.to_list()):
            arrow = lists.to_arrow()
            known = arrow.flatten().field("known_at").to_numpy().view(np.int64) // 1_000_000
            np.minimum.at(begins, arrow.value_parent_indices().to_numpy(), known.astype(float))
            has_any = begins < np.inf
            numbers[has_any] = np.arange(has_any.sum()) + len(self._lists)
            self._lists.append(lists.filter(has_any))
        return {"labels": numbers, "labelled_at": begins}

    def gather(self, numbers: Integers) -> pl.Series:
        self._lists = self._lists.rechunk()
        return self._lists.gather(numbers)
