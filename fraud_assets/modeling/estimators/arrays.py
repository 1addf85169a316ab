"""Stores scikit-learn's estimators as plain arrays, since its pickles open in one version only."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fraud_assets.modeling.examples import Floats, Matrix

Integers = NDArray[np.intp]
LEAF = -1
SLICE_ROWS = 2_000
# The log-odds of a share of 0 or 1 would be infinite.
SMOOTHING = 1e-4


@dataclass(frozen=True)
class Arrays:
    def to_bytes(self) -> bytes:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        np.savez_compressed(content := io.BytesIO(), **arrays)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**np.load(io.BytesIO(content), allow_pickle=False))


@dataclass(frozen=True)
class Linear(Arrays):
    coefficients: Floats
    intercept: float

    @classmethod
    def of(cls, fitted: Any) -> Self:
        return cls(fitted.coef_[0].astype(float), float(fitted.intercept_[0]))

    def log_odds(self, x: Matrix) -> Floats:
        return x @ self.coefficients + self.intercept


@dataclass(frozen=True)
class Kernel(Arrays):
    """Holds a support vector machine with a radial kernel."""

    vectors: Floats
    coefficients: Floats
    intercept: float
    gamma: float

    def log_odds(self, x: Matrix) -> Floats:
        from sklearn.metrics.pairwise import rbf_kernel

        parts = [
            rbf_kernel(part, self.vectors, float(self.gamma)) @ self.coefficients
            for part in _slices(x)
        ]
        return np.asarray(np.concatenate(parts) + self.intercept)


@dataclass(frozen=True)
class Neighbours(Arrays):
    x: Matrix
    is_fraud: NDArray[np.bool_]
    k: int

    def log_odds(self, x: Matrix) -> Floats:
        from sklearn.neighbors import KNeighborsClassifier

        nearest = KNeighborsClassifier(int(self.k), weights="distance", algorithm="brute")
        return _logit(nearest.fit(self.x, self.is_fraud).predict_proba(x)[:, 1])


@dataclass(frozen=True)
class Forest(Arrays):
    """Holds the nodes of all trees end to end. A prediction is the sum of the leaves' values."""

    roots: Integers
    left: Integers
    right: Integers
    column: Integers
    threshold: Floats
    value: Floats
    is_share: bool

    @classmethod
    def averaging(cls, trees: Sequence[Any], columns: Sequence[Integers] | None = None) -> Self:
        """Averages the trees. `columns` are those that each was fitted on, if not all."""
        shares = [tree.tree_.value[:, 0, 1:].sum(axis=1) / len(trees) for tree in trees]
        return cls._of(trees, shares, columns, is_share=True)

    @classmethod
    def voting(cls, trees: Sequence[Any], weights: Floats) -> Self:
        votes = [
            np.where(tree.tree_.value[:, 0].argmax(axis=1), 2, -2) * weight / weights.sum()
            for tree, weight in zip(trees, weights, strict=False)
        ]
        return cls._of(trees, votes, None, is_share=False)

    @classmethod
    def _of(
        cls,
        trees: Sequence[Any],
        values: Sequence[Floats],
        columns: Sequence[Integers] | None,
        is_share: bool,
    ) -> Self:
        nodes = [tree.tree_ for tree in trees]
        sizes = [one.node_count for one in nodes]
        roots = np.cumsum([0, *sizes[:-1]])
        left, right = (
            np.concatenate([getattr(one, f"children_{side}") for one in nodes])
            for side in ("left", "right")
        )
        splits = [one.feature.clip(0) for one in nodes]
        if columns is not None:
            splits = [own[split] for own, split in zip(columns, splits, strict=True)]
        return cls(
            roots,
            np.where(left == LEAF, LEAF, left + roots.repeat(sizes)),
            right + roots.repeat(sizes),
            np.concatenate(splits),
            np.concatenate([one.threshold for one in nodes]),
            np.concatenate(values),
            is_share,
        )

    def log_odds(self, x: Matrix) -> Floats:
        total = np.concatenate([self._sum_of_leaves(part) for part in _slices(x)])
        return _logit(total) if self.is_share else total

    def _sum_of_leaves(self, x: Matrix) -> Floats:
        """Walks every row down every tree at once, a level at a time."""
        cells, nodes = x.ravel(), self.roots.repeat(len(x))
        row_start = np.tile(np.arange(len(x)) * x.shape[1], len(self.roots))
        walking = np.flatnonzero(self.left[nodes] != LEAF)
        while len(walking):
            at = nodes[walking]
            goes_left = cells[row_start[walking] + self.column[at]] <= self.threshold[at]
            nodes[walking] = at = np.where(goes_left, self.left[at], self.right[at])
            walking = walking[self.left[at] != LEAF]
        return np.asarray(self.value[nodes].reshape(len(self.roots), -1).cumsum(axis=0)[-1])


def _slices(x: Matrix) -> Iterator[Matrix]:
    return (x[start : start + SLICE_ROWS] for start in range(0, len(x), SLICE_ROWS))


def _logit(share: Floats) -> Floats:
    return np.log((share + SMOOTHING) / (1 - share + SMOOTHING))
