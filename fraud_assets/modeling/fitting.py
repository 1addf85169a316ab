"""`fit(as_of)`: the one way to a model, for the night and for every fold of a backtest."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier

from fraud_assets.modeling.calibration import Calibration
from fraud_assets.modeling.encoding import FeatureEncoder
from fraud_assets.modeling.model import Model, Training, log_odds
from fraud_assets.modeling.thresholds import pick_threshold
from fraud_assets.modeling.windows import (
    IS_FRAUD,
    MIN_FRAUDS,
    TooLittleData,
    label_at,
    training_window,
)
from fraud_assets.settings import Settings

HELD_OUT_SHARE = 0.3
MAX_GENUINE_ROWS = 150_000
PARAMETERS = {"n_estimators": 200, "learning_rate": 0.08, "max_depth": 5, "max_bin": 1024}


def fit(rows: pl.DataFrame, features: Sequence[str], as_of: datetime, settings: Settings) -> Model:
    """`rows` are of the training set, in (time, id) order. Those it may not see are ignored."""
    known = training_rows(rows, as_of, settings)
    fraud_places = known["is_fraud"].arg_true()
    cut = fraud_places[round(len(fraud_places) * (1 - HELD_OUT_SHARE))]
    earlier, held_out = known.head(cut), known.slice(cut)
    keep_share = min(1, MAX_GENUINE_ROWS / (known.height - len(fraud_places)))

    held_out_odds = log_odds(_fit_pipeline(earlier, features, keep_share), held_out)
    calibration = Calibration.fit(
        held_out_odds, held_out["is_fraud"].to_numpy(), np.ones(held_out.height)
    )
    scored = held_out.select(
        "transaction_id",
        "occurred_at",
        "card_id",
        "day",
        "amount",
        "is_fraud",
        score=calibration(held_out_odds),
    )
    training = Training(
        as_of=as_of,
        train_from=known["occurred_at"][0],
        train_until=known["occurred_at"][-1],
        train_rows=known.height,
        train_frauds=len(fraud_places),
    )
    threshold = pick_threshold(scored, settings.threshold)
    return Model(_fit_pipeline(known, features, keep_share), calibration, threshold, training)


def training_rows(rows: pl.DataFrame, as_of: datetime, settings: Settings) -> pl.DataFrame:
    window = training_window(as_of, settings)
    known = rows.filter(window.holds()).with_columns(label_at(as_of)).drop_nulls("is_fraud")
    frauds = known["is_fraud"].sum()
    if min(frauds, known.height - frauds) < MIN_FRAUDS:
        raise TooLittleData(
            f"Too few frauds to train: {MIN_FRAUDS} are needed, and as many genuine transactions. "
            f"The days before {window.end:%Y-%m-%d %H:%M} hold {frauds:,} known frauds among "
            f"{known.height:,} labelled transactions. Load more history, or fraud reports."
        )
    return known.drop("known_at", "earlier_labels")


def _fit_pipeline(rows: pl.DataFrame, features: Sequence[str], keep_share: float) -> Pipeline:
    is_drawn = np.random.default_rng(0).random(rows.height) < keep_share
    sample = rows.filter(IS_FRAUD | pl.Series(is_drawn))
    kinds = ["c" if rows[name].dtype == pl.String else "q" for name in features]
    estimator = XGBClassifier(**PARAMETERS, enable_categorical=True, feature_types=kinds)
    pipeline = Pipeline([("encode", FeatureEncoder(list(features))), ("estimate", estimator)])
    return pipeline.fit(sample, sample["is_fraud"].to_numpy())
