"""Builds the tables of breached merchants and exposed cards, and the list of cards to reissue."""

from datetime import datetime, time, timedelta
from functools import cache
from typing import Any

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.review.breaches.scan import (
    MIN_VICTIMS,
    SOONEST,
    Breach,
    find_breaches,
    with_weights,
)
from fraud_assets.review.ledger import Ledger
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.built_until import EARLIEST
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.views import from_start

SEARCHED = timedelta(days=270)
"""A night looks no further back, so that its cost does not grow."""
CARD, MERCHANT, REISSUE_FILE = "card_id", "merchant_id", "exposed_cards.csv"
BREACHES = pl.Schema(
    {
        MERCHANT: pl.String(),
        "exposed_from": pl.Datetime("us"),
        "exposed_until": pl.Datetime("us"),
        "probability": pl.Float64(),
        "cards": pl.Int64(),
        "defrauded_cards": pl.Int64(),
        "expected_cards": pl.Float64(),
        "merchant_name": pl.String(),
    }
)
EXPOSED = pl.Schema(
    {
        CARD: pl.String(),
        MERCHANT: pl.String(),
        "has_fraud": pl.Boolean(),
        "risk": pl.Float64(),
        "first_used_at": pl.Datetime("us"),
    }
)
USED_THERE = """
    select card_id, merchant_id, day, min(occurred_at) as first_used_at from purchases
    where merchant_id = $merchant group by all
"""
# The thief's own purchases would make all victims look alike.
CUSTOMERS = """
    select distinct card_id, merchant_id from purchases inner join cards using (card_id)
    where is_approved and day + $soonest <= last_day
"""
NAME = "select arg_max(merchant_name::text, occurred_at) from ledger where merchant_id = $merchant"
WITH_EXPOSED = """
    from breached_merchants as breaches
    semi join (from exposed_cards where {column} = $value) as own
        on own.merchant_id = breaches.merchant_id
        and own.first_used_at between breaches.exposed_from and breaches.exposed_until
"""
TO_REISSUE = """
    select card_id, arg_max(card_last4::text, occurred_at) as card_last4,
        arg_max(customer_id::text, occurred_at) as customer_id, round(any_value(risk), 3) as risk,
        any_value(exposed.merchant_id) as merchant_id, any_value(first_used_at) as first_used_at,
        max(occurred_at) as last_seen_at
    from (
        from exposed_cards where not has_fraud
        qualify row_number() over (partition by card_id order by risk desc, merchant_id) = 1
    ) as exposed
    inner join ledger using (card_id)
    group by card_id order by risk desc, last_seen_at desc, card_id
"""


