"""Tunes what a recipe leaves open, on time-ordered folds of the training rows."""

from collections.abc import Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl
from pydantic import BaseModel

from fraud_assets.base import extras
from fraud_assets.modeling.blend import fit_blend, time_ordered_folds
from fraud_assets.modeling.estimators import ESTIMATORS, Range
from fraud_assets.settings.recipe import EstimatorName, Recipe

if TYPE_CHECKING:
    import optuna

GRID_POINTS = 3
# The likeliest winners come first, since the budget may end the list early.
AUTO_ESTIMATORS: tuple[EstimatorName, ...] = (
    "xgboost",
    "lightgbm",
    "catboost",
    "random_forest",
    "logistic_regression",
    "dense",
)
AUTO_TREATMENTS = ("none", "class_weights", "smote", "undersample_recent")


class Tried(BaseModel, frozen=True):
    recipe: Recipe
    average_precision: float


def tune(
    sample: pl.DataFrame, features: Sequence[str], recipe: Recipe
) -> tuple[Recipe, list[Tried]]:
    """Returns the best recipe and all that were tried. The first is tried whatever the budget."""
    if recipe.search == "none" and recipe.estimator != "auto":
        return recipe, []
    from sklearn.metrics import average_precision_score

    tried: list[Tried] = []
    deadline = monotonic() + recipe.time_budget.total_seconds()

    def validate(one: Recipe) -> float:
        precisions = [
            average_precision_score(
                later["is_fraud"],
                fit_blend(past, features, one).log_odds(later),
                sample_weight=later["weight"],
            )
            for past, later in time_ordered_folds(sample)
        ]
        tried.append(Tried(recipe=one, average_precision=np.mean(precisions)))
        return tried[-1].average_precision

    def best() -> Recipe:
        return max(tried, key=lambda one: one.average_precision).recipe

    if recipe.estimator == "auto":
        installed = [
            name for name in AUTO_ESTIMATORS if extras.is_installed(ESTIMATORS[name].extra)
        ]
        for name in installed:
            if not tried or monotonic() < deadline:
                validate(recipe.but(estimator=name))
        leader = best()
        for treatment in AUTO_TREATMENTS if recipe.imbalance == Recipe().imbalance else ():
            if monotonic() < deadline:
                validate(leader.but(imbalance=treatment))
    else:
        # A search must beat the parameters that it started from.
        validate(untuned := recipe.but(search="none"))
        space = ESTIMATORS[cast(EstimatorName, recipe.estimator)].space
        space = {name: one for name, one in space.items() if name not in recipe.parameters}
        if space and (left := deadline - monotonic()) > 0:
            _study(recipe, space).optimize(
                lambda trial: validate(
                    untuned.but(parameters=recipe.parameters | _suggested(trial, space))
                ),
                n_trials=recipe.trials,
                timeout=left,
            )
    return best().but(trials=Recipe().trials, time_budget=Recipe().time_budget), tried


def _study(recipe: Recipe, space: dict[str, Range]) -> "optuna.Study":
    import optuna
    from optuna import samplers

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler: samplers.BaseSampler
    if recipe.search == "grid":
        sampler = samplers.GridSampler({name: _grid(one) for name, one in space.items()}, seed=0)
    elif recipe.search == "random":
        sampler = samplers.RandomSampler(seed=0)
    else:
        sampler = samplers.TPESampler(n_startup_trials=min(recipe.trials // 2, 10), seed=1)
    return optuna.create_study(direction="maximize", sampler=sampler)


def _grid(span: Range) -> list[Any]:
    points = (np.geomspace if span.is_log else np.linspace)(span.low, span.high, GRID_POINTS)
    values = points.round().astype(int) if isinstance(span.low, int) else points
    return sorted(set(values.tolist()))


def _suggested(trial: "optuna.Trial", space: dict[str, Range]) -> dict[str, float]:
    return {
        name: trial.suggest_int(name, low, int(high), log=is_log)
        if isinstance(low, int)
        else float(f"{trial.suggest_float(name, low, high, log=is_log):.3g}")
        for name, (low, high, is_log) in space.items()
    }
