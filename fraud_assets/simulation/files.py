"""Simulates what an issuer delivers: an export of transactions, and fraud reports that lag."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from fraud_assets.simulation import spending
from fraud_assets.simulation.world import World

START = datetime(2024, 1, 1)
CARDS, DAYS = 2_000, 120
WARM_DAYS = 30
NAMES = ("transactions.csv", "fraud_reports.csv")
CHANGE_SHARE = 0.5
"""At this share of the period the issuer launches a mobile wallet, and thieves turn to it."""
WALLET_SHARE = 0.3
REVERSAL_SHARE, DOUBLE_SWIPE_SHARE = 0.015, 0.008


@dataclass(frozen=True)
class Simulation:
    """Holds files in the `simulated` layout. Cards have opaque ids, and never a card number."""

    transactions: pl.DataFrame
    reports: pl.DataFrame

    def write(self, folder: Path) -> list[Path]:
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / name for name in NAMES]
        for rows, path in zip((self.transactions, self.reports), paths, strict=True):
            rows.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
        return paths


def simulate(
    cards: int = CARDS, days: int = DAYS, seed: int = 0, start: datetime = START
) -> Simulation:
    random = np.random.default_rng(seed)
    world = World.make(cards, random)
    purchases = pl.concat(
        [
            spending.everyday(world, days, random),
            spending.sprees(world, days, random),
            spending.stolen_cards(world, days, days * CHANGE_SHARE, random),
            spending.card_testing(world, days, random),
            spending.compromised_merchants(world, days, random),
        ]
    ).with_columns(type=pl.lit("purchase"))
    double_swipes = _repeats(purchases, DOUBLE_SWIPE_SHARE, 1 / 1440, random)
    reversals = _repeats(purchases, REVERSAL_SHARE, 1.5, random).with_columns(
        type=pl.lit("reversal")
    )
    rows = pl.concat([purchases, double_swipes, reversals]).filter(pl.col("day") < days)
    rows = rows.sort("day", maintain_order=True)

    def moment(day: pl.Expr) -> pl.Expr:
        return start + pl.duration(seconds=(day * 86_400).cast(pl.Int64))

    rows = rows.hstack(world.cards[rows["card"]]).hstack(world.merchants[rows["merchant"]])
    rows = rows.with_columns(auth_id=_numbered("T", pl.int_range(pl.len()), 9))
    in_person = pl.Series(
        random.choice(["chip", "contactless", "swipe"], rows.height, p=[0.45, 0.5, 0.05])
    )
    wallet_share = pl.when("is_fraud").then(0.9).otherwise(WALLET_SHARE)
    is_wallet = (pl.col("day") >= days * CHANGE_SHARE) & (
        wallet_share > pl.Series(random.random(rows.height))
    )
    transactions = rows.select(
        "auth_id",
        moment(pl.col("day")).alias("authorised_at"),
        _numbered("C", pl.col("card"), 6),
        _numbered("M", pl.col("merchant"), 6),
        pl.col("amount").cast(pl.Decimal(12, 2)),
        "type",
        "category",
        "merchant_country",
        "cvv_ok",
        "credit_limit",
        "home_lat",
        "home_lon",
        "merchant_lat",
        "merchant_lon",
        entry_mode=pl.when("is_online")
        .then(pl.lit("online"))
        .when(is_wallet)
        .then(pl.lit("wallet"))
        .otherwise(in_person),
        card_present=~pl.col("is_online"),
        account_opened=moment(-pl.col("account_age_days")).dt.date(),
    )

    # Most frauds are noticed within days; some only on the monthly statement.
    frauds = rows.filter("is_fraud")
    is_late = random.random(frauds.height) < 0.08
    lag = np.where(
        is_late, random.uniform(10, 45, frauds.height), random.gamma(2, 1.2, frauds.height)
    )
    reported = frauds.with_columns(pl.col("day") + lag).filter(pl.col("day") < days).sort("day")
    reports = reported.select(reported_auth_id="auth_id", reported_at=moment(pl.col("day")))
    return Simulation(transactions, reports)


def continued(now: datetime, count: int, prefix: str) -> Simulation:
    """Returns the next transactions of the built-in cards, moved in time to follow `now`."""
    # The cards and merchants depend only on the seed. Thieves are under way long before these days.
    needed = count // CARDS + 3
    whole = simulate(days=2 * (WARM_DAYS + needed))
    begins = START + timedelta(days=WARM_DAYS + needed)
    begins += timedelta(days=(now - begins).days % 21)
    begins = datetime.combine(begins, now.time())
    shift = now - begins
    rows = whole.transactions.filter(pl.col("authorised_at") > begins).head(count)
    return Simulation(
        rows.with_columns(pl.col("authorised_at") + shift, auth_id=prefix + pl.col("auth_id")),
        whole.reports.with_columns(
            pl.col("reported_at") + shift, reported_auth_id=prefix + pl.col("reported_auth_id")
        ),
    )


def _repeats(
    purchases: pl.DataFrame, share: float, mean_lag_days: float, random: np.random.Generator
) -> pl.DataFrame:
    chosen = purchases.filter(
        ~pl.col("is_fraud") & pl.Series(random.random(purchases.height) < share)
    )
    lag = 1 / 86_400 + random.exponential(mean_lag_days, chosen.height)
    return chosen.with_columns(pl.col("day") + lag)


def _numbered(prefix: str, number: pl.Expr, width: int) -> pl.Expr:
    digits = number.cast(pl.String).str.zfill(width)
    return pl.concat_str(pl.lit(prefix), digits).alias(number.meta.output_name())