class BreachSearch:
    """Searches the time up to `end`, by the frauds that `final_labels` has."""

    def __init__(self, warehouse: Warehouse, end: datetime) -> None:
        first_at = warehouse.value("select first_at from coverage") or EARLIEST
        self.warehouse, self.end = warehouse, max(end, first_at)
        self.start = datetime.combine(max(clock.before(end, SEARCHED), first_at), time.min)
        self.frauds = warehouse.query(
            from_start(bundled.sql("review/breach_frauds")), start=self.start, end=self.end
        )

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns `breached_merchants` and `exposed_cards`."""
        rows, exposed = [], [EXPOSED.to_frame()]
        for one in self._breaches():
            exposed.append(cards := self._exposed_by(one))
            first, last = (self.start + timedelta(day) for day in (one.first_day, one.last_day + 1))
            name = Ledger(self.warehouse).query(NAME, merchant=one.merchant_id).item()
            counts = cards.height, one.defrauded_cards, one.expected_cards
            until = last - timedelta(microseconds=1)
            rows.append((one.merchant_id, first, until, one.probability, *counts, name))
        cards = pl.concat(exposed).sort("risk", CARD, MERCHANT, descending=[True, False, False])
        breaches = pl.DataFrame(rows, BREACHES, orient="row")
        return breaches.sort("probability", descending=True, maintain_order=True), cards

    def _breaches(self) -> list[Breach]:
        if self.frauds.filter("is_clue")[CARD].n_unique() < MIN_VICTIMS:
            return []
        cards = with_weights(self._query(bundled.sql("review/breach_cards")))
        merchants = self._query("select count(distinct merchant_id) from purchases").item()
        days = (self.end - self.start).days + 1
        with self.warehouse.seeing(cards=cards.drop("defrauded_at")):
            select = bundled.sql("review/breach_visits")
            visits = self._query(select, least=MIN_VICTIMS, soonest=SOONEST)
            customers = cache(lambda: self._query(CUSTOMERS, soonest=SOONEST))
            return list(find_breaches(cards, visits, merchants, days, customers))

    def _exposed_by(self, breach: Breach) -> pl.DataFrame:
        """A declined card's details are taken too, though the scan has left it out."""
        visits = self._query(USED_THERE, merchant=breach.merchant_id)
        inside = visits.filter(pl.col("day").is_between(breach.first_day, breach.last_day))
        cards = inside.group_by(CARD, MERCHANT).agg(pl.min("first_used_at"))
        # Nobody disputes a declined attempt, so nothing else would get that card reissued.
        approved = self.frauds.filter("is_approved")
        last_frauds = approved.group_by(CARD).agg(fraud_at=pl.max("occurred_at"))
        cards = cards.join(breach.risks(visits), CARD).join(last_frauds, CARD, "left")
        has_fraud = (pl.col("fraud_at") >= pl.col("first_used_at")).fill_null(False)
        return cards.with_columns(has_fraud=has_fraud)[EXPOSED.names()]

    def _query(self, select: str, **parameters: object) -> pl.DataFrame:
        purchases = bundled.sql("review/breach_purchases")
        with self.warehouse.seeing(frauds=self.frauds):
            return self.warehouse.query(
                f"with purchases as not materialized ({purchases}) from ({select})",
                start=self.start,
                end=self.end,
                **parameters,
            )


def write_breaches(warehouse: Warehouse) -> pl.DataFrame:
    """Returns the breaches that the last warehouse did not suspect."""
    breaches, exposed = BreachSearch(warehouse, clock.now(warehouse)).tables()
    same = breaches.join(stored_breaches(warehouse), MERCHANT, suffix="_then").filter(
        pl.col("exposed_from") <= pl.col("exposed_until_then"),
        pl.col("exposed_until") >= pl.col("exposed_from_then"),
    )
    new = breaches.join(same, [MERCHANT, "exposed_from"], "anti", maintain_order="left")
    warehouse.write("breached_merchants", breaches)
    warehouse.write("exposed_cards", exposed)
    return new


def stored_breaches(warehouse: Warehouse) -> pl.DataFrame:
    has_them = warehouse.has("breached_merchants")
    return warehouse.read("breached_merchants") if has_them else BREACHES.to_frame()


def to_reissue(ledger: Ledger) -> pl.DataFrame:
    """Returns each exposed card that has no known fraud yet, the highest risk first."""
    return ledger.query(TO_REISSUE)


def describe_breach(breach: dict[str, Any]) -> str:
    return (
        f"Suspected breach at merchant {breach['merchant_name'] or breach[MERCHANT]} from "
        f"{breach['exposed_from']:%Y-%m-%d} to {breach['exposed_until']:%Y-%m-%d}: "
        f"{breach['defrauded_cards']:,} of its {breach['cards']:,} cards were later defrauded "
        f"elsewhere, where {breach['expected_cards']:,.0f} would be usual."
    )


def breaches_of(warehouse: Warehouse, column: str, value: str) -> pl.DataFrame:
    """Returns the breaches at a merchant, or those that have exposed a card."""
    breaches = stored_breaches(warehouse)
    if column not in (CARD, MERCHANT) or breaches.is_empty():
        return breaches.clear()
    return warehouse.query(WITH_EXPOSED.format(column=column), value=value)
