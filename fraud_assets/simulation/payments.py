"""Gives each attempt the rest of its life: a response, and then clearings, reversals or refunds."""

import numpy as np
import polars as pl

from fraud_assets.simulation.spending import Random
from fraud_assets.simulation.world import World

DAY, AMOUNT, IS_FRAUD = pl.col("day"), pl.col("amount"), pl.col("is_fraud")
IS_APPROVED = pl.col("response") == "00"
NO_FUNDS_SHARE, BLOCKED_FRAUD_SHARE, RETRY_SHARE = 0.04, 0.12, 0.5
VOID_SHARE, SPLIT_SHARE, OFFLINE_SHARE, REFUND_SHARE = 0.012, 0.02, 0.002, 0.015
CARD_LIFE_DAYS = 1_100


def chance(rows: pl.DataFrame, random: Random) -> pl.Expr:
    return pl.lit(pl.Series(random.random(rows.height)))


def answered(attempts: pl.DataFrame, world: World, random: Random) -> pl.DataFrame:
    """Adds ISO 8583 responses, and the retries of cardholders who were declined."""
    shortness = pl.Series(random.gamma(0.5, 2, world.cards.height))[attempts["card"]]
    response = (
        pl.when(~pl.col("cvv_ok") & (chance(attempts, random) < 0.9))
        .then(pl.lit("N7"))
        .when(chance(attempts, random) < NO_FUNDS_SHARE * shortness)
        .then(pl.lit("51"))
        .when(
            chance(attempts, random) < pl.when(IS_FRAUD).then(BLOCKED_FRAUD_SHARE).otherwise(0.01)
        )
        .then(pl.lit("05"))
        .otherwise(pl.lit("00"))
    )
    rows = attempts.with_columns(response=response)
    retries = rows.filter(~IS_APPROVED, ~IS_FRAUD, chance(rows, random) < RETRY_SHARE)
    retries = retries.with_columns(
        day=DAY + (20 + 200 * chance(retries, random)) / 86_400,
        response=pl.when(chance(retries, random) < 0.7).then(pl.lit("00")).otherwise("response"),
    )
    return pl.concat([rows, retries.with_columns(cvv_ok=pl.col("cvv_ok") | IS_APPROVED)])


def with_reissues(rows: pl.DataFrame, world: World, random: Random) -> pl.DataFrame:
    """Adds `card_number`. A card is replaced when it expires, or once its fraud is reported."""
    count = world.cards.height
    expires = pl.Series(random.uniform(0, CARD_LIFE_DAYS, count))[rows["card"]]
    blocked = pl.col("reported").filter(IS_FRAUD & IS_APPROVED).min().over("card") + 0.5
    replaced = pl.min_horizontal(expires, blocked)
    # For some days, the thief goes on trying the number that has been blocked.
    is_stopped = (IS_FRAUD & (DAY - blocked).is_between(0, 3)).fill_null(False)
    return rows.with_columns(
        card_number=pl.col("card") + count * ((replaced < DAY) & ~is_stopped),
        response=pl.when(is_stopped).then(pl.lit("43")).otherwise("response"),
    )


def with_later_steps(attempts: pl.DataFrame, random: Random) -> pl.DataFrame:
    """Returns all the log's rows. Those of one payment share its `payment` number."""
    rows = attempts.with_row_index("payment").with_columns(type=pl.lit("authorisation"))
    approved = rows.filter(IS_APPROVED)
    is_void = ~IS_FRAUD & (chance(approved, random) < VOID_SHARE)
    voided, kept = approved.filter(is_void), approved.filter(~is_void)

    category, luck = pl.col("category"), chance(kept, random)
    final = (
        pl.when((category == "restaurants") & (luck < 0.5))
        .then(1.1 + luck / 4)
        .when((category == "fuel") & (luck < 0.3))
        .then(0.5 + luck)
        .otherwise(1)
    )
    wait = pl.Series(random.gamma(3, 0.45, kept.height)) * pl.when(category == "travel").then(
        3
    ).otherwise(1)
    kept = kept.with_columns(
        final=(AMOUNT * final).round(2),
        cleared=DAY + 0.1 + wait,
        first_part=pl.when(chance(kept, random) < SPLIT_SHARE).then(0.6).otherwise(1),
    ).with_columns(first_part=(pl.col("final") * pl.col("first_part")).round(2))
    final, cleared, first_part = pl.col("final"), pl.col("cleared"), pl.col("first_part")
    refunded = kept.filter(~IS_FRAUD, chance(kept, random) < REFUND_SHARE)
    returned = (final * (2 * chance(refunded, random)).clip(0.2, 1)).round(2)
    steps = [
        _step(voided, "reversal", DAY + chance(voided, random), AMOUNT),
        _step(kept.filter(final < AMOUNT), "reversal", DAY + 0.005, AMOUNT - final),
        _step(kept, "clearing", cleared, first_part),
        _step(kept.filter(first_part < final), "clearing", cleared + 2, final - first_part),
        _step(refunded, "refund", cleared + 2 + 20 * chance(refunded, random), returned),
    ]
    # A terminal on a plane or a ferry asks nobody, and its payment is first seen as a clearing.
    is_plain = (final == AMOUNT) & (first_part == final) & ~IS_FRAUD
    offline = kept.filter(is_plain, chance(kept, random) < OFFLINE_SHARE)
    asked = rows.join(offline, on="payment", how="anti", maintain_order="left")
    return pl.concat([asked, *(step.select(rows.columns) for step in steps)])


def _step(payments: pl.DataFrame, kind: str, day: pl.Expr, amount: pl.Expr) -> pl.DataFrame:
    return payments.with_columns(type=pl.lit(kind), day=day, amount=amount.round(2))


def report_lags(count: int, random: Random) -> np.ndarray:
    """Most frauds are noticed within days, and some only on the monthly statement."""
    is_late = random.random(count) < 0.08
    return np.where(is_late, random.uniform(10, 45, count), random.gamma(2, 1.2, count))
