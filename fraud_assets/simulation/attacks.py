"""Simulates the attacks that reach many cards at once. `thief` numbers the device of each."""

import numpy as np
import polars as pl

from fraud_assets.simulation.spending import TYPICAL_AMOUNTS, Random, categories, purchases
from fraud_assets.simulation.world import ONLINE, World

# Each rate is that of attacks on an issuer, for one card and one day.
ENUMERATION_RATE, TAKEOVER_RATE, BREACH_RATE = 2e-5, 3e-5, 6e-6
WORKING_SHARE, CASHED_SHARE = 0.12, 0.5
BREACH_DAYS, ABUSED_SHARE = 14, 0.35


def _count(world: World, days: int, rate: float, random: Random) -> int:
    """Gives even a small issuer one attack of each kind, once it has a month of history."""
    return max(random.poisson(rate * world.cards.height * days), int(days >= 30))


def _online(
    world: World, card: np.ndarray, day: np.ndarray, favoured: list[str], random: Random
) -> pl.DataFrame:
    """These purchases have the right CVV, and amounts not far from an honest customer's."""
    size = len(card)
    category = categories(favoured, size, random)
    merchant = world.merchant_at(np.full(size, ONLINE), category, random.random(size))
    amount = TYPICAL_AMOUNTS[category] * random.lognormal(0.3, 0.6, size)
    return purchases(card, merchant, day, amount, random.random(size) < 0.02, is_fraud=True)


def card_testing(world: World, days: int, random: Random) -> pl.DataFrame:
    """A script tries many cards at one shop in an hour. Those that work are cashed out later."""
    count = _count(world, days, ENUMERATION_RATE, random)
    attack = np.repeat(np.arange(count), 20 + random.poisson(world.cards.height / 25, count))
    size, shelf = len(attack), categories(["digital goods"], count, random)
    shop = world.merchant_at(np.full(count, ONLINE), shelf, random.random(count))
    card = random.integers(world.cards.height, size=size)
    day = random.uniform(0, days, count)[attack] + random.uniform(0, 1 / 24, size)
    works = random.random(size) < WORKING_SHARE
    amount = random.lognormal(0.8, 0.7, size)
    tests = purchases(card, shop[attack], day, amount, ~works, is_fraud=True)
    cashed = np.repeat(found := np.flatnonzero(works), random.binomial(4, CASHED_SHARE, len(found)))
    later = day[cashed] + random.gamma(2, 1.5, size)[cashed] + random.exponential(0.1, len(cashed))
    cash_outs = _online(world, card[cashed], later, ["gift cards", "electronics"], random)
    # The script hides behind a handful of devices.
    devices = 10 * attack + random.integers(4, size=size)
    return pl.concat([tests.with_columns(thief=devices), cash_outs], how="diagonal")


def takeovers(world: World, days: int, random: Random) -> pl.DataFrame:
    """A thief signs in to one customer's account after another, always from the same device."""
    count = _count(world, days, TAKEOVER_RATE, random)
    thief = np.repeat(np.arange(count), 2 + random.poisson(3, count))
    card = random.integers(world.cards.height, size=len(thief))
    begins = random.uniform(0, days, count)[thief] + random.uniform(0, 12, len(thief))
    victim = np.repeat(np.arange(len(thief)), 1 + random.poisson(1.5, len(thief)))
    day = begins[victim] + random.exponential(0.3, len(victim))
    rows = _online(world, card[victim], day, ["electronics", "clothing"], random)
    return rows.with_columns(thief=100_000 + thief[victim])


def breached(honest: pl.DataFrame, random: Random) -> pl.DataFrame:
    """Returns the purchases at one merchant in two weeks, and their `first` day."""
    # Drawing a purchase favours busy merchants, as thieves do.
    merchant, day = honest["merchant", "day"].sample(seed=int(random.integers(2**31))).row(0)
    there = honest.filter(merchant=merchant).with_columns(first=day * 0.7)
    return there.filter((pl.col("day") - pl.col("first")).is_between(0, BREACH_DAYS))


def breaches(world: World, days: int, honest: pl.DataFrame, random: Random) -> pl.DataFrame:
    """The cards that were used at one merchant in two weeks are sold, and used elsewhere later."""
    abused = [honest.clear()]
    for _ in range(_count(world, days, BREACH_RATE, random)):
        if (purchases_there := breached(honest, random)).is_empty():
            continue
        merchant, first = purchases_there["merchant", "first"].row(0)
        exposed = purchases_there["card"].unique().sort().to_numpy()
        sold = exposed[random.random(len(exposed)) < ABUSED_SHARE]
        use = np.repeat(np.arange(len(sold)), 1 + random.poisson(1, len(sold)))
        begins = first + BREACH_DAYS + random.uniform(3, 25, len(sold))
        day = begins[use] + random.exponential(0.5, len(use))
        rows = _online(world, sold[use], day, [], random)
        abused.append(rows.filter(pl.col("merchant") != merchant))
    return pl.concat(abused)
