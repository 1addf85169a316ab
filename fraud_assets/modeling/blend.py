"""Fits a recipe as a weighted sum of its members' log-odds. Most recipes have one member."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from fraud_assets.base.columns import Rows
from fraud_assets.base.errors import FraudError
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.member import Member, Value, fit_member
from fraud_assets.modeling.windows import IS_FRAUD
from fraud_assets.settings.recipe import EstimatorName, Recipe

FOLDS = 3
FLAGS = {"reversals": "is_reversal", "multi_swipes": "is_multi_swipe"}


@dataclass(frozen=True)
class Blend:
    members: Sequence[Member]
    weights: Sequence[float] = (1,)
    intercept: float = 0

    def log_odds(self, rows: Rows) -> Floats:
        odds = [member.log_odds(rows) for member in self.members]
        return self._weighted(odds) + self.intercept

    def contributions(self, rows: pl.DataFrame, typical: Mapping[str, Value]) -> Floats:
        return self._weighted([member.contributions(rows, typical) for member in self.members])

    def _weighted(self, values: Sequence[Floats]) -> Floats:
        return np.asarray(sum(w * one for w, one in zip(self.weights, values, strict=True)))


def without_dropped(sample: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    for kind in recipe.drop:
        if FLAGS[kind] not in sample.columns:
            raise FraudError(f"Dropping {kind} takes the feature {FLAGS[kind]}. Restore it.")
        sample = sample.filter(~pl.col(FLAGS[kind]))
    return sample


def fit_blend(sample: pl.DataFrame, features: Sequence[str], recipe: Recipe) -> Blend:
    sample = without_dropped(sample, recipe)
    if not recipe.is_ensemble:
        return Blend([fit_member(sample, features, recipe, cast(EstimatorName, recipe.estimator))])

    from sklearn.linear_model import LogisticRegression

    def members(rows: pl.DataFrame) -> list[Member]:
        return [fit_member(rows, features, recipe, name) for name in recipe.members]

    # Blending weighs the members on one held-out period, and stacking on every fold's.
    folds = list(time_ordered_folds(sample))[0 if recipe.estimator == "stacking" else -1 :]
    odds = [np.transpose([one.log_odds(later) for one in members(past)]) for past, later in folds]
    held_out = pl.concat(later for _, later in folds)
    meta_model = LogisticRegression(max_iter=1_000)
    meta_model.fit(np.vstack(odds), held_out["is_fraud"], held_out["weight"].sqrt())
    return Blend(members(sample), meta_model.coef_[0].tolist(), float(meta_model.intercept_[0]))


def time_ordered_folds(sample: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yields (earlier rows, next period) pairs. The periods hold equally many frauds."""
    period = IS_FRAUD.cum_sum() * (FOLDS + 1) // (IS_FRAUD.sum() + 1)
    for fold in range(1, FOLDS + 1):
        yield sample.filter(period < fold), sample.filter(period == fold)
