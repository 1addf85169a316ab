"""Gives the columns of a request's rows as arrays, each once for all the entities."""

from functools import cached_property

import numpy as np
import polars as pl

from fraud_assets.features.codes import Codes, Floats, microseconds
from fraud_assets.features.growing import Arrays, LabelLists
from fraud_assets.features.lookback import Integers
from fraud_assets.features.terms import Input


class Arrivals:
    """The rows have the inputs and the keys of the passes, `transaction_id` and `labels`."""

    def __init__(self, rows: pl.DataFrame, codes: Codes, labels: LabelLists) -> None:
        self.rows, self._codes, self._labels = rows, codes, labels
        self.ids = np.array(rows["transaction_id"].to_list(), object)
        self.times = microseconds(rows["occurred_at"])
        self.seconds: Integers = self.times // 1_000_000
        self._floats: dict[Input, Floats] = {}

    def floats(self, wanted: Input) -> Floats:
        if wanted not in self._floats:
            self._floats[wanted] = self._codes.floats(self.rows, wanted)
        return self._floats[wanted]

    @cached_property
    def labels(self) -> Arrays:
        return self._labels.add(self.rows["labels"])
