"""Weighs every period of a merchant as a breach, and lets the best one explain its victims.

The test is a Bayesian form of Kulldorff's scan statistic. Given the days on which cards were first
defrauded, it asks whether a period's cards were hit more often than other cards that are as busy.
Blame is shared as in BreachRadar (Araujo and others, SDM 2017): a victim has only one cause.
Days are counted from the start of the searched time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, softmax

SOONEST, HORIZON = 3, 120
"""Stolen details are used between so many days later. A payment just before is the thief's test."""
LONGEST, APART = 120, 30
"""A breach lasts at most so many days, and another at its merchant lies at least so many apart."""
RELATIVE_RISKS = np.array([4, 8, 16, 32, 64, 128])
"""A breach multiplies a card's risk by one of these. Less may be only a riskier clientele."""
PRIOR_BREACHES = 0.2
"""Before any evidence, this many of all the merchants are taken to be breached."""
MIN_VICTIMS, MIN_PROBABILITY, MIN_SHARE_OF_BLAME = 5, 0.9, 0.1
BUSYNESS_GROUPS, GROUP_PRIOR, PEER_PRIOR = 5, 10, 2
EDGE_CHANCE = 0.05
"""The true period may begin before the given one, or end after it, with this chance."""

MERCHANT = pl.col("merchant_id")
PREVIOUS_DAY = pl.col("day").shift(fill_value=-1).over("merchant_id", "card_id")

Grid = NDArray[np.float64]
"""A grid has a row for each first day of a period, and a column for each last day."""


class Breach(NamedTuple):
    merchant_id: str
    first_day: int
    last_day: int
    probability: float
    defrauded_cards: int
    expected_cards: float
    posterior: Grid

    def risks(self, visits: pl.DataFrame) -> pl.DataFrame:
        """Returns each `card_id` with its `risk`, from all the days on which it was used there."""
        visits = visits.sort("card_id", "day")
        day, previous = visits["day"].to_numpy(), visits.select(PREVIOUS_DAY).to_numpy()[:, 0]
        # This is the chance that the period begins before a row's day, and reaches a column's.
        reaching = np.pad(self.posterior, ((1, 0), (0, 0)))[:, ::-1].cumsum(1).cumsum(0)[:, ::-1]
        is_first_visit = pl.Series(reaching[day + 1, day] - reaching[previous + 1, day])
        by_card = visits.with_columns(risk=self.probability * is_first_visit).group_by("card_id")
        return by_card.agg(pl.sum("risk").clip(0, 1).round(6))


def with_weights(cards: pl.DataFrame) -> pl.DataFrame:
    """Adds each card's `weight`: the relative risk of the cards that buy about as often.

    `cards` have `first_day`, `last_day`, `purchases` and `is_victim`. A victim's last day is that
    of its first fraud.
    """
    days = pl.col("last_day") - pl.col("first_day") + 1
    busyness = (pl.col("purchases") / days).rank("min") - 1
    group = busyness * BUSYNESS_GROUPS // pl.len()
    expected = days.sum().over(group) * pl.sum("is_victim") / days.sum()
    victims = pl.sum("is_victim").over(group)
    return cards.with_columns(weight=(victims + GROUP_PRIOR) / (expected + GROUP_PRIOR))


def find_breaches(
    cards: pl.DataFrame,
    visits: pl.DataFrame,
    merchants: int,
    days: int,
    customers: Callable[[], pl.DataFrame],
) -> Iterator[Breach]:
    """Yields the breaches, the surest first.

    `visits` has a `merchant_id`, `card_id` and `day` for the purchases well before a card's last
    day, at the likeliest of all the `merchants`. `customers` gives every pair of card and merchant.
    """
    prior, suspects = np.log(PRIOR_BREACHES / max(merchants, 1)), _suspects(cards, visits, days)
    least = np.log(MIN_PROBABILITY / (1 - MIN_PROBABILITY)) - prior
    while suspects and (best := suspects[0]).evidence >= least:
        if best.given(_risk_of_peers(best, cards, customers())).evidence < least:
            suspects, visits = suspects[1:], visits.filter(best.merchant_id != MERCHANT)
            continue
        cards, (first, last) = cards.join(best.exposed, "card_id", "anti"), best.period
        is_near = pl.col("day").is_between(first - APART, last + APART)
        visits = visits.filter(~(is_near & (best.merchant_id == MERCHANT)))
        earlier, suspects = suspects, _suspects(cards, visits, days)
        # Merchants with the same customers lose their evidence together, and so share the blame.
        left = {one.merchant_id for one in suspects if one.evidence >= least}
        rivals = [best, *(one for one in earlier[1:] if one.merchant_id not in left)]
        evidence = np.array([one.evidence for one in rivals])
        shares = softmax(evidence) * expit(logsumexp(evidence) + prior)
        for rival, share in zip(rivals, shares, strict=True):
            if rival is best or share >= MIN_SHARE_OF_BLAME:
                yield rival.as_breach(float(share))


