"""Defines what an estimator learns from, and the interface of a fitted one."""

from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Floats = NDArray[np.float64]


class Examples(NamedTuple):
    """Holds encoded training rows, oldest first."""

    x: Matrix
    is_fraud: NDArray[np.bool_]
    weight: Floats

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Examples":
        return Examples(self.x[rows], self.is_fraud[rows], self.weight[rows])

    def at_most(self, limit: int | None) -> "Examples":
        """Samples `limit` rows, up to a quarter of them frauds. Each class keeps its weight."""
        if limit is None or len(self.x) <= limit:
            return self
        random = np.random.default_rng(0)
        frauds = random.permutation(np.flatnonzero(self.is_fraud))[: limit // 4]
        genuine = random.permutation(np.flatnonzero(~self.is_fraud))[: limit - len(frauds)]
        weight = self.weight.copy()
        for kept, of_class in ((frauds, self.is_fraud), (genuine, ~self.is_fraud)):
            weight[kept] *= self.weight[of_class].sum() / self.weight[kept].sum()
        return self._replace(weight=weight).take(np.sort(np.concatenate([frauds, genuine])))


class Columns(NamedTuple):
    """Describes the matrix's columns to the estimators that treat them differently."""

    is_category: list[bool]
    weights: list[float] | None = None


class Predictor(Protocol):
    """A predictor is a fitted estimator. It is never pickled, so it outlives a library upgrade."""

    def log_odds(self, x: Matrix) -> Floats:
        """Returns log-odds, or any number that rises with risk, since calibration follows."""

    def to_bytes(self) -> bytes: ...

    @classmethod
    def from_bytes(cls, content: bytes) -> Self: ...
