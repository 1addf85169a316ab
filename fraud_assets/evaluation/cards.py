"""The Fraud Detection Handbook's two card-level measures."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraud_assets.modeling.examples import Floats
from fraud_assets.settings import Settings
from fraud_assets.zones import to_local

COMPROMISE_MEMORY = timedelta(days=7)
"""A fraud marks its card if it lies at most this far before the end of the training window."""


def without_compromised_cards(
    tested: pl.DataFrame, history: pl.DataFrame, fold_start: datetime, settings: Settings
) -> pl.DataFrame:
    """An issuer blocks a card once its fraud is known, so catching it again is worth nothing."""
    since = fold_start - settings.label_delay - COMPROMISE_MEMORY
    frauds = history.lazy().filter("is_fraud", pl.col("occurred_at") >= since)
    known = frauds.group_by("card_id").agg(pl.min("known_at")).collect()
    known = known.select(
        "card_id", known_on=to_local(known["known_at"], settings.timezone).dt.date()
    )
    is_blocked = (pl.col("known_on") < pl.col("day")).fill_null(False)
    joined = tested.join(known, on="card_id", how="left", maintain_order="left")
    return joined.filter(~is_blocked).drop("known_on")


class CardRanking:
    """Each day's cards by their highest score. `card` numbers the cards from 0."""

    def __init__(self, rows: pl.DataFrame) -> None:
        cards = rows.group_by("day", "card").agg(pl.max("score"), pl.col("is_fraud").any())
        ranked = cards.sort("day", "score", "card", descending=[False, True, False])
        self.days = [
            (day["card"].to_numpy(), day["is_fraud"].to_numpy())
            for day in ranked.partition_by("day")
        ]

    def precision_at(self, k: int, copies: Floats) -> float:
        """The share of each day's top k cards that had a fraud. A caught card does not return.

        `copies` says how often each card counts: once, but for a bootstrap.
        """
        copies, daily = copies.copy(), []
        for cards, had_fraud in self.days:
            reviewed = np.diff(copies[cards].cumsum().clip(max=k), prepend=0)
            daily.append(reviewed[had_fraud].sum() / k)
            copies[cards[had_fraud & (reviewed > 0)]] = 0
        return float(np.mean(daily)) if daily else np.nan
