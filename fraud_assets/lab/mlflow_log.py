"""Logs the trials of a comparison to MLflow."""

import math
from collections.abc import Mapping, Sequence

from mlflow.entities import Metric, Param

from fraud_assets.lab.trials import Trial
from fraud_assets.modeling.windows import Window
from fraud_assets.records.home import Home
from fraud_assets.registry.mlflow_mirror import (
    ARTIFACTS,
    EXPERIMENT_KIND,
    FAILURES,
    advice_on,
    open_client,
    parameters_of,
)
from fraud_assets.settings.recipe import Recipe

EXPERIMENT = "leaderboard"


def log_trial(home: Home, trial: Trial, split: str, folds: Sequence[Window]) -> str | None:
    """Logs a run for the recipe, with a child run for each search step. Returns any problem."""
    try:
        client = open_client(home)
        found = client.get_experiment_by_name(EXPERIMENT)
        kind = {"mlflow.experimentKind": EXPERIMENT_KIND}
        experiment = (
            found.experiment_id if found else client.create_experiment(EXPERIMENT, ARTIFACTS, kind)
        )

        def log(recipe: Recipe, metrics: Mapping[str, float], tags: dict[str, str]) -> str:
            run = client.create_run(experiment, run_name=recipe.name()[:250], tags=tags).info
            client.log_batch(
                run.run_id,
                [Metric(k, v, run.start_time, 0) for k, v in metrics.items() if math.isfinite(v)],
                [Param(k, str(v)) for k, v in parameters_of(recipe).items()],
            )
            client.set_terminated(run.run_id)
            return str(run.run_id)

        metrics = {name: draws[0] for name, draws in trial.draws.items()}
        timing = trial.model_dump(include={"fit_seconds", "score_seconds"})
        period = {"test_from": str(folds[0].start), "test_until": str(folds[-1].end)}
        parent = log(trial.recipe, metrics | timing, {"split": split, **period})
        for one in trial.tried:
            validated = {"validation_average_precision": one.average_precision}
            log(one.recipe, validated, {"mlflow.parentRunId": parent})
    except FAILURES as failure:
        return advice_on(failure, home)
    return None