def _risk_of_peers(suspect: "Suspect", cards: pl.DataFrame, customers: pl.DataFrame) -> float:
    """Returns how much riskier than usual the unexposed cards are that shop where the exposed do.

    A wave of fraud in one town would otherwise be blamed on its most popular shop.
    """
    is_exposed = pl.col("card_id").is_in(suspect.exposed["card_id"].implode())
    likeness = (
        customers.filter(suspect.merchant_id != MERCHANT)
        .with_columns(likeness=is_exposed.mean().over(MERCHANT))
        .group_by("card_id")
        .agg(pl.mean("likeness"))
    )
    halfway = (is_exposed.mean() + pl.col("likeness").filter(is_exposed).median()) / 2
    start, hazard = suspect.period[0], _hazard_before(cards, suspect.days)
    peers = cards.join(likeness, "card_id").filter(
        ~is_exposed, pl.col("likeness") > halfway, pl.col("last_day") >= start
    )
    first, last = peers["first_day"].clip(start).to_numpy(), peers["last_day"].to_numpy()
    expected = peers["weight"].to_numpy() @ (hazard[last + 1] - hazard[first])
    return max(float((peers["is_victim"].sum() + PEER_PRIOR) / (expected + PEER_PRIOR)), 1)


def _suspects(cards: pl.DataFrame, visits: pl.DataFrame, days: int) -> list["Suspect"]:
    """Returns the merchants with enough victims, the strongest evidence first."""
    hazard = _hazard_before(cards, days)
    visits = visits.join(cards, "card_id").sort("merchant_id", "card_id", "day")
    day, last = visits["day"].to_numpy(), visits["last_day"].to_numpy()
    # A card that is defrauded at the merchant itself says nothing about a leak from there.
    is_elsewhere = ~pl.col("defrauded_at").list.contains(pl.col("merchant_id")).fill_null(False)
    visits = visits.with_columns(
        previous_day=PREVIOUS_DAY,
        is_hit=pl.col("is_victim") & is_elsewhere & pl.Series(last - day <= HORIZON),
        expected=pl.col("weight")
        * (hazard[np.minimum(last, day + HORIZON) + 1] - hazard[day + SOONEST]),
    )
    victims = pl.col("card_id").filter("is_hit").n_unique().over("merchant_id")
    found = (
        Suspect(own["merchant_id"][0], own, int(cards["is_victim"].sum()), days)
        for own in visits.filter(victims >= MIN_VICTIMS).partition_by("merchant_id")
    )
    return sorted(found, key=lambda one: (-one.evidence, one.merchant_id))


def _hazard_before(cards: pl.DataFrame, days: int) -> NDArray[np.float64]:
    """Returns the risk that a card of weight 1 has run before each day, as Breslow estimates it."""
    first, last = cards["first_day"].to_numpy(), cards["last_day"].to_numpy()
    weights, size = cards["weight"].to_numpy(), days + 1
    in_use = (np.bincount(first, weights, size) - np.bincount(last + 1, weights, size)).cumsum()
    victims = np.bincount(last, cards["is_victim"].to_numpy(), size)
    daily = np.divide(victims, in_use, out=np.zeros(size), where=victims > 0)
    return np.concatenate([[0], daily.cumsum()])


@dataclass(frozen=True)
class Suspect:
    merchant_id: str
    visits: pl.DataFrame
    all_victims: int
    days: int

    @cached_property
    def evidence(self) -> float:
        """Returns the logarithm of how much likelier the frauds are with a breach than without."""
        return float(logsumexp(self._evidence_by_period()))

    @cached_property
    def posterior(self) -> Grid:
        return np.asarray(softmax(self._evidence_by_period()))

    @cached_property
    def period(self) -> tuple[int, int]:
        first, last = (self.posterior.sum(axis).cumsum() for axis in (1, 0))
        return int(first.searchsorted(EDGE_CHANCE)), int(last.searchsorted(1 - EDGE_CHANCE))

    @property
    def exposed(self) -> pl.DataFrame:
        return self.visits.filter(pl.col("day").is_between(*self.period)).select("card_id")

    def given(self, risk: float) -> "Suspect":
        """Returns it as it would stand if its cards were so much riskier anyway."""
        return replace(self, visits=self.visits.with_columns(pl.col("expected") * risk))

    def as_breach(self, probability: float) -> Breach:
        victims, expected = (self._sums(name)[self.period] for name in ("is_hit", "expected"))
        # The expectation includes the breach's own victims, so it is scaled to the other cards.
        expected *= (self.all_victims - victims) / max(self.all_victims - expected, 1)
        counts = int(victims), expected
        return Breach(self.merchant_id, *self.period, probability, *counts, self.posterior)

    def _evidence_by_period(self) -> Grid:
        victims, expected = self._sums("is_hit"), self._sums("expected")
        lengths = np.arange(self.days) - np.arange(self.days)[:, None] + 1
        is_period = (lengths >= 1) & (lengths <= LONGEST)
        # Each order of length is as likely as any other.
        prior = np.where(is_period, 1 / np.maximum(lengths, 1), 0)
        tried, risks = is_period & (victims >= MIN_VICTIMS), RELATIVE_RISKS[:, None]
        share = expected[tried] / self.all_victims
        by_risk = victims[tried] * np.log(risks) - self.all_victims * np.log1p((risks - 1) * share)
        evidence = np.full(lengths.shape, -np.inf)
        evidence[tried] = np.logaddexp.reduce(by_risk) + np.log(
            prior[tried] / prior.sum() / len(RELATIVE_RISKS)
        )
        return evidence

    def _sums(self, column: str) -> Grid:
        """Sums a column over each card's first visit in each period, so that it counts once.

        A visit is that first one if the period holds its day, and begins after its previous day.
        """
        day, previous = self.visits["day"].to_numpy(), self.visits["previous_day"].to_numpy()
        by_start = np.zeros((self.days, self.days))
        np.add.at(by_start, (previous + 1, day), self.visits[column].cast(float).to_numpy())
        return np.triu(by_start.cumsum(0)).cumsum(1)
