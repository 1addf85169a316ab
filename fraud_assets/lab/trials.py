"""Tries recipes, all on the same training samples and the same tested rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from fraud_assets.base.errors import FraudError
from fraud_assets.evaluation import backtest, bootstrap
from fraud_assets.lab.fidelity import Fidelity, study_generator
from fraud_assets.lab.sequences import fit_sequence_blend, with_sequences
from fraud_assets.lab.tree import Branch, top_of_tree
from fraud_assets.modeling.blend import fit_blend
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.failures import estimator_failures
from fraud_assets.modeling.fitting import (
    FeatureGroups,
    Sample,
    draw_sample,
    fit_recipe,
    require_libraries,
)
from fraud_assets.modeling.tuning import Tried
from fraud_assets.modeling.windows import IS_COVERED, IS_FRAUD, TooLittleData, Window
from fraud_assets.settings import Settings
from fraud_assets.settings.recipe import Recipe

CARD_GROUPS = 4
RECALLS = np.linspace(0, 1, 201)[1:]


class Trial(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    recipe: Recipe
    chosen: Recipe
    tried: list[Tried]
    draws: dict[str, list[float]]
    """Each metric has its observed value first, and then one for each resample of the cards."""
    precision_curve: list[float]
    false_positive_curve: list[float]
    """Both curves are measured at `RECALLS`, and averaged over the folds."""
    transactions: int
    frauds: int
    fit_seconds: float
    score_seconds: float
    fitted_rows: int
    train_rows: int
    tree: Branch | None
    fidelity: Fidelity | None

    @property
    def precisions(self) -> Floats:
        return np.array(self.draws["average_precision"])


class Split(NamedTuple):
    fold: int
    sample: Sample
    tested: pl.DataFrame


@dataclass
class TrialRunner:
    rows: pl.DataFrame
    features: FeatureGroups
    folds: Sequence[Window]
    settings: Settings
    top_k: int
    by_card: bool = False

    def __post_init__(self) -> None:
        if self.by_card and self.rows["card_id"].n_unique() <= CARD_GROUPS:
            raise FraudError("A split by card needs cards, and this data has too few or none.")

    def run(self, recipe: Recipe, on_fit: Callable[[int], object] = lambda _: None) -> Trial:
        """`on_fit` gets the number of each fit as it begins."""
        require_libraries(recipe)
        fitter = fit_sequence_blend if recipe.reads_sequences else fit_blend
        parts, tried, fitting, scoring = [], [], 0.0, 0.0
        for number, (fold, sample, tested) in enumerate(self.splits, start=1):
            on_fit(number)
            with estimator_failures():
                if recipe.reads_sequences:
                    known, week, tested = (
                        with_sequences(one, self.rows, list(self.features))
                        for one in (sample.rows, sample.week, tested)
                    )
                    sample = replace(sample, rows=known, week=week)
                started = perf_counter()
                model = fit_recipe(sample, recipe, self.settings.threshold, fitter=fitter)
                fitted = perf_counter()
                parts.append(backtest.scored_by(model, tested, fold))
            fitting, scoring = fitting + fitted - started, scoring + perf_counter() - fitted
            tried += model.manifest.tried
        scored = bootstrap.with_card_index(pl.concat(parts))
        by_fold = scored.partition_by("fold")
        draws = bootstrap.resampled(by_fold, scored["card"].n_unique(), self.top_k)[-1]
        curves = np.mean([_curves(one) for one in by_fold if one["is_fraud"].any()], axis=0)
        member = model.blend.members[0]
        with estimator_failures():
            is_generated = recipe.imbalance in ("gan", "vae") and not recipe.reads_sequences
            fidelity = study_generator(sample.rows, member, recipe) if is_generated else None
        return Trial(
            recipe=recipe,
            chosen=model.manifest.recipe,
            tried=tried,
            draws=dict(zip(bootstrap.metric_names(self.top_k), draws.T.tolist(), strict=True)),
            precision_curve=curves[0],
            false_positive_curve=curves[1],
            transactions=scored.height,
            frauds=scored["is_fraud"].sum(),
            fit_seconds=fitting / len(self.splits),
            score_seconds=scoring / scored.height * 1e6,
            fitted_rows=member.fitted_rows,
            train_rows=sample.training.train_rows,
            tree=top_of_tree(member) if recipe.estimator == "decision_tree" else None,
            fidelity=fidelity,
        )

    @cached_property
    def splits(self) -> list[Split]:
        splits = []
        for number, fold, rows, tested in self._split_rows():
            with backtest.naming_fold(number):
                sample = draw_sample(rows, self.features, fold.start, self.settings)
            if not self.settings.threshold.alerts_per_day:
                # No other policy counts alerts, and some recipes are slow to score a week.
                sample = replace(sample, week=sample.week.tail(1))
            splits.append(Split(number, sample, tested.filter(fold.holds(), IS_COVERED)))
        if not any(split.tested["is_fraud"].any() for split in splits):
            raise TooLittleData("The tested days hold no fraud. Give an earlier --test-from.")
        return splits

    def _split_rows(self) -> Iterator[tuple[int, Window, pl.DataFrame, pl.DataFrame]]:
        """Yields the rows to train and test on. By card, a model sees no tested card or day."""
        if not self.by_card:
            for number, fold in enumerate(self.folds, start=1):
                yield number, fold, self.rows, self.rows
            return
        window = Window(self.folds[0].start, self.folds[-1].end)
        group = card_groups(self.rows)
        for held in range(CARD_GROUPS):
            yield 1, window, self.rows.filter(group != held), self.rows.filter(group == held)


def card_groups(rows: pl.DataFrame) -> pl.Series:
    """Deals the cards out in the order of their frauds, so that each group gets its share."""
    cards = bootstrap.with_card_index(rows.select("transaction_id", "card_id", "is_fraud"))
    frauds = cards.group_by("card").agg(IS_FRAUD.sum()).sort("is_fraud", "card")
    dealt = frauds.select("card", group=pl.int_range(pl.len()) % CARD_GROUPS)
    return cards.join(dealt, on="card", maintain_order="left")["group"]


def _curves(scored: pl.DataFrame) -> tuple[Floats, Floats]:
    """Returns precision and false positive rate at the strictest score that reaches each recall."""
    weight = pl.col("control_weight")
    steps = scored.group_by("score").agg((IS_FRAUD * weight).sum(), len=weight.sum())
    steps = steps.sort("score", descending=True)
    caught, flagged = (steps[name].cum_sum().to_numpy() for name in ("is_fraud", "len"))
    at = np.searchsorted(caught / caught[-1], RECALLS)
    return caught[at] / flagged[at], (flagged - caught)[at] / max(flagged[-1] - caught[-1], 1)
