"""Makes the cards and merchants of an imaginary issuer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl


class Category(NamedTuple):
    name: str
    share: float
    typical_amount: float
    online_share: float


CATEGORIES = (
    Category("groceries", 0.26, 32, 0.05),
    Category("restaurants", 0.18, 24, 0.15),
    Category("fuel", 0.10, 48, 0.0),
    Category("transport", 0.10, 9, 0.4),
    Category("clothing", 0.08, 58, 0.4),
    Category("health", 0.06, 27, 0.1),
    Category("home", 0.06, 70, 0.3),
    Category("digital goods", 0.07, 12, 1.0),
    Category("electronics", 0.04, 160, 0.6),
    Category("travel", 0.03, 240, 0.8),
    Category("gift cards", 0.02, 60, 0.6),
)
# Each town is a country, a latitude and a longitude. Cardholders live in the first HOME_TOWNS.
TOWNS = (
    ("US", 40.7, -74.0),
    ("US", 41.9, -87.6),
    ("US", 34.1, -118.2),
    ("US", 29.8, -95.4),
    ("US", 47.6, -122.3),
    ("CA", 43.7, -79.4),
    ("MX", 19.4, -99.1),
    ("GB", 51.5, -0.1),
)
HOME_TOWNS = 5
ONLINE = len(TOWNS)
"""Online shops are in this extra "town", which every card can reach."""
CARDS_PER_MERCHANT = 3


@dataclass(frozen=True)
class World:
    cards: pl.DataFrame
    merchants: pl.DataFrame
    """Merchants are sorted by `shelf`, which is one category in one town. No shelf is empty."""

    @classmethod
    def make(cls, cards: int, random: np.random.Generator) -> "World":
        return cls(_cards(cards, random), _merchants(cards // CARDS_PER_MERCHANT, random))

    def merchant_at(
        self, town: np.ndarray, category: np.ndarray, position: np.ndarray
    ) -> np.ndarray:
        """Returns the merchant at a position from 0 to 1 along a shelf."""
        shelves, wanted = self.merchants["shelf"].to_numpy(), town * len(CATEGORIES) + category
        first, end = np.searchsorted(shelves, wanted), np.searchsorted(shelves, wanted, "right")
        return np.asarray(first + (position % 1 * (end - first)).astype(int))


def _places(town: np.ndarray, random: np.random.Generator) -> np.ndarray:
    centres = np.array([(latitude, longitude) for _, latitude, longitude in TOWNS])
    return np.asarray(centres[town] + random.normal(0, 0.12, (len(town), 2))).round(3).T


def _cards(count: int, random: np.random.Generator) -> pl.DataFrame:
    town = random.integers(HOME_TOWNS, size=count)
    latitude, longitude = _places(town, random)
    wealth = random.lognormal(0, 0.4, count)
    return pl.DataFrame(
        {
            "town": town,
            "home_lat": latitude,
            "home_lon": longitude,
            "wealth": wealth,
            "daily_rate": random.gamma(3, 0.3, count),
            "usual_hour": random.normal(14.5, 2.2, count),
            "taste": random.random(count),
            "credit_limit": np.ceil(wealth * random.uniform(4, 16, count)) * 500,
            "account_age_days": random.integers(10, 4_000, count),
        }
    )


def _merchants(count: int, random: np.random.Generator) -> pl.DataFrame:
    shelves = (ONLINE + 1) * len(CATEGORIES)
    shelf = np.sort(np.concatenate([np.arange(shelves), random.integers(shelves, size=count)]))
    town, category = np.divmod(shelf, len(CATEGORIES))
    seat = np.where(town == ONLINE, random.integers(len(TOWNS), size=len(shelf)), town)
    latitude, longitude = _places(seat, random)
    return pl.DataFrame(
        {
            "shelf": shelf,
            "category": np.array([one.name for one in CATEGORIES])[category],
            "is_online": town == ONLINE,
            "merchant_country": np.array([country for country, _, _ in TOWNS])[seat],
            "merchant_lat": latitude,
            "merchant_lon": longitude,
        }
    )
