"""Scores consecutive test windows, each with a model fitted on what was known at its start."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.evaluation.bootstrap import interval, metric_names, resampled, with_card_index
from fraud_assets.evaluation.cards import COMPROMISE_MEMORY, without_compromised_cards
from fraud_assets.evaluation.metrics import CONTEXT, RULE, largest_amounts_first
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.failures import estimator_failures
from fraud_assets.modeling.model import Model
from fraud_assets.modeling.windows import (
    IS_COVERED,
    IS_FRAUD,
    TIME,
    TooLittleData,
    Window,
    training_window,
)
from fraud_assets.settings import Settings

FOLDS, TEST_DAYS, TOP_K = 4, 7, 100
# By default, the folds take at most this share of the days that are free to use.
TESTED_SHARE = 0.4
MODEL = "model"
ALL_ROWS, UNCOMPROMISED = "all rows", "without compromised cards"


def lay_out_folds(
    rows: pl.DataFrame,
    settings: Settings,
    test_from: datetime | None = None,
    test_days: float | None = None,
    folds: int | None = None,
) -> list[Window]:
    """Returns the test windows. They start at `test_from` or, without it, end with the labels."""
    covered = rows.filter(IS_COVERED)
    first, last = covered.select(first=TIME.min(), last=TIME.filter(~IS_FRAUD).max()).row(0)
    if last is None or last - first <= settings.label_delay:
        raise TooLittleData("There are too few labelled days to backtest. Load more history.")
    end = last.replace(microsecond=0) + timedelta(seconds=1)
    if test_from and not first < test_from < end:
        raise FraudError(f"--test-from must lie within the labelled data: {first} to {last} UTC.")
    if test_days:
        length = timedelta(days=test_days)
    elif test_from:
        length = (end - test_from) / (folds or 1)
    else:
        usable = (end - first - settings.label_delay) * TESTED_SHARE
        length = min(timedelta(days=TEST_DAYS), usable / (folds or FOLDS))
    if not test_from:
        count = folds or FOLDS
        test_from = end - count * length
    else:
        available = math.ceil(round((end - test_from) / length, 6))
        if (count := folds or min(FOLDS, available)) > available:
            raise FraudError(f"The labels end on {last}, in fold {available}. Ask for fewer folds.")
    return Window(test_from, min(test_from + count * length, end)).split(length)


def rows_needed(folds: Sequence[Window], settings: Settings) -> Window:
    remembered = folds[0].start - settings.label_delay - COMPROMISE_MEMORY
    return Window(min(training_window(folds[0].start, settings).start, remembered), folds[-1].end)


def score_folds(
    rows: pl.DataFrame,
    features: Mapping[str, str],
    folds: Sequence[Window],
    settings: Settings,
    refit_days: float | None = None,
) -> Iterator[pl.DataFrame]:
    """Yields each fold's labelled rows with their scores and their final labels."""
    from fraud_assets.modeling.fitting import fit

    for number, fold in enumerate(folds, start=1):
        parts = []
        for period in fold.split(timedelta(days=refit_days)) if refit_days else [fold]:
            with naming_fold(number):
                model = fit(rows, features, period.start, settings)
            parts.append(scored_by(model, rows.filter(period.holds(), IS_COVERED), number))
        scored = pl.concat(parts)
        kept = without_compromised_cards(scored, rows, fold.start, settings)["transaction_id"]
        is_kept = pl.col("transaction_id").is_in(kept.implode())
        yield scored.with_columns(is_known_compromised=~is_kept)


def scored_by(model: Model, tested: pl.DataFrame, fold: int) -> pl.DataFrame:
    context = tested.select(pl.lit(fold).alias("fold"), *CONTEXT, "is_first_fraud")
    return context.hstack(model.score(tested))


@contextmanager
def naming_fold(number: int) -> Iterator[None]:
    try:
        with estimator_failures():
            yield
    except TooLittleData as cause:
        raise TooLittleData(f"Fold {number}: {cause} Or give a later --test-from.") from None


def summarise(scored: pl.DataFrame, folds: Sequence[Window], top_k: int) -> pl.DataFrame:
    """Returns one row for each population, scorer, fold and metric, and for all folds together."""
    scored = with_card_index(scored)
    populations = {ALL_ROWS: scored, UNCOMPROMISED: scored.filter(~pl.col("is_known_compromised"))}
    names = metric_names(top_k)
    results = []
    for population, rows in populations.items():
        parts = [rows.filter(fold=number) for number in range(1, len(folds) + 1)]
        scorers = {MODEL: parts, RULE: [largest_amounts_first(part) for part in parts]}
        for scorer, rescored in scorers.items():
            draws = resampled(rescored, scored["card"].n_unique(), top_k)
            periods = [*enumerate(folds, start=1), (None, Window(folds[0].start, folds[-1].end))]
            for (number, period), part, drawn in zip(periods, [*parts, rows], draws, strict=True):
                result = _intervals(drawn, names).select(
                    pl.lit(number, pl.Int32).alias("fold"),
                    pl.lit(population).alias("population"),
                    pl.lit(scorer).alias("scorer"),
                    pl.all(),
                    transactions=part.height,
                    frauds=part["is_fraud"].sum(),
                    test_from=period.start,
                    test_until=period.end,
                )
                results.append(result)
    return pl.concat(results)


def _intervals(drawn: Floats, names: Sequence[str]) -> pl.DataFrame:
    rows = [(name, *interval(draws)) for name, draws in zip(names, drawn.T, strict=True)]
    return pl.DataFrame(rows, ["metric", "value", "low", "high"], orient="row").fill_nan(None)
