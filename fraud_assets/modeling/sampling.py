"""Bounds the training rows without losing those that matter."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import expit

from fraud_assets.modeling.member import fit_member
from fraud_assets.settings.recipe import Recipe

PILOT_ROWS = 20_000
PILOT = Recipe(
    parameters={
        "n_estimators": 30,
        "learning_rate": 0.3,
        "max_depth": 4,
        "subsample": 1,
        "colsample_bytree": 1,
        "gamma": 0,
        "reg_lambda": 1,
        "min_child_weight": 1,
        "max_bin": 256,
    }
)


def informative_sample(
    rows: pl.DataFrame, features: Sequence[str], genuine_rows: int
) -> pl.DataFrame:
    """Keeps every fraud and samples the genuine rows, weighting each by the rows it stands for.

    Half of the sample is drawn evenly, and half by how much a quick model suspects the row.
    Precision is decided among the few genuine rows that look like fraud, and an even sample
    would lose most of those.
    """
    is_fraud = rows["is_fraud"].to_numpy()
    genuine = np.count_nonzero(~is_fraud)
    if genuine <= genuine_rows:
        return rows
    random = np.random.default_rng(0)
    is_in_pilot = is_fraud | (random.random(rows.height) < PILOT_ROWS / genuine)
    pilot_rows = rows.filter(is_in_pilot).with_columns(weight=1.0)
    suspicion = expit(fit_member(pilot_rows, features, PILOT, "xgboost").log_odds(rows))
    share = (1 / genuine + suspicion / suspicion[~is_fraud].sum()) / 2
    chance = np.where(is_fraud, 1, np.minimum(1, genuine_rows * share))
    return rows.with_columns(pl.col("weight") / chance).filter(random.random(rows.height) < chance)
