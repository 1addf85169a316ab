"""Brings the attacks up to date, from the warehouse by night and with the service's rows live."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.review.attacks import bursts
from fraud_assets.review.attacks.grouping import (
    ATTEMPTS,
    CARD_TESTING,
    ID,
    TAKEOVER,
    TIME,
    attacks_of,
    describe_attack,
    summed_up,
)
from fraud_assets.review.ledger import Ledger
from fraud_assets.warehouse.built_until import EARLIEST, current_until, mark_current
from fraud_assets.warehouse.clock import before
from fraud_assets.warehouse.fingerprints import code_digest
from fraud_assets.warehouse.tables import Warehouse

TOLD_WITHIN = 2 * bursts.DAY
"""An attack that ended longer ago than this is history, of which the webhook is not told."""
SLACK = 2 * bursts.DAY
"""A search begins this much early, since a slow burst is what the quick ones before it leave."""
# Currencies differ, so small means a fifth of the median. The oldest rows keep that steady.
SMALL_AMOUNT = """
    select median(amount)::double / 5 from (
        select amount from cleaned_transactions where amount > 0 and is_declined is not true
        order by occurred_at, transaction_id limit 100000
    )
"""
SHARED_DEVICES = """
    from attempts where device_id in (
        select device_id from attempts where occurred_at >= $since and device_id is not null
        group by device_id having count(distinct customer_id) >= $least
    )
    order by occurred_at, transaction_id
"""


class AttackFinder:
    def __init__(self, warehouse: Warehouse) -> None:
        self.small_amount: float = warehouse.value(SMALL_AMOUNT) or 0
        self.first_at: datetime = warehouse.value("select first_at from coverage") or EARLIEST
        self.method = f"{code_digest('attacks')} {self.small_amount} {self.first_at}"

    def stored_until(self, warehouse: Warehouse) -> datetime | None:
        """Returns the time before which no transaction has changed since the last search."""
        return current_until(warehouse, "attack_attempts", self.method)

    def update(self, ledger: Ledger, known: pl.DataFrame, changed_at: datetime) -> pl.DataFrame:
        """Returns all attacks' attempts, of which those before `changed_at` are already `known`."""
        found = ATTEMPTS.to_frame()
        for kind, window, search in (
            (CARD_TESTING, bursts.DAY, self._card_testing),
            (TAKEOVER, bursts.TAKEOVER_WINDOW, self._takeovers),
        ):
            # A new attempt can extend an attack whose last alarm was a window ago.
            cut = max(before(changed_at, window + SLACK), EARLIEST)
            is_open = TIME.max().over("attack_id") >= cut
            earlier = known.filter(kind=kind)
            since = min([cut, *earlier.filter(is_open)["occurred_at"].head(1)]) - SLACK
            new = attacks_of(search(ledger, since, found), kind).filter(is_open)
            is_found_anew = pl.col(ID).is_in(new[ID].implode()).any().over("attack_id")
            found = pl.concat([found, earlier.filter(~is_open, ~is_found_anew), new])
        return found.sort(TIME, ID)

    def _card_testing(
        self, ledger: Ledger, since: datetime, _: pl.DataFrame
    ) -> Iterator[pl.DataFrame]:
        rows = self._attempts(
            ledger,
            bundled.sql("review/probed_attempts"),
            since - bursts.DAY,
            least=bursts.MIN_CARDS,
        )
        for (key, _value), attempts in rows.group_by("key", "value"):
            yield from bursts.testing_bursts(attempts, since, self.first_at, str(key))

    def _takeovers(
        self, ledger: Ledger, since: datetime, tested: pl.DataFrame
    ) -> Iterator[pl.DataFrame]:
        start = since - bursts.TAKEOVER_WINDOW
        rows = self._attempts(ledger, SHARED_DEVICES, start, least=bursts.MIN_CUSTOMERS)
        rows = rows.join(tested, ID, "anti", maintain_order="left")
        for attempts in rows.partition_by("device_id"):
            yield from bursts.takeover_bursts(attempts, since, self.first_at)

    def _attempts(self, ledger: Ledger, select: str, since: datetime, least: int) -> pl.DataFrame:
        return ledger.query(
            f"with attempts as not materialized ({bundled.sql('review/attempts')}) from ({select})",
            start=before(since, bursts.NORMAL + 2 * bursts.DAY),
            since=since,
            small_amount=self.small_amount,
            least=least,
        )


def stored_attempts(warehouse: Warehouse) -> pl.DataFrame:
    has_them = warehouse.has("attack_attempts")
    return warehouse.read("attack_attempts") if has_them else ATTEMPTS.to_frame()


def write_attacks(warehouse: Warehouse) -> pl.DataFrame:
    """Looks again only as far back as the transactions have changed. Returns the attempts."""
    finder = AttackFinder(warehouse)
    until, attempts = finder.stored_until(warehouse), stored_attempts(warehouse)
    if until != datetime.max:
        known = attempts if until else ATTEMPTS.to_frame()
        attempts = finder.update(Ledger(warehouse), known, until or EARLIEST)
        warehouse.write("attack_attempts", attempts)
    warehouse.write("attacks", summed_up(attempts))
    mark_current(warehouse, "attack_attempts", finder.method)
    return attempts


def recent_attacks(attempts: pl.DataFrame, now: datetime) -> Iterator[tuple[str, list[str]]]:
    """Yields what to tell of each attack that is not history, and its transactions."""
    recent = attempts.filter(TIME.max().over("attack_id") >= before(now, TOLD_WITHIN))
    for attack in summed_up(recent).rows(named=True):
        yield describe_attack(attack), recent.filter(attack_id=attack["attack_id"])[ID].to_list()
