"""Ranks the trials, and says which of their differences are only noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fraud_assets.evaluation.bootstrap import interval
from fraud_assets.lab.trials import Trial
from fraud_assets.modeling.windows import Window
from fraud_assets.settings.recipe import Recipe

ENDS = ("", "_low", "_high")


@dataclass(frozen=True)
class Leaderboard:
    trials: Sequence[Trial]
    failures: Sequence[tuple[Recipe, str]]
    current: Recipe
    folds: Sequence[Window]
    split: str

    @cached_property
    def ranked(self) -> list[Trial]:
        return sorted(self.trials, key=lambda one: (-one.precisions[0], len(one.recipe.name())))

    def table(self) -> pl.DataFrame:
        rows = [self._row(rank, trial) for rank, trial in enumerate(self.ranked, start=1)]
        rows += [self._named(recipe) | {"failure": cause} for recipe, cause in self.failures]
        types = dict.fromkeys(("failure", "versus_current", "chosen_recipe"), pl.String)
        gains = {f"gain{end}": pl.Float64 for end in ENDS}
        table = pl.DataFrame(rows, schema_overrides=types | gains, infer_schema_length=None)
        return table.fill_nan(None).with_columns(
            split=pl.lit(self.split), test_from=self.folds[0].start, test_until=self.folds[-1].end
        )

    def comments(self) -> dict[str, str]:
        meanings = ("As in `backtest`.", "The lower end of its 95% interval.", "The upper end.")
        return {
            metric + end: meaning
            for metric in self.trials[0].draws
            for end, meaning in zip(ENDS, meanings, strict=True)
        }

    def summary(self) -> str:
        best = self.ranked[0]
        failed = f"; {len(self.failures)} not tried or failed" if self.failures else ""
        return f"{best.recipe.name()} leads {len(self.trials)} recipes{failed}"

    def _named(self, recipe: Recipe) -> dict[str, Any]:
        return {
            "name": recipe.name(),
            "is_current": recipe == self.current,
            "recipe": recipe.toml(),
        }

    def _row(self, rank: int, trial: Trial) -> dict[str, Any]:
        """Builds a trial's row. All trials share their resamples, so a gap has an interval too."""
        current = next((one for one in self.trials if one.recipe == self.current), None)
        gain: Sequence[float | None] = (None, None, None)
        comparison = None
        if current and trial is not current:
            gain = _, low, high = interval(trial.precisions - current.precisions)
            comparison = "better" if low > 0 else "worse" if high < 0 else "noise"
        return {
            "rank": rank,
            **self._named(trial.recipe),
            "is_tied_with_best": interval(self.ranked[0].precisions - trial.precisions)[1] <= 0,
            "versus_current": comparison,
            **{f"gain{end}": value for end, value in zip(ENDS, gain, strict=True)},
            **{
                metric + end: value
                for metric, draws in trial.draws.items()
                for end, value in zip(ENDS, interval(np.array(draws)), strict=True)
            },
            **trial.model_dump(include={"fit_seconds", "score_seconds", "fitted_rows"}),
            **trial.model_dump(include={"train_rows", "transactions", "frauds"}),
            "chosen_recipe": trial.chosen.toml() if trial.tried else None,
            "failure": None,
        }
