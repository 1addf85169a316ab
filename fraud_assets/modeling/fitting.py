"""`fit(as_of)`: the one way to a model, for the night, a backtest and a comparison."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import polars as pl

from fraud_assets.base import extras
from fraud_assets.base.errors import FraudError, did_you_mean
from fraud_assets.modeling.blend import Blend, fit_blend
from fraud_assets.modeling.calibration import Calibration
from fraud_assets.modeling.estimators import ESTIMATORS
from fraud_assets.modeling.growth import Growth
from fraud_assets.modeling.id_columns import id_columns
from fraud_assets.modeling.imbalance import TREATMENTS
from fraud_assets.modeling.known_rows import known_rows
from fraud_assets.modeling.member import Value
from fraud_assets.modeling.model import Manifest, Model, Training
from fraud_assets.modeling.sampling import informative_sample
from fraud_assets.modeling.thresholds import (
    DECIDING_COLUMNS,
    newest_week,
    operating_points,
    pick_threshold,
)
from fraud_assets.modeling.tuning import tune
from fraud_assets.modeling.windows import IS_FRAUD
from fraud_assets.settings import Settings, ThresholdPolicy
from fraud_assets.settings.recipe import Recipe

BLOCKS, FOLDS = 12, 3
ENOUGH_HELD_OUT_FRAUDS = 1_000
EXPLAINED_FRAUDS = 100
Fitter = Callable[[pl.DataFrame, Sequence[str], Recipe], Blend]
FeatureGroups = Mapping[str, str]
"""Each feature's name and its group."""


@dataclass(frozen=True)
class Sample:
    """What any recipe may learn from at one time."""

    rows: pl.DataFrame
    features: FeatureGroups
    training: Training
    week: pl.DataFrame
    """All the newest rows, on which alerts a day are counted."""
    growth: Growth = field(default_factory=Growth)


def fit(
    rows: pl.DataFrame,
    features: FeatureGroups,
    as_of: datetime,
    settings: Settings,
    held_out_frauds: int = ENOUGH_HELD_OUT_FRAUDS,
) -> Model:
    """`rows` are of the training set, in (time, id) order. Those it may not see are ignored."""
    sample = draw_sample(rows, features, as_of, settings)
    model = fit_recipe(sample, settings.model, settings.threshold, held_out_frauds)
    return model.but(importances=_importances(model, sample.rows.filter(IS_FRAUD)))


def draw_sample(
    rows: pl.DataFrame, features: FeatureGroups, as_of: datetime, settings: Settings
) -> Sample:
    known = known_rows(rows, as_of, settings)
    training = Training(
        as_of=as_of,
        train_from=known["occurred_at"][0],
        train_until=known["occurred_at"][-1],
        train_rows=round(known["weight"].sum()),
        train_frauds=known["is_fraud"].sum(),
        id_columns=id_columns(known.select(list(features)), settings),
    )
    growth = Growth.of(training.train_frauds, len(features))
    weighted = known.with_columns(
        pl.col("weight") * pl.col("label_certainty") * pl.col("control_weight")
    )
    learnt = [name for name in features if name not in training.id_columns]
    sampled = informative_sample(weighted, learnt, growth.genuine_rows)
    return Sample(sampled, features, training, newest_week(rows, as_of), growth)


