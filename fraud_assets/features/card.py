"""Defines the features of a card's history."""

import math
from collections.abc import Iterator

import polars as pl

from fraud_assets.features.declines import Spending
from fraud_assets.features.feature import Feature, ratio, reading
from fraud_assets.features.timeline import CLOCK, DAY, EVER, HOUR, Timeline

WINDOWS = {
    "1h": ("hour", HOUR),
    "6h": ("6 hours", 6 * HOUR),
    "1d": ("day", DAY),
    "7d": ("7 days", 7 * DAY),
    "30d": ("30 days", 30 * DAY),
}
PLACE = ("merchant_latitude", "merchant_longitude")
EARTH_RADIUS_METRES = 6_371_000
# An amount this many deviations above the card's genuine ones is an outlier.
OUTLIER_Z = 3

AMOUNT, MILLS, SQUARE = pl.col("amount"), pl.col("mills"), pl.col("square")
IS_FIRST_VISIT = pl.col("is_first_visit")


def card_features(card: Timeline) -> Iterator[Feature]:
    amount = AMOUNT.cast(pl.Float64)
    mills = (amount * 1000).round().cast(pl.Int64)
    card.add(
        amount=amount,
        mills=mills,
        square=mills.cast(pl.Int128) * mills,
        hour=pl.col("local_time").dt.hour(),
    )
    if "merchant_id" in card.rows.columns:
        is_first = pl.struct("key", "merchant_id").is_first_distinct()
        card.add(is_first_visit=pl.when(pl.col("merchant_id").is_not_null()).then(is_first))
    yield from _recent_spending(card)
    yield from _bursts(card)
    yield from _habits(card)
    yield from _against_labels(card)
    yield from Spending(card).features("card")
    if "category" in card.rows.columns:
        yield from reading(_categories(card), "category")
    if set(PLACE) <= set(card.rows.columns):
        yield from reading(_places(card), *PLACE)


def _recent_spending(card: Timeline) -> Iterator[Feature]:
    spent = Spending(card)
    for suffix, (span, window) in WINDOWS.items():
        yield Feature(
            f"card_count_{suffix}",
            f"this card has {{}} transactions in the last {span}",
            card.count(window),
            pl.Int32,
        )
        yield Feature(
            f"card_mean_amount_{suffix}",
            f"this card's mean amount over the last {span} is {{}}",
            spent.sum(MILLS, window) / spent.count(window) / 1000,
            pl.Float64,
        )
        yield Feature(
            f"card_max_amount_{suffix}",
            f"this card's largest amount in the last {span} is {{}}",
            spent.max("amount", window),
        )
    # Night starts earlier here than in is_night: thieves work while the cardholder sleeps.
    is_late = (pl.col("hour") >= 22) | (pl.col("hour") <= 6)
    yield Feature(
        "card_night_spending_2d",
        "this card spent {} between 22:00 and 06:59 in the last two days",
        spent.sum(MILLS * is_late, 2 * DAY) / 1000,
    )
    yield Feature(
        "card_hours_since_last",
        "this card was last used {} hours ago",
        (CLOCK - card.previous(CLOCK)) / HOUR,
    )
    for steps, which in enumerate(("last", "second last", "third last"), start=1):
        yield Feature(
            f"card_previous_amount_{steps}",
            f"this card's {which} amount was {{}}",
            card.previous(AMOUNT, steps),
        )
        yield Feature(
            f"card_previous_hour_{steps}",
            f"this card's {which} transaction was in hour {{}}",
            card.previous(pl.col("hour"), steps),
            pl.Int8,
        )
        if "category" in card.rows.columns:
            yield Feature(
                f"card_previous_category_{steps}",
                f"this card's {which} category was {{}}",
                card.previous(pl.col("category"), steps),
                pl.String,
                reads=("category",),
            )


