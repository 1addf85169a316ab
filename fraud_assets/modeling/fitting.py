"""`fit(as_of)`: the one way to a model, for the night and for every fold of a backtest."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from fraud_assets.modeling.calibration import Calibration
from fraud_assets.modeling.estimator import PARAMETERS, fit_pipeline, log_odds
from fraud_assets.modeling.model import Model, Training
from fraud_assets.modeling.sampling import informative_sample
from fraud_assets.modeling.thresholds import DECIDING_COLUMNS, pick_threshold
from fraud_assets.modeling.windows import (
    IS_FRAUD,
    MIN_FRAUDS,
    TooLittleData,
    label_at,
    training_window,
)
from fraud_assets.settings import Settings

BLOCKS, FOLDS = 12, 3
ENOUGH_HELD_OUT_FRAUDS = 1_000


def fit(rows: pl.DataFrame, features: Sequence[str], as_of: datetime, settings: Settings) -> Model:
    """`rows` are of the training set, in (time, id) order. Those it may not see are ignored."""
    known = training_rows(rows, as_of, settings)
    training = Training(
        as_of=as_of,
        train_from=known["occurred_at"][0],
        train_until=known["occurred_at"][-1],
        train_rows=known.height,
        train_frauds=known["is_fraud"].sum(),
    )
    sample = informative_sample(known, features)
    held_out = _held_out(sample, features)
    odds, is_fraud, weights = (
        held_out[name].to_numpy() for name in ("log_odds", "is_fraud", "weight")
    )
    calibration = Calibration.fit(odds, is_fraud, weights)
    days = (
        (training.train_until - training.train_from)
        / timedelta(days=1)
        * weights.sum()
        / known.height
    )
    threshold = pick_threshold(
        held_out.with_columns(score=calibration(odds)), days, settings.threshold
    )
    return Model(_fit(sample, features), calibration, threshold, training)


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


def _held_out(sample: pl.DataFrame, features: Sequence[str]) -> pl.DataFrame:
    """Predictions for blocks of time, each by a model that was fitted on the other blocks.

    Whole blocks keep a burst of frauds on one side. Taking every third block, and not the last
    third, lets both sides hold the newest pattern, as the final model will.
    """
    block = (IS_FRAUD.cum_sum(reverse=True) * BLOCKS // (IS_FRAUD.sum() + 1)) % FOLDS
    folds = sample.select(block).to_series()
    parts: list[pl.DataFrame] = []
    for fold in range(FOLDS):
        rest, part = sample.filter(folds != fold), sample.filter(folds == fold)
        odds = log_odds(_fit(rest, features), part)
        parts.append(part.select(*DECIDING_COLUMNS, log_odds=odds))
        if sum(part["is_fraud"].sum() for part in parts) >= ENOUGH_HELD_OUT_FRAUDS:
            break
    return pl.concat(parts)


def _fit(sample: pl.DataFrame, features: Sequence[str]) -> Pipeline:
    # Full weights would spend most of the histogram's bins on rows that are plainly genuine.
    return fit_pipeline(sample, features, PARAMETERS, np.sqrt(sample["weight"].to_numpy()))