def fit_recipe(
    sample: Sample,
    recipe: Recipe,
    policy: ThresholdPolicy,
    held_out_frauds: int = ENOUGH_HELD_OUT_FRAUDS,
    fitter: Fitter = fit_blend,
) -> Model:
    require_libraries(recipe)
    features = chosen_features(sample.features, recipe, sample.training.id_columns)
    recipe, tried = tune(sample.rows, features, recipe)
    sized = sample.growth.sized(recipe)
    # XGBoost's threads often wait for each other, and a second fit fills those gaps.
    is_shared = recipe.estimator == "xgboost" and not TREATMENTS[recipe.imbalance].invents_rows
    with ThreadPoolExecutor(1) as pool:
        refit = pool.submit(fitter, sample.rows, features, sized) if is_shared else None
        held_out = _held_out(fitter, sample.rows, features, sized, held_out_frauds)
    odds, is_fraud, weights = (
        held_out[name].to_numpy() for name in ("log_odds", "is_fraud", "weight")
    )
    if not np.isfinite(odds).all():
        raise FraudError(
            f"{recipe.estimator} gave scores that are no numbers. Check its parameters."
        )
    calibration = Calibration.fit(odds, is_fraud, weights)
    blend = refit.result() if refit else fitter(sample.rows, features, sized)
    points = operating_points(
        held_out.with_columns(score=calibration(odds)),
        sample.week.with_columns(score=calibration(blend.log_odds(sample.week))),
    )
    genuine = sample.rows.filter(~IS_FRAUD)
    manifest = Manifest(
        recipe=recipe,
        tried=tried,
        typical={name: _typical(genuine[name]) for name in features},
        calibration=calibration,
        policy=policy,
        threshold=pick_threshold(points, policy),
        training=sample.training,
    )
    return Model(manifest, blend, points)


def require_libraries(recipe: Recipe) -> None:
    """Before any work is done."""
    for name, entry in ESTIMATORS.items():
        if name == recipe.estimator or (recipe.is_ensemble and name in recipe.members):
            extras.require(entry.extra, name)
    extras.require("keras" if recipe.reads_sequences else None, recipe.estimator)
    extras.require(TREATMENTS[recipe.imbalance].extra, recipe.imbalance)


def chosen_features(features: FeatureGroups, recipe: Recipe, ids: Sequence[str] = ()) -> list[str]:
    groups = sorted(set(features.values()))
    for name in recipe.without:
        if name not in (*features, *groups):
            raise FraudError(
                f'There is no feature or group "{name}" to leave out'
                f"{did_you_mean(name, [*features, *groups])}. The groups are {', '.join(groups)}."
            )
    for name in recipe.feature_weights.keys() - features.keys():
        raise FraudError(f'There is no feature "{name}" to weigh{did_you_mean(name, features)}.')
    left_out = {*recipe.without, *ids}
    chosen = [
        name
        for name, group in features.items()
        if name not in left_out and group not in recipe.without
    ]
    if not chosen:
        raise FraudError("`without` leaves no feature. Leave out fewer.")
    return chosen


def _held_out(
    fitter: Fitter,
    sample: pl.DataFrame,
    features: Sequence[str],
    recipe: Recipe,
    enough_frauds: int,
) -> pl.DataFrame:
    """Predictions for blocks of time, each by a model that was fitted on the other blocks.

    Whole blocks keep a burst of frauds on one side. Taking every third block, and not the last
    third, lets both sides hold the newest pattern, as the final model will.
    """
    block = (IS_FRAUD.cum_sum(reverse=True) * BLOCKS // (IS_FRAUD.sum() + 1)) % FOLDS
    folds = sample.select(block).to_series()
    parts: list[pl.DataFrame] = []
    for fold in range(FOLDS):
        rest, part = sample.filter(folds != fold), sample.filter(folds == fold)
        odds = fitter(rest, features, recipe).log_odds(part)
        parts.append(part.select(*DECIDING_COLUMNS, log_odds=odds))
        if sum(part["is_fraud"].sum() for part in parts) >= enough_frauds:
            break
    return pl.concat(parts)


def _typical(column: pl.Series) -> Value:
    """The median, of text the mode, and missing where most are."""
    if column.null_count() > len(column) / 2:
        return None
    values = (
        column.drop_nulls().mode() if column.dtype == pl.String else column.drop_nulls()
    ).sort()
    middle: Value = values[len(values) // 2]
    return None if isinstance(middle, float) and not np.isfinite(middle) else middle


def _importances(model: Model, frauds: pl.DataFrame) -> dict[str, float]:
    spread = frauds.gather_every(max(frauds.height // EXPLAINED_FRAUDS, 1))
    sizes = np.abs(model.contributions(spread)).sum(axis=0)
    shares = zip(model.features, (sizes / (sizes.sum() or 1)).tolist(), strict=True)
    return dict(sorted(shares, key=lambda item: -item[1]))
