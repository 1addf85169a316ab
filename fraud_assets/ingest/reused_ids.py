"""Tells a correction or a retry from another transaction that came with the same id.

Authorisation codes have six digits, and some processors start their numbers again. Such a
transaction keeps the id that it came with, and gets a suffix that sets it apart.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from fraud_assets.base.digest import digest
from fraud_assets.base.schema import REUSED_ID_SUFFIX, SHARED_ID_SUFFIX
from fraud_assets.ingest.values.numbers import MONEY
from fraud_assets.records.deliveries import Delivery, DeliveryRecords

CORRECTED_WITHIN = timedelta(days=14)
"""A correction may move a transaction's time, as to the day of its posting, but no further."""
CODE = re.compile(r"\d{4,6}|[0-9A-Z]{6}")
"""An id as short as an authorisation code recurs by chance."""
PLACEHOLDER = re.compile(r"0+|9{6,}")
WITHOUT_KEY = "without the key"
"""This replaces the mapping digest of rows whose cards were tokenised without the key."""
ID = pl.col("transaction_id")
GIVEN_ID = ID.str.replace(REUSED_ID_SUFFIX, "").alias("given_id")
TRAITS = pl.Schema(
    {
        "transaction_id": pl.String(),
        "card_id": pl.String(),
        "merchant_id": pl.String(),
        "occurred_at": pl.Datetime("us"),
        "amount": MONEY,
        "mapping": pl.String(),
        "card_last4": pl.String(),
        "delivery": pl.Int32(),
        "is_declined": pl.Boolean(),
    }
)


class Traits(NamedTuple):
    transaction_id: str
    card_id: str | None
    merchant_id: str | None
    occurred_at: datetime
    amount: Decimal
    mapping: str | None
    """This is the digest of the mapping that the row was read with."""
    card_last4: str | None = None
    delivery: int | None = None
    """This is None for rows that arrive together, in one new file or at the service."""
    is_declined: bool | None = None

    @property
    def given_id(self) -> str:
        return given_id(self.transaction_id)

    @property
    def is_reused(self) -> bool:
        return self.given_id != self.transaction_id

    @property
    def is_attempt(self) -> bool:
        return not re.search(SHARED_ID_SUFFIX, self.given_id)

    def may_be(self, other: "Traits") -> bool:
        """Returns whether this row, which has the other's id, repeats or corrects it."""
        if abs(self.occurred_at - other.occurred_at) > CORRECTED_WITHIN:
            return False
        is_same_time = self.occurred_at == other.occurred_at
        is_same_amount = self.amount == other.amount
        if self.mapping != other.mapping and (is_same_time or is_same_amount):
            # Another mapping may give the same card another id.
            return True
        if _differ(self.card_id, other.card_id) or _differ(self.card_last4, other.card_last4):
            return False
        if _differ(self.merchant_id, other.merchant_id) and not is_same_time:
            return False
        if not self.is_attempt:
            # A purchase may be cleared or reversed in several parts, which all have its id.
            return is_same_time and (is_same_amount or self.delivery != other.delivery)
        first, second = sorted((self, other), key=lambda one: one.occurred_at)
        if not is_same_time and None not in (first.is_declined, second.is_declined):
            # A retry follows its decline, and a declined request for more follows an approval.
            is_retry = first.is_declined and not second.is_declined
            if is_retry or (second.is_declined and not first.is_declined and not is_same_amount):
                return False
        is_code = CODE.fullmatch(self.transaction_id)
        has_cards = (self.card_id and other.card_id) or (self.card_last4 and other.card_last4)
        if PLACEHOLDER.fullmatch(self.transaction_id) or (is_code and not has_cards):
            return is_same_time and (is_same_amount or _has_time_of_day(self.occurred_at))
        # Only a later file corrects both the time and the amount, as when a tip is posted.
        return is_same_time or is_same_amount or not is_code or self.delivery != other.delivery

    def distance_to(self, other: "Traits") -> tuple[timedelta, bool]:
        return abs(self.occurred_at - other.occurred_at), self.amount != other.amount


def given_id(transaction_id: str) -> str:
    return re.sub(REUSED_ID_SUFFIX, "", transaction_id) if "~" in transaction_id else transaction_id


