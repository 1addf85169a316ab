"""Selects or combines columns, which are already scaled and have no missing values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from fraud_assets.modeling.examples import Examples, Floats, Matrix
from fraud_assets.settings.recipe import Selection

MAX_CORRELATION, MAX_VIF, KEPT_VARIANCE = 0.95, 10, 0.95
L1_ROWS = 20_000
L1_LENIENCY = 50
"""The penalty is this many times weaker than the one that would leave no column."""
Labels = NDArray[np.bool_]


class Projection(BaseModel, frozen=True):
    kept: list[int]
    axes: list[list[float]] = []
    """If there are axes, the kept columns are projected onto these principal components."""

    def __call__(self, x: Matrix) -> Matrix:
        kept = x[:, self.kept]
        return np.ascontiguousarray(kept @ np.transpose(self.axes) if self.axes else kept, x.dtype)


def uncorrelated(x: Matrix, _: Labels) -> Projection:
    """Drops each column that correlates above 0.95 with an earlier one that is kept."""
    correlations = np.abs(_correlations(x))
    kept: list[int] = []
    for column in range(x.shape[1]):
        if not (correlations[column, kept] > MAX_CORRELATION).any():
            kept.append(column)
    return Projection(kept=kept)


def vif(x: Matrix, _: Labels) -> Projection:
    """Drops the column with the largest variance inflation factor, while that is above 10."""
    # The ridge gives an exact copy a huge factor instead of none.
    correlations = _correlations(x) + 1e-8 * np.eye(x.shape[1])
    kept = list(range(x.shape[1]))
    while (factors := np.linalg.inv(correlations[np.ix_(kept, kept)]).diagonal()).max() > MAX_VIF:
        kept.pop(factors.argmax())
    return Projection(kept=kept)


def pca(x: Matrix, _: Labels) -> Projection:
    """The principal components that hold 95% of the variance."""
    from sklearn.decomposition import PCA

    axes = PCA(KEPT_VARIANCE, svd_solver="covariance_eigh").fit(x.astype(float)).components_
    return Projection(kept=list(range(x.shape[1])), axes=axes.tolist())


def l1_logistic(x: Matrix, is_fraud: Labels) -> Projection:
    """The columns that a logistic regression with an L1 penalty uses."""
    from sklearn.linear_model import LogisticRegression

    return _used_by(LogisticRegression(l1_ratio=1, solver="liblinear"), "log", x, is_fraud)


def l1_svm(x: Matrix, is_fraud: Labels) -> Projection:
    """The columns that a linear SVM with an L1 penalty uses."""
    from sklearn.svm import LinearSVC

    return _used_by(LinearSVC(penalty="l1"), "squared_hinge", x, is_fraud)


SELECTIONS: dict[Selection, Callable[[Matrix, Labels], Projection]] = {
    "uncorrelated": uncorrelated,
    "vif": vif,
    "pca": pca,
    "l1_logistic": l1_logistic,
    "l1_svm": l1_svm,
}


def select(selection: Selection, x: Matrix, is_fraud: Labels) -> Projection:
    varied = np.flatnonzero(np.ptp(x, axis=0))
    chosen = SELECTIONS[selection](x[:, varied], is_fraud)
    return Projection(kept=varied[chosen.kept].tolist(), axes=chosen.axes)


def _correlations(x: Matrix) -> Floats:
    return np.atleast_2d(np.corrcoef(x, rowvar=False))


def _used_by(linear: Any, loss: str, x: Matrix, is_fraud: Labels) -> Projection:
    from sklearn.svm import l1_min_c

    x, is_fraud, _ = Examples(x, is_fraud, np.ones(len(x))).at_most(L1_ROWS)
    x = x - x.mean(axis=0)
    harshest = l1_min_c(x, is_fraud, loss=loss, fit_intercept=False)
    linear.set_params(C=harshest * L1_LENIENCY, tol=1e-3, intercept_scaling=10, random_state=0)
    sizes = np.abs(linear.fit(x, is_fraud).coef_[0])
    return Projection(kept=np.flatnonzero(sizes >= 0.01 * sizes.max()).tolist())
