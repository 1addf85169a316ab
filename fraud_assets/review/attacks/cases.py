"""Lays an attack out for the analyst: its state, and the cards that it has tried."""

from datetime import timedelta
from typing import NamedTuple

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.base.zones import to_local
from fraud_assets.records.verdicts import in_force
from fraud_assets.review.attacks.grouping import CARD_TESTING, ID, KEYS, TAKEOVER, TIME, summed_up
from fraud_assets.review.desk import COLUMNS, Desk
from fraud_assets.review.queue import RECENT

QUIET = {CARD_TESTING: timedelta(hours=1), TAKEOVER: timedelta(days=2)}
"""An attack counts as running until it has been quiet for this long."""
MEANWHILE = f"""
    select {COLUMNS}, ip_address::text as ip_address,
        transaction_id in (select transaction_id from members) as is_member
    from ledger
    where occurred_at between $first and $last and card_id is not null
        and (is_member or merchant_id = $merchant and not reverses(type, amount))
    order by occurred_at, transaction_id
"""


class AttackCase(NamedTuple):
    attack: Row
    attempts: pl.DataFrame
    cards: pl.DataFrame
    """These include the other cards that were used at its merchant meanwhile."""


def list_attacks(desk: Desk, attempts: pl.DataFrame) -> list[Row]:
    """Returns these attempts' attacks with their state, the newest first."""
    now, state = desk.now(), desk.scorer.state
    verdicts, is_fraud = in_force(state.history.verdicts)[ID, "is_fraud"], pl.col("is_fraud")
    is_mostly_judged = is_fraud.count() >= pl.len() / 2
    # A card that has worked since the verdict is one that no analyst has seen.
    judged_until = TIME.filter(is_fraud.is_not_null()).max()
    is_unseen = pl.col("is_declined").ne_missing(True) & (judged_until < TIME)
    judged = (
        attempts.join(verdicts, ID, "left")
        .group_by("attack_id")
        .agg(
            is_judged=is_mostly_judged & ~is_unseen.any(),
            is_dismissed=is_mostly_judged & ~is_fraud.any(),
        )
    )
    attacks = summed_up(attempts).join(judged, "attack_id").sort("ended_at", descending=True)
    zone = state.snapshot.settings.timezone
    local = (to_local(attacks[f"{end}_at"], zone).alias(end) for end in ("started", "ended"))
    rows = attacks.with_columns(local).rows(named=True)
    for one in rows:
        one["is_running"] = now - one["ended_at"] < QUIET[one["kind"]]
        one["is_blocked"] = any(desk.is_blocked(key, one[key]) for key in KEYS)
        is_stopped = one["is_blocked"] or not one["is_running"]
        needs_analyst = not (one["is_dismissed"] or (one["is_judged"] and is_stopped))
        one["is_open"] = needs_analyst and now - one["ended_at"] <= RECENT
    return rows


def attempts_with(desk: Desk, transaction_id: str) -> pl.DataFrame:
    """Returns the attempts of the attack that this one is part of."""
    return desk.attack_attempts().filter((pl.col(ID) == transaction_id).any().over("attack_id"))


def read_attack(desk: Desk, transaction_id: str) -> AttackCase | None:
    if (members := attempts_with(desk, transaction_id)).is_empty():
        return None
    attack = list_attacks(desk, members)[0]
    with desk.ledger() as ledger:
        rows = ledger.query(
            MEANWHILE,
            members=members[[ID]],
            first=attack["started_at"],
            last=attack["ended_at"],
            merchant=attack["merchant_id"] if attack["kind"] == CARD_TESTING else None,
        )
        rows = desk.detailed(ledger, rows)
    return AttackCase(attack, rows.filter("is_member"), _by_card(rows, attack))


def _by_card(rows: pl.DataFrame, attack: Row) -> pl.DataFrame:
    """An honest customer may be declined during an attack, so a stranger's device is no suspect."""
    is_suspect = pl.col("is_member")
    if device := attack["device_id"]:
        is_from_there = (pl.col("ip_address") == pl.lit(attack["ip_address"])).fill_null(False)
        is_suspect &= (pl.col("device_id").fill_null(device) == device) | is_from_there
    is_approved, is_open = ~pl.col("is_declined"), pl.col("is_fraud").is_null()
    cards = rows.group_by("card_id", "is_member", is_suspect=is_suspect, maintain_order=True).agg(
        pl.first("card_last4", "local_time"),
        pl.last("is_fraud", "settled_by", "note"),
        ids=ID,
        attempts=pl.len(),
        approved=is_approved.sum(),
        unanswered=is_approved.null_count(),
        approved_amount=pl.col("amount").filter(is_approved).sum(),
        is_open=is_open.any(),
    )
    order = ["is_member", "is_open", pl.col("approved") > 0, "is_suspect"]
    return cards.sort(order, descending=True, maintain_order=True)