def _bursts(card: Timeline) -> Iterator[Feature]:
    """Whatever thieves buy, they hurry, repeat themselves, and go where the cardholder does not."""
    yield Feature(
        "card_last_day_share",
        "the last day has a share of {} in this card's transactions of 30 days",
        card.count(DAY) / card.count(30 * DAY),
    )
    yield Feature(
        "amount_to_previous",
        "the amount is {}× this card's last one",
        ratio(AMOUNT, card.previous(AMOUNT)),
    )
    spent = Spending(card)
    count = spent.count(6 * HOUR)
    mean = spent.sum(MILLS, 6 * HOUR) / count / 1000
    yield Feature(
        "card_amount_variation_6h",
        "this card's amounts of the last 6 hours deviate by {}× their mean",
        ratio(_deviation(spent.sum(SQUARE, 6 * HOUR), count, mean), mean),
    )
    for suffix in ("6h", "1d") if "merchant_id" in card.rows.columns else ():
        span, window = WINDOWS[suffix]
        yield Feature(
            f"card_new_merchants_{suffix}",
            f"this card was new at {{}} merchants in the last {span}",
            card.sum(IS_FIRST_VISIT.fill_null(False).cast(pl.Int32), window),
            pl.Int32,
            grows=True,
            reads=("merchant_id",),
        )


def _habits(card: Timeline) -> Iterator[Feature]:
    spent = Spending(card)
    earlier = spent.count(EVER) - 1
    card.add(usual=ratio(spent.sum(MILLS, EVER) - MILLS, earlier) / 1000)
    card.add(spread=_deviation(spent.sum(SQUARE, EVER) - SQUARE, earlier, pl.col("usual")))
    usual, spread = pl.col("usual"), pl.col("spread")
    yield Feature("card_usual_amount", "this card's earlier amounts average {}", usual, grows=True)
    yield Feature(
        "card_amount_deviation", "this card's earlier amounts deviate by {}", spread, grows=True
    )
    yield Feature("amount_to_usual", "the amount is {}× this card's usual", ratio(AMOUNT, usual))
    yield Feature(
        "amount_z_score",
        "the amount is {} deviations above this card's usual",
        _z_score(usual, spread),
    )
    # Hours are points on a circle, so that the mean of 23:00 and 01:00 is midnight.
    angle = pl.col("hour") * (math.tau / 24)
    points = ((one * 1000).round().cast(pl.Int64) for one in (angle.sin(), angle.cos()))
    usual_angle = pl.arctan2(*((card.sum(one, EVER) - one).cast(pl.Float64) for one in points))
    apart = (angle - usual_angle + math.pi) % math.tau - math.pi
    yield Feature(
        "hours_from_usual_hour",
        "it is {} hours from the time of day when this card is usually used",
        pl.when(card.count(EVER) > 1).then(apart.abs() * (24 / math.tau)),
        grows=True,
    )
    if "merchant_id" in card.rows.columns:
        yield Feature(
            "is_first_time_at_merchant",
            "this card's first time at this merchant",
            IS_FIRST_VISIT,
            pl.Boolean,
            grows=True,
            reads=("merchant_id",),
        )


def _against_labels(card: Timeline) -> Iterator[Feature]:
    """A thief's spending raises a card's plain average, but not that of its genuine amounts."""
    spent = Spending(card)
    genuine = card.known(is_fraud=False, of=spent.is_spent)
    count, mean = genuine.count(), pl.col("genuine_mean")
    card.add(genuine_mean=ratio(genuine.sum("mills"), count) / 1000)
    card.add(genuine_z=_z_score(mean, _deviation(genuine.sum("square"), count, mean)))
    card.add(
        is_outlier=(pl.col("genuine_z") > OUTLIER_Z).fill_null(False),
        earlier_ratio=card.previous(spent.if_spent(ratio(AMOUNT, mean))).fill_null(0),
    )
    yield Feature(
        "amount_to_genuine",
        "the amount is {}× this card's usual genuine amount",
        ratio(AMOUNT, mean),
    )
    yield Feature(
        "amount_genuine_z_score",
        "the amount is {} deviations above this card's genuine amounts",
        pl.col("genuine_z"),
    )
    for days in (7, 14):
        yield Feature(
            f"card_outliers_{days}d",
            f"this card has {{}} unusually large amounts in the last {days} days",
            card.sum(pl.col("is_outlier").cast(pl.Int32), days * DAY),
            pl.Int32,
        )
    yield Feature(
        "card_max_amount_to_genuine_7d",
        "this card paid up to {}× its usual genuine amount in the last week",
        card.max("earlier_ratio", 7 * DAY),
    )
    last_outlier = pl.when("is_outlier").then(CLOCK).forward_fill().shift()
    yield Feature(
        "card_days_since_outlier",
        "this card's last unusually large amount was {} days ago",
        card.days_since(last_outlier),
        grows=True,
    )
    frauds = card.known(is_fraud=True)
    yield Feature(
        "card_known_frauds", "this card has {} known frauds", frauds.count(), pl.Int32, grows=True
    )
    yield Feature(
        "card_days_since_fraud",
        "this card's last known fraud was {} days ago",
        card.days_since(frauds.newest_transaction()),
        grows=True,
    )


