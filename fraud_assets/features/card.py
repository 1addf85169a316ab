"""Defines the features of a card's history, beyond those that every entity has."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from fraud_assets.features.entity import AMOUNT, MILLS, ONE, Entity, Spending, in_halves
from fraud_assets.features.feature import Feature, money, reading
from fraud_assets.features.lookback import DAY, EVER, HOUR
from fraud_assets.features.standard import first_time
from fraud_assets.features.terms import (
    Term,
    at_least,
    filled,
    greater_known,
    is_known,
    number,
    ratio,
    text,
    when,
)
from fraud_assets.features.wording import Wording, spell_window

WINDOWS = {"1h": HOUR, "6h": 6 * HOUR, "1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY}
PLACE = ("merchant_latitude", "merchant_longitude")
EARTH_RADIUS_METRES = 6_371_000
# An amount this many deviations above the card's genuine ones is an outlier.
OUTLIER_Z = 3

SQUARE = MILLS * MILLS
HOUR_OF_DAY = number("local_time") // HOUR % 24
IS_NEW = "this card has not been used before"
HAS_FEW = "this card has too few earlier transactions to compare with"
HAS_FEW_GENUINE = "this card has too few transactions that are known to be genuine"


def card_features(card: Entity) -> Iterator[Feature]:
    yield from _recent_spending(card)
    yield from _last_transactions(card)
    yield from _bursts(card)
    yield from _habits(card)
    yield from _against_labels(card)
    if card.has("category"):
        yield from reading(_categories(card), "category")
    if card.has(*PLACE):
        yield from reading(_places(card), *PLACE)


def _recent_spending(card: Entity) -> Iterator[Feature]:
    spent = Spending(card)
    for suffix, window in WINDOWS.items():
        span = spell_window(window)
        usual = "[, and {card_count_30d} in 30 days]" if window <= DAY else ""
        yield Feature(
            f"card_count_{suffix}",
            Wording(f"this card has {{}} transactions in the last {span}{usual}"),
            card.count(window),
            pl.Int32,
        )
        yield Feature(
            f"card_mean_amount_{suffix}",
            money(f"this card's mean amount over the last {span} is {{}}"),
            spent.sum(MILLS, window) / spent.count(window) / 1000,
            pl.Float64,
        )
        yield Feature(
            f"card_max_amount_{suffix}",
            money(f"this card's largest amount in the last {span} is {{}}"),
            spent.max(AMOUNT, window),
        )
    # Night starts earlier here than in is_night: thieves work while the cardholder sleeps.
    is_late = (HOUR_OF_DAY >= 22) | (HOUR_OF_DAY <= 6)
    yield Feature(
        "card_night_spending_2d",
        money("this card spent {} between 22:00 and 06:59 in the last two days"),
        spent.sum(MILLS * is_late, 2 * DAY) / 1000,
    )


def _last_transactions(card: Entity) -> Iterator[Feature]:
    yield Feature(
        "card_hours_since_last",
        Wording(
            "this card was last used {} hours ago",
            "Time since the card's last use",
            if_missing=IS_NEW,
        ),
        card.seconds_since() / HOUR,
    )
    for steps, which in enumerate(("last", "second last", "third last"), start=1):
        few = IS_NEW if steps == 1 else f"this card has fewer than {steps} earlier transactions"
        yield Feature(
            f"card_previous_amount_{steps}",
            money(f"this card's {which} amount was {{}}", f"Card's {which} amount", few),
            card.previous(AMOUNT, steps),
        )
        yield Feature(
            f"card_previous_hour_{steps}",
            Wording(
                f"this card's {which} transaction was at {{}}",
                f"Card's {which} hour",
                "hour of the day",
                if_missing=few,
            ),
            card.previous(HOUR_OF_DAY, steps),
            pl.Int8,
        )
        if card.has("category"):
            yield Feature(
                f"card_previous_category_{steps}",
                Wording(f"this card's {which} category was {{}}", f"Card's {which} category"),
                card.previous(text("category"), steps),
                pl.String,
                reads=("category",),
            )


def _bursts(card: Entity) -> Iterator[Feature]:
    """Whatever thieves buy, they hurry, repeat themselves, and go where the cardholder does not."""
    yield Feature(
        "card_last_day_share",
        Wording(
            "{} of the transactions of this card in 30 days were in the last day",
            unit="share",
            out_of="card_count_30d",
        ),
        card.count(DAY) / card.count(30 * DAY),
    )
    yield Feature(
        "amount_to_previous",
        Wording(
            "the amount is {}× this card's last one[ of {card_previous_amount_1}]",
            "Amount against the last one",
            if_missing="this card has no last amount to compare with",
        ),
        ratio(AMOUNT, card.previous(AMOUNT)),
    )
    spent = Spending(card)
    count = spent.count(6 * HOUR)
    mean = spent.sum(MILLS, 6 * HOUR) / count / 1000
    squares = in_halves(lambda part: spent.sum(part, 6 * HOUR), SQUARE)
    yield Feature(
        "card_amount_variation_6h",
        Wording(
            "this card's amounts of the last 6 hours vary by {} of their mean",
            unit="share",
            if_missing="this card has no other payment in the last 6 hours",
        ),
        ratio(_deviation(squares, count, mean), mean),
    )
    for suffix in ("6h", "1d") if card.has("merchant_id") else ():
        is_first = card.is_first_with("merchant_id") == 1
        yield Feature(
            f"card_new_merchants_{suffix}",
            Wording(
                f"this card tried {{}} new merchants in the last {spell_window(WINDOWS[suffix])}"
            ),
            card.sum(is_first, WINDOWS[suffix]),
            pl.Int32,
            grows=True,
            reads=("merchant_id",),
        )


def _habits(card: Entity) -> Iterator[Feature]:
    spent = Spending(card)
    usual = spent.usual_amount() / 1000
    squares = in_halves(lambda part: spent.earlier_sum(part, EVER), SQUARE)
    spread = _deviation(squares, spent.earlier_count(EVER), usual)
    yield Feature(
        "card_usual_amount",
        money("this card's earlier amounts average {}", if_missing=IS_NEW),
        usual,
        grows=True,
    )
    yield Feature(
        "card_amount_deviation",
        money("this card's amounts usually lie within {} of their average", if_missing=HAS_FEW),
        spread,
        grows=True,
    )
    yield Feature(
        "amount_to_usual",
        Wording(
            "the amount is {}× this card's usual[ of {card_usual_amount}]",
            "Amount against the card's usual",
            if_missing=HAS_FEW,
        ),
        ratio(AMOUNT, usual),
    )
    yield Feature(
        "amount_z_score",
        Wording(
            "the amount is {} deviations above this card's usual[ of {card_usual_amount}]",
            "Amount's z-score on the card",
            if_missing=HAS_FEW,
        ),
        _z_score(usual, spread),
    )
    # Hours are points on a circle, so that the mean of 23:00 and 01:00 is midnight.
    angle = HOUR_OF_DAY * (math.tau / 24)
    points = (np.rint(one * 1000) for one in (np.sin(angle), np.cos(angle)))
    usual_angle = Term(np.arctan2, *(card.earlier_sum(one, EVER) for one in points))
    apart = (angle - usual_angle + math.pi) % math.tau - math.pi
    yield Feature(
        "hours_from_usual_hour",
        Wording(
            "it is {} hours from the time of day when this card is usually used",
            "Distance from the usual time of day",
            if_missing=IS_NEW,
        ),
        when(card.earlier_count(EVER) > 0, abs(apart) * (24 / math.tau)),
        grows=True,
    )
    if card.has("merchant_id"):
        yield first_time("is_first_time_at_merchant", card, "merchant_id")


def _against_labels(card: Entity) -> Iterator[Feature]:
    """A thief's spending raises a card's plain average, but not that of its genuine amounts."""
    spent = Spending(card)

    def genuine(whole_numbers: Term) -> Term:
        return card.labels(is_fraud=False, of=spent.if_spent(whole_numbers, 0))

    mean = ratio(genuine(MILLS), genuine(ONE)) / 1000
    z_score = _z_score(mean, _deviation(in_halves(genuine, SQUARE), genuine(ONE), mean))
    is_outlier = z_score > OUTLIER_Z
    earlier_ratio = filled(card.previous(spent.if_spent(ratio(AMOUNT, mean))), 0)
    yield Feature(
        "amount_to_genuine",
        Wording(
            "the amount is {}× this card's usual genuine amount",
            "Amount against the card's genuine ones",
            if_missing=HAS_FEW_GENUINE,
        ),
        ratio(AMOUNT, mean),
    )
    yield Feature(
        "amount_genuine_z_score",
        Wording(
            "the amount is {} deviations above this card's genuine amounts",
            "Amount's z-score among genuine ones",
            if_missing=HAS_FEW_GENUINE,
        ),
        z_score,
    )
    for days in (7, 14):
        yield Feature(
            f"card_outliers_{days}d",
            Wording(f"this card has {{}} unusually large amounts in the last {days} days"),
            card.sum(is_outlier, days * DAY),
            pl.Int32,
        )
    yield Feature(
        "card_max_amount_to_genuine_7d",
        Wording(
            "this card paid up to {}× its usual genuine amount in the last week",
            "Card's greatest excess, 7 days",
        ),
        greater_known(card.earlier_max(earlier_ratio, 7 * DAY), earlier_ratio),
    )
    yield Feature(
        "card_days_since_outlier",
        Wording(
            "this card's last unusually large amount was {} days ago",
            "Time since the card's last outlier",
            if_missing="this card has had no unusually large amount",
        ),
        card.seconds_since(is_outlier) / DAY,
        grows=True,
    )


def _categories(card: Entity) -> Iterator[Feature]:
    yield Feature(
        "amount_to_usual_in_category",
        Wording(
            "the amount is {}× this card's usual in this category",
            "Amount against the usual in its category",
            if_missing="this card has not paid in this category before",
        ),
        ratio(MILLS, Spending(card).usual_amount("category")),
    )
    yield Feature(
        "card_category_share",
        Wording(
            "{} of this card's earlier transactions were in this category",
            unit="share",
            if_missing=IS_NEW,
        ),
        ratio(card.earlier_count(EVER, "category"), card.earlier_count(EVER)),
        grows=True,
    )


def _places(card: Entity) -> Iterator[Feature]:
    """Places are points in space, so that means hold across the poles and the date line."""
    latitude, longitude = (np.radians(number(name)) for name in PLACE)
    axes = (
        np.cos(latitude) * np.cos(longitude),
        np.cos(latitude) * np.sin(longitude),
        np.sin(latitude) + 0 * longitude,
    )
    here = [np.trunc(one * EARTH_RADIUS_METRES) for one in axes]
    placed = card.earlier_sum(is_known(here[0]), EVER)
    usual = [ratio(card.earlier_sum(filled(one, 0), EVER), placed) for one in here]
    x, y, z = (one - mean for one, mean in zip(here, usual, strict=True))
    distance = np.sqrt(x * x + y * y + z * z) / 1000
    centre = usual[0] * usual[0] + usual[1] * usual[1] + usual[2] * usual[2]
    radius = np.sqrt(at_least(EARTH_RADIUS_METRES**2 - centre, 0)) / 1000
    unknown = "the merchant's place, or this card's usual one, is not known"
    yield Feature(
        "km_from_usual_place",
        Wording(
            "the merchant is {} km from where this card is usually used",
            "Distance from the card's usual place",
            if_missing=unknown,
        ),
        distance,
    )
    yield Feature(
        "card_place_deviation_km",
        Wording(
            "this card is usually used within {} km",
            "Card's usual radius",
            if_missing="this card has no usual place yet",
        ),
        radius,
        grows=True,
    )
    yield Feature(
        "place_z_score",
        Wording(
            "the merchant is {}× as far away as this card's usual ones",
            "Distance against the card's usual radius",
            if_missing=unknown,
        ),
        distance / at_least(radius, 5),
    )


def _deviation(squared_mills: Term, count: Term, mean: Term) -> Term:
    variance = squared_mills / 1e6 / count - mean * mean
    return when(count > 1, np.sqrt(at_least(variance, 0)))


def _z_score(mean: Term, deviation: Term) -> Term:
    """The floor keeps a card that always pays the same from seeing every change as extreme."""
    return ratio(AMOUNT - mean, at_least(deviation, abs(mean) / 10))
