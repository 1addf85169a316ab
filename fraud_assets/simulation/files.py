"""Simulates what an issuer delivers: a log of transactions, and fraud reports that lag."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from fraud_assets.simulation import attacks, payments, spending
from fraud_assets.simulation.devices import with_devices
from fraud_assets.simulation.spending import Random
from fraud_assets.simulation.world import World

START = datetime(2024, 1, 1)
CARDS, DAYS = 2_000, 120
WARM_DAYS = 30
NAMES = ("transactions.csv", "fraud_reports.csv")
CHANGE_SHARE = 0.5
"""At this share of the period the issuer launches a mobile wallet, and thieves turn to it."""
WALLET_SHARE = 0.3
REVERSAL_SHARE, DOUBLE_SWIPE_SHARE = 0.015, 0.008
LOG_COLUMNS = ("original_id", "response", "customer", "device", "ip_address", "merchant_name")
DAY = pl.col("day")


@dataclass(frozen=True)
class Simulation:
    """Holds files in a shipped layout. Cards have opaque ids, and never a card number."""

    transactions: pl.DataFrame
    reports: pl.DataFrame

    def write(self, folder: Path) -> list[Path]:
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / name for name in NAMES]
        for rows, path in zip((self.transactions, self.reports), paths, strict=True):
            rows.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
        return paths


def simulate(
    cards: int = CARDS,
    days: int = DAYS,
    seed: int = 0,
    start: datetime = START,
    *,
    as_log: bool = True,
) -> Simulation:
    """Simulates a processor's log or, without `as_log`, a plain export of purchases."""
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
    )
    double_swipes = _repeats(purchases, DOUBLE_SWIPE_SHARE, 1 / 1440, random)
    if as_log:
        return _log(pl.concat([purchases, double_swipes]), world, days, start, random)
    reversals = _repeats(purchases, REVERSAL_SHARE, 1.5, random)
    types = [(purchases, "purchase"), (double_swipes, "purchase"), (reversals, "reversal")]
    rows = pl.concat(one.with_columns(type=pl.lit(kind)) for one, kind in types)
    return _export(rows, world, days, start, random)


def _export(
    rows: pl.DataFrame, world: World, days: int, start: datetime, random: Random
) -> Simulation:
    rows = _with_details(_in_order(rows, days), world, days, random)
    frauds = rows.filter("is_fraud")
    frauds = frauds.with_columns(reported=DAY + payments.report_lags(frauds.height, random))
    return Simulation(_transactions(rows, start), _reports(frauds, days, start))


def _log(
    purchases: pl.DataFrame, world: World, days: int, start: datetime, random: Random
) -> Simulation:
    attempts = [
        purchases,
        attacks.card_testing(world, days, random),
        attacks.takeovers(world, days, random),
        attacks.breaches(world, days, purchases.filter(~pl.col("is_fraud")), random),
    ]
    rows = payments.answered(pl.concat(attempts, how="diagonal"), world, random)
    rows = with_devices(_with_details(rows, world, days, random), world, days, random)
    rows = rows.with_columns(reported=DAY + payments.report_lags(rows.height, random))
    rows = payments.with_later_steps(payments.with_reissues(rows, world, random), random)
    is_first = pl.col("payment").is_first_distinct()
    rows = _in_order(rows, days).with_columns(
        customer=_numbered("U", pl.col("card"), 6),
        card="card_number",
        original_id=pl.when(~is_first).then(pl.col("auth_id").first().over("payment")),
        merchant_name=pl.format("{} {}", pl.col("category").str.to_titlecase(), "merchant"),
    )
    # A dispute names the clearing, and so cannot come before it.
    disputed = rows.filter("is_fraud", type="clearing").unique(
        "payment", keep="first", maintain_order=True
    )
    disputed = disputed.with_columns(reported=pl.max_horizontal("reported", DAY + 0.1))
    transactions = _transactions(rows, start).hstack(rows.select(LOG_COLUMNS))
    return Simulation(transactions, _reports(disputed, days, start))


def _in_order(rows: pl.DataFrame, days: int) -> pl.DataFrame:
    rows = rows.filter(days > DAY).sort("day", maintain_order=True)
    return rows.with_columns(auth_id=_numbered("T", pl.int_range(pl.len()), 9))


def _with_details(rows: pl.DataFrame, world: World, days: int, random: Random) -> pl.DataFrame:
    rows = rows.hstack(world.cards[rows["card"]]).hstack(world.merchants[rows["merchant"]])
    in_person = random.choice(["chip", "contactless", "swipe"], rows.height, p=[0.45, 0.5, 0.05])
    wallet_share = pl.when("is_fraud").then(0.9).otherwise(WALLET_SHARE)
    is_wallet = (days * CHANGE_SHARE <= DAY) & (wallet_share > payments.chance(rows, random))
    return rows.with_columns(
        entry_mode=pl.when("is_online")
        .then(pl.lit("online"))
        .when(is_wallet)
        .then(pl.lit("wallet"))
        .otherwise(pl.Series(in_person))
    )


def _transactions(rows: pl.DataFrame, start: datetime) -> pl.DataFrame:
    return rows.select(
        "auth_id",
        _moment(DAY, start).alias("authorised_at"),
        _numbered("C", pl.col("card"), 6),
        _numbered("M", pl.col("merchant"), 6),
        pl.col("amount").cast(pl.Decimal(12, 2)),
        *("type", "category", "merchant_country", "cvv_ok", "credit_limit"),
        *("home_lat", "home_lon", "merchant_lat", "merchant_lon", "entry_mode"),
        card_present=~pl.col("is_online"),
        account_opened=_moment(-pl.col("account_age_days"), start).dt.date(),
    )


def _reports(frauds: pl.DataFrame, days: int, start: datetime) -> pl.DataFrame:
    reported = frauds.filter(pl.col("reported") < days).sort("reported")
    return reported.select(
        reported_auth_id="auth_id", reported_at=_moment(pl.col("reported"), start)
    )


def _moment(day: pl.Expr, start: datetime) -> pl.Expr:
    return start + pl.duration(seconds=(day * 86_400).cast(pl.Int64))


def continued(now: datetime, count: int, prefix: str, *, as_log: bool) -> Simulation:
    """Returns the next rows of the built-in cards, moved in time to follow `now`."""
    # The cards and merchants depend only on the seed. Thieves are under way long before these days.
    needed = count // CARDS + 3
    whole = simulate(days=2 * (WARM_DAYS + needed), as_log=as_log)
    begins = START + timedelta(days=WARM_DAYS + needed)
    begins += timedelta(days=(now - begins).days % 21)
    begins = datetime.combine(begins, now.time())
    shift, reports = now - begins, whole.reports
    rows = whole.transactions.filter(pl.col("authorised_at") > begins)
    if as_log:
        original = pl.col("original_id")
        rows = rows.filter(original.is_null() | original.is_in(rows["auth_id"].implode()))
        # The stream may end before a fraud clears, so its report names the authorisation.
        authorisations = dict(whole.transactions["auth_id", "original_id"].drop_nulls().rows())
        reports = reports.with_columns(pl.col("reported_auth_id").replace(authorisations))
    ids = (prefix + pl.col("^(auth|original|reported_auth)_id$")).name.keep()
    return Simulation(
        rows.head(count).with_columns(ids, pl.col("authorised_at") + shift),
        reports.with_columns(ids, pl.col("reported_at") + shift),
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
