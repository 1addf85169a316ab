"""Lets the default model grow with the evidence: more frauds, seen through more features."""

import math
from dataclasses import dataclass
from typing import Self

from fraud_assets.modeling.estimators import ESTIMATORS
from fraud_assets.settings.recipe import Parameters, Recipe

LITTLE_EVIDENCE, MUCH_EVIDENCE = 1_000_000, 3_500_000
"""Evidence is frauds times features. The model grows between these two."""
FEWEST_GENUINE, MOST_GENUINE = 60_000, 200_000
MOST_CELLS = 60_000_000
"""This bounds the genuine rows times the features, and with that the time of a fit."""
# These were chosen on periods before those that docs/benchmarks.md shows.
FULL_GROWN: Parameters = {
    "n_estimators": 500,
    "max_depth": 9,
    "colsample_bytree": 0.2,
    "gamma": 0.01,
    "min_child_weight": 1.0,
    "max_bin": 64,
}
WHOLE_NUMBERS = ("n_estimators", "max_depth", "max_bin")


@dataclass(frozen=True)
class Growth:
    share: float = 0
    """This runs from 0, for the smallest model, to 1."""
    features: int = 1

    @classmethod
    def of(cls, frauds: int, features: int) -> Self:
        evidence = min(max(frauds * features, LITTLE_EVIDENCE), MUCH_EVIDENCE)
        return cls(math.log(evidence / LITTLE_EVIDENCE, MUCH_EVIDENCE / LITTLE_EVIDENCE), features)

    @property
    def genuine_rows(self) -> int:
        wanted = self._between(FEWEST_GENUINE, MOST_GENUINE)
        return round(max(min(wanted, MOST_CELLS / self.features), FEWEST_GENUINE))

    def sized(self, recipe: Recipe) -> Recipe:
        """Sets those of XGBoost's parameters that the recipe leaves open."""
        if recipe.estimator != "xgboost" or not self.share:
            return recipe
        small, grown = ESTIMATORS["xgboost"].parameters, {}
        for name, large in FULL_GROWN.items():
            value = self._between(float(small[name]), float(large))
            grown[name] = round(value) if name in WHOLE_NUMBERS else value
        return recipe.but(parameters=grown | recipe.parameters)

    def _between(self, small: float, large: float) -> float:
        return float(small ** (1 - self.share) * large**self.share)