def _categories(card: Timeline) -> Iterator[Feature]:
    same = ("key", "category")
    earlier = pl.int_range(pl.len()).over(same)
    mills = Spending(card).if_spent(MILLS)
    paid, purchases = mills.fill_null(0), mills.is_not_null().cast(pl.Int64)
    usual = ratio(*(one.cum_sum().over(same) - one for one in (paid, purchases)))
    yield Feature(
        "amount_to_usual_in_category",
        "the amount is {}× this card's usual in this category",
        ratio(MILLS, usual),
    )
    yield Feature(
        "card_category_share",
        "this category has a share of {} in this card's earlier transactions",
        ratio(earlier, card.count(EVER) - 1),
        grows=True,
    )


def _places(card: Timeline) -> Iterator[Feature]:
    """Places are points in space, so that means hold across the poles and the date line."""
    latitude, longitude = (pl.col(name).radians() for name in PLACE)
    axes = {
        "x": latitude.cos() * longitude.cos(),
        "y": latitude.cos() * longitude.sin(),
        "z": latitude.sin() + 0 * longitude,
    }
    scaled = {axis: unit * EARTH_RADIUS_METRES for axis, unit in axes.items()}
    card.add(**{axis: at.cast(pl.Int64, strict=False) for axis, at in scaled.items()})
    is_placed = pl.col("x").is_not_null().cast(pl.Int64)
    metres = {axis: pl.col(axis).fill_null(0) for axis in axes}
    card.add(placed=card.sum(is_placed, EVER) - is_placed)
    totals = {axis: card.sum(at, EVER) - at for axis, at in metres.items()}
    card.add(**{f"mean_{axis}": ratio(total, pl.col("placed")) for axis, total in totals.items()})
    x, y, z = (pl.col(axis) - pl.col(f"mean_{axis}") for axis in axes)
    centre = pl.col("mean_x") ** 2 + pl.col("mean_y") ** 2 + pl.col("mean_z") ** 2
    card.add(
        distance=(x**2 + y**2 + z**2).sqrt() / 1000,
        radius=(EARTH_RADIUS_METRES**2 - centre).clip(0).sqrt() / 1000,
    )
    distance, radius = pl.col("distance"), pl.col("radius")
    yield Feature(
        "km_from_usual_place",
        "the merchant is {} km from where this card is usually used",
        distance,
    )
    yield Feature(
        "card_place_deviation_km", "this card is usually used within {} km", radius, grows=True
    )
    yield Feature(
        "place_z_score",
        "the merchant is {}× as far away as this card's usual ones",
        distance / radius.clip(5),
    )


def _deviation(squared_mills: pl.Expr, count: pl.Expr, mean: pl.Expr) -> pl.Expr:
    variance = squared_mills.cast(pl.Float64) / 1e6 / count - mean**2
    return pl.when(count > 1).then(variance.clip(0).sqrt())


def _z_score(mean: pl.Expr, deviation: pl.Expr) -> pl.Expr:
    """The floor keeps a card that always pays the same from seeing every change as extreme."""
    return ratio(AMOUNT - mean, deviation.clip(lower_bound=mean.abs() / 10))
