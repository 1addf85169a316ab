"""How far the metrics would differ on other cards."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fraud_assets.evaluation.cards import CardRanking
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


def metric_names(top_k: int) -> list[str]:
    return [*METRICS, f"card_precision_at_{top_k}"]


def with_card_numbers(scored: pl.DataFrame) -> pl.DataFrame:
    """Adds `card`, the unit of resampling. Without cards, that is the transaction."""
    holder = pl.col("card_id").fill_null(pl.col("transaction_id"))
    # Numbered as they appear, since tokens sort differently under each home's key.
    scored = scored.with_columns(card=holder.is_first_distinct().cum_sum() - 1)
    return scored.with_columns(pl.col("card").first().over(holder))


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


def interval(draws: Floats) -> tuple[float, float, float]:
    """The value, and the ends of its 95% interval."""
    defined = draws[1:][np.isfinite(draws[1:])]
    low, high = np.quantile(defined, (0.025, 0.975)) if len(defined) else (np.nan, np.nan)
    return float(draws[0]), float(low), float(high)