def traits_of(rows: pl.DataFrame) -> Iterable[Traits]:
    columns = (rows[name] if name in rows.columns else [None] * rows.height for name in TRAITS)
    return map(Traits._make, zip(*columns, strict=True))


def distinct_ids(rows: Iterable[Traits], earlier: Iterable[Traits]) -> list[str]:
    """Gives each row the id of the transaction that it repeats, or else one that no other has."""
    # One id may come with thousands of cards, so rows are filed by card too.
    seen: dict[object, dict[str | None, dict[str | None, list[Traits]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    taken, ids = set(), []

    def filed_under(given: str, row: Traits) -> object:
        return (given, row.occurred_at) if PLACEHOLDER.fullmatch(given) else given

    def note(row: Traits) -> None:
        seen[filed_under(row.given_id, row)][row.mapping][row.card_id].append(row)
        taken.add(row.transaction_id)

    def namesakes(row: Traits) -> Iterable[Traits]:
        for mapping, by_card in seen[filed_under(row.transaction_id, row)].items():
            is_comparable = row.card_id is not None and mapping == row.mapping
            for card in (row.card_id, None) if is_comparable else by_card:
                yield from by_card.get(card, ())

    for row in earlier:
        note(row)
    for row in rows:
        own = row.transaction_id
        if repeated := [other for other in namesakes(row) if row.may_be(other)]:
            own = min(repeated, key=row.distance_to).transaction_id
        elif own in taken and not row.is_reused:
            facts = row.card_id, row.card_last4, row.merchant_id, row.occurred_at, float(row.amount)
            own += f"~{digest(*facts)[:8]}"
        note(row._replace(transaction_id=own))
        ids.append(own)
    return ids


def with_distinct_ids(
    rows: pl.DataFrame, earlier: Sequence[pl.LazyFrame], mapping: str | None = None
) -> pl.DataFrame:
    """Applies `distinct_ids` to a whole file, in which only a few ids need a closer look."""
    own = (
        rows if "mapping" in rows.columns else rows.with_columns(mapping=pl.lit(mapping, pl.String))
    )
    new = _traits([own.lazy()]).with_row_index("place").collect()
    known = _traits(earlier).join(new.lazy(), on="given_id", how="semi", maintain_order="left")
    both = pl.concat([known.collect(), new], how="diagonal")
    versions = both.filter(pl.col("given_id").is_duplicated()).unique(
        ["transaction_id", "card_id", "card_last4", "occurred_at", "amount"]
    )
    in_doubt = versions.filter(pl.col("given_id").is_duplicated())
    both = both.join(in_doubt, on="given_id", how="semi", maintain_order="left")
    new, before = both.drop_nulls("place"), both.filter(pl.col("place").is_null())
    if new.is_empty():
        return rows
    ids = distinct_ids(traits_of(new), traits_of(before))
    return rows.with_columns(rows["transaction_id"].clone().scatter(new["place"], ids))


def with_lasting_suffixes(rows: pl.DataFrame, last_reading: pl.LazyFrame) -> pl.DataFrame:
    """A file that is read again keeps its suffixes, since decisions and verdicts refer to them."""
    suffixed = last_reading.filter(ID != GIVEN_ID).select("line", GIVEN_ID, "transaction_id")
    updated = rows.with_columns(given_id=ID).update(suffixed.collect(), on=["line", "given_id"])
    return updated.drop("given_id")


def delivered(records: DeliveryRecords, deliveries: Iterable[Delivery]) -> list[pl.LazyFrame]:
    return [
        records.scan(one, "rows").with_columns(
            mapping=pl.lit(WITHOUT_KEY if records.lacked_key(one) else one.mapping_digest)
        )
        for one in deliveries
    ]


def _traits(scans: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    rows = pl.concat([pl.LazyFrame(schema=TRAITS), *scans], how="diagonal_relaxed")
    return rows.select(*TRAITS, GIVEN_ID)


def _differ(one: str | None, other: str | None) -> bool:
    return None not in (one, other) and one != other


def _has_time_of_day(moment: datetime) -> bool:
    """Tells a time from a bare date. In any zone, midnight is on a quarter of an hour in UTC."""
    return bool(moment.minute % 15 or moment.second)
