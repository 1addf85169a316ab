"""Estimates how far the metrics would differ on other cards, by resampling the cards."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from fraud_assets.base.schema import CASE_OF
from fraud_assets.evaluation.cards import CardRanking, FirstFrauds
from fraud_assets.evaluation.metrics import Ranking
from fraud_assets.modeling.examples import Floats

RESAMPLES = 200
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
MONEY_LOST = "money_lost_before_first_alert"


def metric_names(top_k: int) -> list[str]:
    return [*METRICS, f"card_precision_at_{top_k}", "first_fraud_recall", MONEY_LOST]


def with_card_index(scored: pl.DataFrame) -> pl.DataFrame:
    """Adds `card`, the unit of resampling. Without cards, that is the transaction."""
    holder = pl.sql_expr(CASE_OF)
    # Cards are numbered as they appear, since tokens sort differently under each home's key.
    scored = scored.with_columns(card=holder.is_first_distinct().cum_sum() - 1)
    return scored.with_columns(pl.col("card").first().over(holder))


def card_copies(cards: int) -> Iterator[Floats]:
    """Yields how often each card counts: first once each, and then as in each resample.

    Whole cards are resampled, since a card's frauds come and are caught together.
    """
    random = np.random.default_rng(0)
    yield np.ones(cards)
    for _ in range(RESAMPLES):
        yield np.bincount(random.integers(cards, size=cards), minlength=cards).astype(np.float64)


def resampled(parts: Sequence[pl.DataFrame], cards: int, top_k: int) -> list[Floats]:
    """Returns the observed and then the resampled metrics, for each fold and for the whole.

    The whole is the mean of the folds, but first frauds are few, and are counted together.
    """
    rankings = [(Ranking(part), CardRanking(part), part["card"].to_numpy()) for part in parts]
    first_frauds = FirstFrauds.by_fold(parts)
    draws = np.empty((len(parts) + 1, 1 + RESAMPLES, len(metric_names(top_k))))
    for draw, copies in enumerate(card_copies(cards)):
        for fold, (ranking, card_ranking, card_of_row) in enumerate(rankings):
            metrics = ranking.measure(copies[card_of_row])._asdict()
            card_precision = card_ranking.precision_at(top_k, copies)
            draws[fold, draw, :-2] = [*map(metrics.get, METRICS), card_precision]
        draws[:, draw, -2:] = [(one.recall(copies), one.money_lost(copies)) for one in first_frauds]
    draws[-1, :, :-2] = np.ma.masked_invalid(draws[:-1, :, :-2]).mean(axis=0).filled(np.nan)
    return list(draws)


def interval(draws: Floats) -> tuple[float, float, float]:
    """Returns the observed value and the ends of its 95% interval."""
    defined = draws[1:][np.isfinite(draws[1:])]
    low, high = np.quantile(defined, (0.025, 0.975)) if len(defined) else (np.nan, np.nan)
    return float(draws[0]), float(low), float(high)
