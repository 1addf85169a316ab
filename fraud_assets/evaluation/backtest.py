"""Consecutive test windows, each scored by a model fitted on what was known at its start."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraud_assets.errors import FraudError
from fraud_assets.evaluation.cards import COMPROMISE_MEMORY, CardRanking, without_compromised_cards
from fraud_assets.evaluation.metrics import CONTEXT, RULE, Ranking, largest_amounts_first
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.failures import estimator_failures
from fraud_assets.modeling.windows import IS_FRAUD, TIME, TooLittleData, Window, training_window
from fraud_assets.settings import Settings

FOLDS, TEST_DAYS, TOP_K = 4, 7, 100
# By default, the folds take at most this share of the days that are free to use.
TESTED_SHARE = 0.4
RESAMPLES = 200
MODEL = "model"
ALL_ROWS, UNCOMPROMISED = "all rows", "without compromised cards"
METRICS = (
    "roc_auc",
    "average_precision",
    "precision",
    "recall",
    "f1",
    "macro_f1",
    "recall_at_1pct_fpr",
    "money_caught_share",
)


def lay_out_folds(
    rows: pl.DataFrame,
    settings: Settings,
    test_from: datetime | None = None,
    test_days: float | None = None,
    folds: int | None = None,
) -> list[Window]:
    """Given only a start, the folds share out the rest. With no start, they end the data."""
    # Only reported rows have a label sooner, and most are frauds, which would flatter any model.
    is_due = IS_FRAUD.not_() & (pl.col("known_at") == TIME + settings.label_delay)
    first, last = rows.select(first=TIME.min(), last=TIME.filter(is_due).max()).row(0)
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
    starts = [test_from + n * length for n in range(count)]
    return [Window(start, min(start + length, end)) for start in starts]


def rows_needed(folds: Sequence[Window], settings: Settings) -> Window:
    first = training_window(folds[0].start, settings)
    return Window(min(first.start, first.end - COMPROMISE_MEMORY), folds[-1].end)


def score_folds(
    rows: pl.DataFrame, features: Mapping[str, str], folds: Sequence[Window], settings: Settings
) -> Iterator[pl.DataFrame]:
    """Each fold's labelled rows with their scores. They are judged on their final labels."""
    from fraud_assets.modeling.fitting import fit

    for number, fold in enumerate(folds, start=1):
        with naming_fold(number):
            model = fit(rows, features, fold.start, settings)
        tested = rows.filter(fold.holds(), IS_FRAUD.is_not_null())
        scored = tested.select(pl.lit(number).alias("fold"), *CONTEXT).hstack(model.score(tested))
        kept = without_compromised_cards(scored, rows, fold.start, settings)["transaction_id"]
        yield scored.with_columns(
            is_known_compromised=~pl.col("transaction_id").is_in(kept.implode())
        )


@contextmanager
def naming_fold(number: int) -> Iterator[None]:
    try:
        with estimator_failures():
            yield
    except TooLittleData as cause:
        raise TooLittleData(f"Fold {number}: {cause} Or give a later --test-from.") from None


def metric_names(top_k: int) -> list[str]:
    return [*METRICS, f"card_precision_at_{top_k}"]


def with_card_numbers(scored: pl.DataFrame) -> pl.DataFrame:
    """Adds `card`, the unit of resampling. Without cards, that is the transaction."""
    holder = pl.col("card_id").fill_null(pl.col("transaction_id"))
    # Numbered as they appear, since tokens sort differently under each home's key.
    scored = scored.with_columns(card=holder.is_first_distinct().cum_sum() - 1)
    return scored.with_columns(pl.col("card").first().over(holder))


def summarise(scored: pl.DataFrame, folds: Sequence[Window], top_k: int) -> pl.DataFrame:
    """One row for each population, scorer, fold and metric. Overall is the mean of the folds."""
    scored = with_card_numbers(scored)
    populations = {ALL_ROWS: scored, UNCOMPROMISED: scored.filter(~pl.col("is_known_compromised"))}
    scorers: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
        MODEL: lambda rows: rows,
        RULE: largest_amounts_first,
    }
    names = metric_names(top_k)
    results = []
    for population, rows in populations.items():
        parts = [rows.filter(fold=number) for number in range(1, len(folds) + 1)]
        for scorer, rescore in scorers.items():
            draws = resampled([rescore(part) for part in parts], scored["card"].n_unique(), top_k)
            periods = [*enumerate(folds, start=1), (None, Window(folds[0].start, folds[-1].end))]
            for (number, period), part, drawn in zip(periods, [*parts, rows], draws, strict=True):
                results.append(
                    intervals(drawn, names).select(
                        pl.lit(number, pl.Int32).alias("fold"),
                        pl.lit(population).alias("population"),
                        pl.lit(scorer).alias("scorer"),
                        pl.all(),
                        transactions=part.height,
                        frauds=part["is_fraud"].sum(),
                        test_from=period.start,
                        test_until=period.end,
                    )
                )
    return pl.concat(results)


def resampled(parts: Sequence[pl.DataFrame], cards: int, top_k: int) -> list[Floats]:
    """For each fold and then their mean: the metrics as they are, then under each resample.

    Whole cards are resampled, since a card's frauds come and are caught together.
    """
    random = np.random.default_rng(0)
    rankings = [(Ranking(part), CardRanking(part), part["card"].to_numpy()) for part in parts]
    draws = np.empty((len(parts), 1 + RESAMPLES, len(METRICS) + 1))
    for draw in range(1 + RESAMPLES):
        drawn = random.integers(cards, size=cards) if draw else np.arange(cards)
        copies = np.bincount(drawn, minlength=cards).astype(np.float64)
        for fold, (ranking, card_ranking, card_of_row) in enumerate(rankings):
            metrics = ranking.measure(copies[card_of_row])._asdict()
            draws[fold, draw] = [
                *map(metrics.get, METRICS),
                card_ranking.precision_at(top_k, copies),
            ]
    return [*draws, np.ma.masked_invalid(draws).mean(axis=0).filled(np.nan)]


def intervals(drawn: Floats, names: Sequence[str]) -> pl.DataFrame:
    resamples = pl.DataFrame(drawn[1:], names, orient="row").fill_nan(None)
    low, high = (resamples.quantile(share, "linear").row(0) for share in (0.025, 0.975))
    columns = {"metric": names, "value": drawn[0], "low": low, "high": high}
    return pl.DataFrame(
        columns, schema_overrides=dict.fromkeys(("low", "high"), pl.Float64)
    ).fill_nan(None)
