"""Measures by card, as the Fraud Detection Handbook does, and how soon a card's fraud is caught."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraud_assets.base.zones import to_local
from fraud_assets.modeling.examples import Floats
from fraud_assets.settings import Settings

COMPROMISE_MEMORY = timedelta(days=7)
"""A fraud marks its card if it lies at most this far before the end of the training window."""


def without_compromised_cards(
    tested: pl.DataFrame, history: pl.DataFrame, fold_start: datetime, settings: Settings
) -> pl.DataFrame:
    """Drops the cards with a known fraud. An issuer blocks them, so catching them is worthless."""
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
    """Ranks each day's cards by their highest score. `card` numbers the cards from 0."""

    def __init__(self, rows: pl.DataFrame) -> None:
        cards = rows.group_by("day", "card").agg(pl.max("score"), pl.col("is_fraud").any())
        ranked = cards.sort("day", "score", "card", descending=[False, True, False])
        self.days = [
            (day["card"].to_numpy(), day["is_fraud"].to_numpy())
            for day in ranked.partition_by("day")
        ]

    def precision_at(self, k: int, copies: Floats) -> float:
        """Returns the mean share of a day's top k cards with a fraud. A caught card drops out.

        `copies` says how often each card counts, which is once except in a bootstrap resample.
        """
        copies, daily = copies.copy(), []
        for cards, had_fraud in self.days:
            reviewed = np.diff(copies[cards].cumsum().clip(max=k), prepend=0)
            daily.append(reviewed[had_fraud].sum() / k)
            copies[cards[had_fraud & (reviewed > 0)]] = 0
        return float(np.mean(daily)) if daily else np.nan


class FirstFrauds:
    """Measures the first catch on each card, since catching a known victim is worth little."""

    def __init__(self, frauds: pl.DataFrame) -> None:
        self.card = frauds["card"].to_numpy()
        self.is_first = (frauds["is_first_fraud"] * frauds["control_weight"]).to_numpy()
        self.is_alert = frauds["is_alert"].to_numpy()
        self.lost = frauds["lost"].to_numpy()

    @classmethod
    def by_fold(cls, parts: Sequence[pl.DataFrame]) -> list["FirstFrauds"]:
        """Returns one for each fold and one for all. Money is lost until an alert in any fold."""
        rows = pl.concat(part.with_columns(part=place) for place, part in enumerate(parts))
        rows = rows.filter(pl.col("is_fraud") | pl.col("is_alert"))
        rows = rows.sort("occurred_at", "transaction_id")
        is_hit = pl.col("is_fraud").cum_sum() > 0
        is_noticed = (pl.col("is_alert") & is_hit).cum_sum().over("card") > 0
        frauds = rows.with_columns(lost=pl.col("amount").abs() * ~is_noticed).filter("is_fraud")
        return [*(cls(frauds.filter(part=place)) for place in range(len(parts))), cls(frauds)]

    def recall(self, copies: Floats) -> float:
        first = copies[self.card] * self.is_first
        return float(first @ self.is_alert / first.sum()) if first.any() else np.nan

    def money_lost(self, copies: Floats) -> float:
        return float(copies[self.card] @ self.lost)
