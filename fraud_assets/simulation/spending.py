"""Simulates the purchases of cardholders and thieves, timed in days from the start."""

import numpy as np
import polars as pl

from fraud_assets.simulation.world import CATEGORIES, ONLINE, TOWNS, World

SHARES = np.array([category.share for category in CATEGORIES])
TYPICAL_AMOUNTS = np.array([category.typical_amount for category in CATEGORIES])
ONLINE_SHARES = np.array([category.online_share for category in CATEGORIES])
NAMES = [category.name for category in CATEGORIES]
# Each rate is the chance for one card, or one merchant, on one day.
THEFT_RATE, TESTING_RATE, SPREE_RATE, BREACH_RATE = 0.0007, 0.0002, 0.004, 0.0002

Random = np.random.Generator


def purchases(
    card: np.ndarray,
    merchant: np.ndarray,
    day: np.ndarray,
    amount: np.ndarray,
    is_cvv_wrong: np.ndarray,
    *,
    is_fraud: bool,
) -> pl.DataFrame:
    columns = {"card": card, "merchant": merchant, "day": day, "amount": amount.clip(0.5).round(2)}
    return pl.DataFrame(columns | {"cvv_ok": ~is_cvv_wrong}).with_columns(is_fraud=is_fraud)


def _episodes(
    world: World, days: int, rate: float, mean_size: float, random: Random
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draws bursts on single cards. Returns each purchase's episode, card and episode start."""
    count = random.poisson(rate * world.cards.height * days)
    episode = np.repeat(np.arange(count), 1 + random.poisson(mean_size - 1, count))
    card = random.integers(world.cards.height, size=count)
    return episode, card[episode], random.uniform(0, days, count)[episode]


def categories(favoured: list[str], size: int, random: Random) -> np.ndarray:
    weights = SHARES + np.isin(NAMES, favoured) * 0.5
    return random.choice(len(NAMES), size, p=weights / weights.sum())


def everyday(world: World, days: int, random: Random) -> pl.DataFrame:
    """A cardholder has a usual hour, a budget and favourite shops, and sometimes a week away."""
    card = np.repeat(
        np.arange(world.cards.height), random.poisson(world.cards["daily_rate"].to_numpy() * days)
    )
    holder, size = world.cards[card], len(card)
    hour = random.normal(holder["usual_hour"].to_numpy(), 3.6) % 24
    day = random.integers(days, size=size) + hour / 24
    category = categories([], size, random)

    weeks = (world.cards.height, days // 7 + 1)
    trips = np.where(random.random(weeks) < 0.03, random.integers(len(TOWNS), size=weeks), -1)
    trip = trips[card, (day // 7).astype(int)]
    town = np.where(trip >= 0, trip, holder["town"].to_numpy())
    town = np.where(random.random(size) < ONLINE_SHARES[category], ONLINE, town)
    position = holder["taste"].to_numpy() + random.random(size) ** 4
    amount = (
        TYPICAL_AMOUNTS[category] * holder["wealth"].to_numpy() * random.lognormal(0, 0.6, size)
    )
    merchant = world.merchant_at(town, category, position)
    return purchases(card, merchant, day, amount, random.random(size) < 0.01, is_fraud=False)


def sprees(world: World, days: int, random: Random) -> pl.DataFrame:
    """Cardholders make honest bursts of large purchases, which look much like a theft."""
    _, card, start = _episodes(world, days, SPREE_RATE, 3, random)
    size = len(card)
    category = categories(["electronics", "clothing", "home", "travel"], size, random)
    town = np.where(random.random(size) < 0.5, ONLINE, world.cards["town"].to_numpy()[card])
    merchant = world.merchant_at(town, category, random.random(size))
    amount = TYPICAL_AMOUNTS[category] * random.lognormal(0.4, 0.6, size)
    day = start + random.exponential(0.15, size)
    return purchases(card, merchant, day, amount, random.random(size) < 0.03, is_fraud=False)


def stolen_cards(world: World, days: int, change_day: float, random: Random) -> pl.DataFrame:
    """At first thieves buy dear goods, far away or online. After the change they keep to small,
    quick payments for transport and fuel near the cardholder's home."""
    episode, card, start = _episodes(world, days, THEFT_RATE, 5, random)
    size, is_new = len(card), start >= change_day
    category = np.where(
        is_new,
        categories(["transport", "fuel"], size, random),
        categories(["electronics", "gift cards", "travel"], size, random),
    )
    hideout = random.integers(len(TOWNS), size=size + 1)[episode]
    town = np.where(random.random(size) < 0.5, ONLINE, hideout)
    town = np.where(is_new, world.cards["town"].to_numpy()[card], town)
    merchant = world.merchant_at(town, category, random.random(size))
    amount = np.where(
        is_new,
        random.uniform(35, 50, size),
        TYPICAL_AMOUNTS[category] * random.lognormal(0.7, 0.6, size),
    )
    day = start + random.exponential(np.where(is_new, 0.04, 0.2))
    is_cvv_wrong = random.random(size) < np.where(is_new, 0.01, 0.15)
    return purchases(card, merchant, day, amount, is_cvv_wrong, is_fraud=True)


def card_testing(world: World, days: int, random: Random) -> pl.DataFrame:
    """Thieves make tiny online payments, minutes apart, to see whether a stolen number works."""
    _, card, start = _episodes(world, days, TESTING_RATE, 4, random)
    size = len(card)
    category = categories(["digital goods"], size, random)
    merchant = world.merchant_at(np.full(size, ONLINE), category, random.random(size))
    day, amount = start + random.exponential(0.005, size), random.uniform(0.5, 4, size)
    return purchases(card, merchant, day, amount, random.random(size) < 0.4, is_fraud=True)


def compromised_merchants(world: World, days: int, random: Random) -> pl.DataFrame:
    """For some weeks a merchant charges strangers' cards, for amounts that look ordinary."""
    count = random.poisson(BREACH_RATE * world.merchants.height * days)
    breach = np.repeat(np.arange(count), random.poisson(30, count))
    size = len(breach)
    merchant = random.integers(world.merchants.height, size=count)[breach]
    day = random.uniform(0, days, count)[breach] + random.uniform(0, 25, size)
    category = world.merchants["shelf"].to_numpy()[merchant] % len(CATEGORIES)
    amount = TYPICAL_AMOUNTS[category] * random.lognormal(0.2, 0.5, size)
    card = random.integers(world.cards.height, size=size)
    return purchases(card, merchant, day, amount, random.random(size) < 0.03, is_fraud=True)
