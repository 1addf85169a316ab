"""XGBoost in a scikit-learn pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

from fraud_assets.modeling.encoding import FeatureEncoder

# Chosen on periods before those that docs/benchmarks.md reports.
PARAMETERS = {
    "n_estimators": 300,
    "learning_rate": 0.06,
    "max_depth": 6,
    "subsample": 0.8,
    "colsample_bytree": 0.5,
    "gamma": 2,
    "reg_lambda": 3,
    "min_child_weight": 0.3,
    # With the usual 256 bins, a rule that lives in the rare tail of a feature cannot be found.
    "max_bin": 1024,
    # With so few frauds, unbounded first steps overshoot.
    "max_delta_step": 2,
}


def fit_pipeline(
    rows: pl.DataFrame,
    features: Sequence[str],
    parameters: Mapping[str, Any],
    weights: NDArray[np.float64] | None = None,
) -> Pipeline:
    kinds = ["c" if rows[name].dtype == pl.String else "q" for name in features]
    estimator = XGBClassifier(**parameters, enable_categorical=True, feature_types=kinds)
    pipeline = Pipeline([("encode", FeatureEncoder(list(features))), ("estimate", estimator)])
    return pipeline.fit(rows, rows["is_fraud"].to_numpy(), estimate__sample_weight=weights)


def log_odds(pipeline: Pipeline, rows: pl.DataFrame) -> NDArray[np.float64]:
    return np.asarray(pipeline.predict(rows, output_margin=True), dtype=np.float64)
