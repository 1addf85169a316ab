"""Runs a comparison. Each result is saved as it comes, so a stopped one picks up where it was."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from logging import Logger
from pathlib import Path

from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.evaluation.backtest import rows_needed
from fraud_assets.features.table import feature_groups
from fraud_assets.lab.leaderboard import Leaderboard
from fraud_assets.lab.mlflow_log import log_trial
from fraud_assets.lab.trials import Trial, TrialRunner
from fraud_assets.modeling.training_rows import study_rows
from fraud_assets.modeling.windows import TooLittleData, Window
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home
from fraud_assets.settings import Settings
from fraud_assets.settings.recipe import Recipe
from fraud_assets.warehouse.tables import Warehouse


@dataclass
class Comparison:
    home: Home
    fingerprint: str
    warehouse: Warehouse
    settings: Settings
    folds: Sequence[Window]
    split: str
    top_k: int

    def run(self, recipes: Sequence[Recipe], progress: Logger) -> Leaderboard:
        if self.split not in ("time", "card"):
            raise FraudError('The split is "time" or "card".')
        failures = []
        for number, recipe in enumerate(recipes, start=1):
            title = f"{number}/{len(recipes)} {recipe.name()}"
            if (path := self._saved / f"{digest(recipe.toml())}.json").exists():
                progress.info(f"{title}: kept from before")
                continue
            progress.debug(title)
            runner = self._runner
            try:
                trial = runner.run(recipe, partial(progress.debug, "%s: fit %d", title))
            except TooLittleData:
                raise
            except FraudError as failure:
                failures.append((recipe, str(failure)))
                progress.info(f"{title} failed: {failure}")
                continue
            write_whole(path, trial.model_dump_json().encode())
            progress.info(f"{title}: average precision {trial.precisions[0]:.3f}")
            if problem := log_trial(self.home, trial, self.split, self.folds):
                progress.info(problem)
        trials = [Trial.model_validate_json(one.read_bytes()) for one in self._saved.glob("*.json")]
        if not trials:
            raise FraudError(f"No recipe could be tried. The first failed with: {failures[0][1]}")
        return Leaderboard(trials, failures, self.settings.model, self.folds, self.split)

    @cached_property
    def _runner(self) -> TrialRunner:
        needed = rows_needed(self.folds, self.settings)
        table = study_rows(self.warehouse, needed, self.folds[0].start)
        features = feature_groups(self.warehouse)
        return TrialRunner(
            table, features, self.folds, self.settings, self.top_k, self.split == "card"
        )

    @cached_property
    def _saved(self) -> Path:
        """Returns the folder of saved trials, and removes those made on other data or code."""
        for old in self.home.lab.glob("*"):
            if old.name != self.fingerprint:
                shutil.rmtree(old, ignore_errors=True)
        fitting = self.settings.model_dump(include={"train_days", "threshold"})
        options = digest(self.folds, self.split, self.top_k, fitting)
        folder = self.home.lab / self.fingerprint / options
        folder.mkdir(parents=True, exist_ok=True)
        return folder
