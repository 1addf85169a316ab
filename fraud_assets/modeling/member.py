"""Fits one estimator with its encoder, as a whole model or as one member of an ensemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fraud_assets.base.columns import Rows
from fraud_assets.modeling.encoding import Encoder
from fraud_assets.modeling.estimators import ESTIMATORS, fit_estimator
from fraud_assets.modeling.estimators.boosted import Boosted
from fraud_assets.modeling.examples import Columns, Examples, Floats, Matrix, Predictor
from fraud_assets.modeling.imbalance import TREATMENTS
from fraud_assets.settings.recipe import EstimatorName, Recipe

SLICE_ROWS = 100_000
Value = bool | int | float | str | None


@dataclass(frozen=True)
class Member:
    estimator: EstimatorName
    encoder: Encoder
    predictor: Predictor
    fitted_rows: int

    def log_odds(self, rows: Rows) -> Floats:
        parts = (
            self.encoder.transform(rows[at : at + SLICE_ROWS])
            for at in range(0, len(rows), SLICE_ROWS)
        )
        return np.concatenate([np.empty(0), *map(self.predictor.log_odds, parts)])

    def contributions(self, rows: pl.DataFrame, typical: Mapping[str, Value]) -> Floats:
        """Returns how far each feature moves each row's log-odds.

        Without SHAP values, it measures their fall when the feature takes its typical value.
        """
        features = self.encoder.features
        if isinstance(self.predictor, Boosted) and (columns := self.encoder.columns()):
            is_of = np.array([source for source, _ in columns])[:, None] == np.array(features)
            return np.asarray(self.predictor.shap(self.encoder.transform(rows)) @ is_of)
        rows = rows.select(features)
        altered = [
            rows.with_columns(pl.lit(typical[name]).cast(rows[name].dtype).alias(name))
            for name in features
        ]
        odds = self.log_odds(pl.concat([rows, *altered])).reshape(1 + len(features), -1)
        return np.asarray(odds[0] - odds[1:]).T


def treated_examples(
    x: Matrix, sample: pl.DataFrame, recipe: Recipe, max_rows: int | None = None
) -> Examples:
    weights = sample["weight"]
    if recipe.imbalance == "softened":
        # The weights hold each label's certainty, which must come through the square root whole.
        weights *= sample["label_certainty"]
    examples = Examples(x, sample["is_fraud"].to_numpy(), weights.to_numpy())
    return TREATMENTS[recipe.imbalance].apply(examples.at_most(max_rows), recipe.fraud_ratio)


def fit_member(
    sample: pl.DataFrame, features: Sequence[str], recipe: Recipe, estimator: EstimatorName
) -> Member:
    """Fits the encoder and the estimator, so `sample` must hold training rows only."""
    entry, treatment = ESTIMATORS[estimator], TREATMENTS[recipe.imbalance]
    needs_scale = treatment.invents_rows or recipe.selection != "none"
    scaling = recipe.scaling or entry.scaling or ("standard" if needs_scale else None)
    encoding = recipe.encoding or ("one_hot" if scaling else None)
    encoder, x = Encoder.fit(sample, features, encoding, scaling, recipe.selection)
    examples = treated_examples(x, sample, recipe, entry.max_rows)

    sources = [source for source, _ in encoder.columns() or [("", "")] * x.shape[1]]
    columns = Columns(
        [not encoding and source in encoder.categories for source in sources],
        [recipe.feature_weights.get(one, 1) for one in sources] if recipe.feature_weights else None,
    )
    predictor = fit_estimator(estimator, examples, columns, recipe.parameters)
    return Member(estimator, encoder, predictor, len(examples.x))
