"""Joins the bursts that share attempts into attacks, and sums each attack up."""

from collections.abc import Iterable
from typing import Any

import polars as pl

ID, TIME = "transaction_id", pl.col("occurred_at")
CARD_TESTING, TAKEOVER = "card testing", "account takeover"
KEYS = {"merchant_id": "at merchant", "device_id": "from device", "ip_address": "from address"}
ATTEMPTS = pl.Schema(
    {
        "attack_id": pl.String(),
        "kind": pl.String(),
        ID: pl.String(),
        "occurred_at": pl.Datetime("us"),
        **dict.fromkeys(("card_id", "customer_id", *KEYS, "merchant_name"), pl.String()),
        "amount": pl.Float64(),
        "is_declined": pl.Boolean(),
    }
)
MOST = 0.8
"""An attack has a merchant, device or address if this share of its attempts have that one."""


def attacks_of(bursts: Iterable[pl.DataFrame], kind: str) -> pl.DataFrame:
    """Returns the attempts with their `attack_id`. A merchant and a device may see one attack."""
    groups: list[tuple[set[str], pl.DataFrame]] = []
    for burst in bursts:
        ids = set(burst[ID])
        joined = pl.concat([burst, *(rows for own, rows in groups if not own.isdisjoint(ids))])
        groups = [(own, rows) for own, rows in groups if own.isdisjoint(ids)]
        groups.append((set(joined[ID]), joined.unique(ID)))
    named = (
        rows.sort(TIME, ID).with_columns(attack_id=pl.first(ID), kind=pl.lit(kind))
        for _, rows in groups
    )
    return pl.concat([ATTEMPTS.to_frame(), *(rows[ATTEMPTS.names()] for rows in named)])


def summed_up(attempts: pl.DataFrame) -> pl.DataFrame:
    """Returns one row for each attack, the oldest first."""
    is_approved = ~pl.col("is_declined")
    is_at_merchant = pl.col("merchant_id") == _of_most("merchant_id")
    attacks = attempts.group_by("attack_id").agg(
        pl.first("kind"),
        *map(_of_most, KEYS),
        pl.col("merchant_name").filter(is_at_merchant).last(),
        started_at=TIME.min(),
        ended_at=TIME.max(),
        attempts=pl.len(),
        cards=pl.col("card_id").n_unique(),
        approved_cards=pl.col("card_id").filter(is_approved).n_unique(),
        approved_amount=pl.col("amount").filter(is_approved).sum().round(2),
    )
    return attacks.sort("started_at", "attack_id")


def describe_attack(attack: dict[str, Any]) -> str:
    """Names no card, since this goes to the webhook."""
    names = attack | {"merchant_id": attack["merchant_name"] or attack["merchant_id"]}
    places = [f"{words} {names[key]}" for key, words in KEYS.items() if attack[key]]
    return (
        f"{' '.join([attack['kind'].capitalize(), *places[:2]])}: {attack['attempts']:,} attempts "
        f"on {attack['cards']:,} cards since {attack['started_at']:%Y-%m-%d %H:%M} UTC."
    )


def _of_most(key: str) -> pl.Expr:
    commonest = pl.col(key).drop_nulls().mode().min()
    return pl.when((pl.col(key) == commonest).sum() >= MOST * pl.len()).then(commonest).alias(key)
