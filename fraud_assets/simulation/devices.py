"""Says which device and network address each online payment came from."""

import polars as pl

from fraud_assets.simulation.payments import chance
from fraud_assets.simulation.spending import Random
from fraud_assets.simulation.world import World

CARD, THIEF = pl.col("card"), pl.col("thief")
CARRIER_ADDRESSES = 40


def with_devices(rows: pl.DataFrame, world: World, days: int, random: Random) -> pl.DataFrame:
    """Honest customers share devices and buy new ones too, so neither proves a takeover."""
    count, luck, other_luck = world.cards.height, chance(rows, random), chance(rows, random)
    new_phone_day = pl.Series(random.uniform(0, 5 * days, count))[rows["card"]]
    # Each kind of device has a range of numbers, which are then scrambled.
    stranger = 5 * count + 200_000 + (other_luck * 1_000_000).cast(pl.Int64)
    device = (
        pl.when(THIEF.is_not_null())
        .then(5 * count + THIEF)
        .when(pl.col("is_fraud") | (luck < 0.04))
        .then(stranger)
        .when(luck < 0.2)
        .then(count + CARD // 3)
        .when(pl.col("day") > new_phone_day)
        .then(2 * count + CARD)
        .otherwise(CARD)
    )
    carrier = 3 * count + (other_luck * CARRIER_ADDRESSES).cast(pl.Int64)
    is_away = pl.col("is_fraud") | (luck < 0.04)
    address = (
        pl.when(chance(rows, random) < 0.3)
        .then(carrier)
        .when(is_away)
        .then(device)
        .otherwise(CARD // 3)
    )
    octets = (_scrambled(address) // 256**place % 256 for place in range(3))
    # A third of the online shops pass on nothing about the device.
    is_told = pl.col("is_online") & (pl.col("merchant") % 3 > 0)
    return rows.with_columns(
        device=pl.when(is_told).then(pl.format("D{}", _scrambled(device))),
        ip_address=pl.when(is_told).then(pl.format("10.{}.{}.{}", *octets)),
    )


def _scrambled(number: pl.Expr) -> pl.Expr:
    """An odd factor gives each number below 2²⁴ another, and hides which range it is from."""
    return number * 10_368_889 % 2**24
