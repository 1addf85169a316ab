"""Checks what a person wants to block or allow, shows what it would have hit, and records it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from fraud_assets.base.columns import distinct, looked_up
from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import TOKEN_COLUMNS, plain_name
from fraud_assets.decisions.policy.lists import COUNTRY, LISTED_COLUMNS, as_listed
from fraud_assets.decisions.policy.stored import logged_decisions, start_of_last
from fraud_assets.ingest import card_protection
from fraud_assets.ingest.card_numbers import passes_luhn
from fraud_assets.ingest.cards import masked_note
from fraud_assets.ingest.layouts import layout_of
from fraud_assets.ingest.personal_tokens import EMAIL, personal_tokens
from fraud_assets.records.home import Home
from fraud_assets.records.journal import wall_clock
from fraud_assets.records.key import token_key
from fraud_assets.records.lists import ListEntry, ListKind
from fraud_assets.records.records import Records
from fraud_assets.records.verdicts import in_force
from fraud_assets.settings.section import parse_duration
from fraud_assets.warehouse.tables import Warehouse

ID, CARD, WEEK = "transaction_id", "card_id", timedelta(days=7)
MAX_VALUE_LENGTH, MAX_WHY_LENGTH, LONGEST = 1_000, 2_000, timedelta(days=36_500)
NICKNAMES = {name.removesuffix("_id"): name for name in LISTED_COLUMNS} | {
    "card_number": CARD,
    "ip": "ip_address",
    "country": COUNTRY,
}
CARD_TOKEN = "^card_[0-9a-f]{20}$"
SEEN = "select distinct {value} from cleaned_transactions where {value} in (from wanted)"
ONE_ADDRESS = {"email": EMAIL, "ip_address": r"^\d+(\.\d+){3}$|^[[:xdigit:].]*:[[:xdigit:]:.]+$"}
LAST_WEEK = """
    select transaction_id, occurred_at, card_id, amount, is_fraud, is_declined, fraud_reported_at
    from cleaned_transactions left join final_labels using (transaction_id)
    where occurred_at > $start and {value} in (from wanted)
"""


class Hits(NamedTuple):
    """Counts the transactions of the last week that have one of the values."""

    transactions: int
    cards: int
    amount: float
    frauds: int
    declined: int
    others: int
    unseen_values: int
    """These values are in no transaction of any time, and may be misspelt."""

    def sentences(self) -> list[str]:
        said = [
            f"In the last 7 days it would have hit {_counted(self.transactions, 'transaction')} "
            f"of {_counted(self.cards, 'card')}, for {self.amount:,.2f}. Known frauds among them: "
            f"{self.frauds:,}. Declined anyway, fraud or not: {self.declined:,}. "
            f"Neither, and so perhaps honest: {self.others:,}."
            if self.transactions
            else "In the last 7 days it would have hit nothing."
        ]
        if self.unseen_values:
            unseen = "this value" if self.unseen_values == 1 else f"{self.unseen_values:,} of these"
            said.append(f"No transaction has had {unseen}. Check the spelling.")
        return said


class Added(NamedTuple):
    entries: list[ListEntry]
    longer: list[ListEntry]
    """These were in force already, and stay because they outlast what was asked for."""

    def remark(self) -> str:
        if not self.longer:
            return ""
        first, *others = self.longer
        more = f" So do {len(others):,} more." if others else ""
        return (
            f"Entry {first.list_entry}, by {first.added_by}, lasts longer and stays.{more} "
            "To shorten an entry, remove it first."
        )


@dataclass(frozen=True)
class Listing:
    home: Home
    records: Records
    warehouse: Warehouse

    @property
    def columns(self) -> list[str]:
        stored = self.warehouse.comments("cleaned_transactions")
        return [name for name in LISTED_COLUMNS if name in stored]

    def stored_as(self, given: str, typed: Sequence[str]) -> tuple[str, pl.Series]:
        """Returns our column, and the values as it holds them. No message quotes what was typed."""
        values = pl.Series([one.strip() for one in typed if one.strip()], dtype=pl.String)
        if values.is_empty() or (values.str.len_chars() > MAX_VALUE_LENGTH).any():
            raise FraudError(f"Give a value of up to {MAX_VALUE_LENGTH:,} characters.")
        mapped = layout_of(self.home, self.records).mapping("transactions").columns
        column = self._column(given, values, mapped)
        if column in TOKEN_COLUMNS and column in mapped:
            values = self._address_tokens(column, values)
        elif column == CARD and "card_number" in mapped:
            values = self._card_tokens(values, is_joined=len(mapped["card_number"]) > 1)
        else:
            values = _listed(values.alias(column))
            self._refuse_card_numbers(column, values)
        return column, values.alias(column).unique(maintain_order=True)

    def hits(self, column: str, values: pl.Series) -> Hits:
        """Counts what the service has taken since the last run too, as an attack may be new."""
        given, start = {"value": _in_sql(column)}, start_of_last(self.warehouse, WEEK.days)
        with self.warehouse.seeing(wanted=values.to_frame()):
            loaded = self.warehouse.query(LAST_WEEK.format(**given), start=start)
        logged = logged_decisions(self.warehouse, self.records, column)
        now = max([start + WEEK, *logged["occurred_at"].top_k(1)])
        logged = logged.filter(_listed(logged[column]).is_in(values.implode()))
        rows = pl.concat([loaded, logged], how="diagonal_relaxed").unique(ID, keep="first")
        # A verdict since the last run is in no table yet.
        verdicts = in_force(self.records.verdicts.table()).select(ID, verdict="is_fraud")
        is_unreported = pl.col("fraud_reported_at").is_null()
        rows = rows.join(verdicts, ID, "left").with_columns(
            is_fraud=pl.coalesce(pl.when(is_unreported).then("verdict"), "is_fraud")
        )
        may_be_honest = ~pl.any_horizontal("is_fraud", "is_declined").fill_null(False)
        counts = rows.filter(pl.col("occurred_at") > now - WEEK).select(
            pl.len(),
            pl.col(CARD).drop_nulls().n_unique(),
            pl.col("amount").abs().sum().cast(pl.Float64),
            pl.sum("is_fraud", "is_declined"),
            may_be_honest.sum().alias("others"),
        )
        unseen = set(values) - {*self._loaded(column, values), *_listed(logged[column])}
        return Hits._make([*counts.row(0), len(unseen)])

    def in_force(self, column: str, values: pl.Series) -> list[ListEntry]:
        wanted, entries = set(values), self.records.lists.in_force()
        return [one for one in entries if one.column_name == column and one.value in wanted]

    def add(
        self,
        kind: ListKind,
        column: str,
        values: pl.Series,
        person: str,
        why: str,
        duration: timedelta | None,
    ) -> Added:
        """Adds an entry for each value, in place of one of the same kind that ends no later."""
        earlier = self.in_force(column, values)
        for block in (one for one in earlier if (one.kind, kind) == ("block", "allow")):
            raise FraudError(
                f"Entry {block.list_entry} blocks {block.value}, and a block outranks an allow. "
                "Remove that entry first."
            )
        ends_at = wall_clock() + duration if duration else datetime.max
        same = [one for one in earlier if one.kind == kind]
        longer = {one.value: one for one in same if (one.ends_at or datetime.max) > ends_at}
        new = [one for one in values if one not in longer]
        replaced = [one.list_entry for one in same if one.value not in longer]
        entries = self.records.lists.add(
            kind, column, new, masked_note(person), why, duration, replaced
        )
        return Added(entries, list(longer.values()))

    def _column(self, given: str, values: pl.Series, mapped: dict[str, list[str]]) -> str:
        names = NICKNAMES | {name: name for name in LISTED_COLUMNS}
        names["address"] = "email" if values.str.contains(EMAIL).any() else "ip_address"
        headers = {one[0]: names[ours] for ours, one in mapped.items() if ours in names}
        known = {plain_name(name): ours for name, ours in (headers | names).items()}
        if (column := known.get(plain_name(given))) not in self.columns:
            unmapped = f"This home has no {column}. " if column else ""
            raise FraudError(f"{unmapped}Name one of these columns: {', '.join(self.columns)}.")
        return column

    def _key(self) -> str:
        return token_key(self.home, self.records.deliveries.key_digest())

    def _address_tokens(self, column: str, values: pl.Series) -> pl.Series:
        """A range or a domain would never match, and its token would hide the mistake."""
        tokens = personal_tokens(column, values, self._key())
        odd = tokens.filter(~values.str.contains(ONE_ADDRESS[column]) & (tokens != values))
        if not set(odd) <= self._seen(column, odd):
            raise FraudError("Give one whole address. Ranges and domains cannot be listed.")
        return tokens

    def _card_tokens(self, values: pl.Series, *, is_joined: bool) -> pl.Series:
        is_token = values.str.contains(CARD_TOKEN)
        as_written = is_joined or self.records.deliveries.padding_mark.exists()
        numbers = (card_protection.digits if as_written else card_protection.card_numbers_of)(
            values
        )
        tokens = values.zip_with(is_token, card_protection.tokenise(numbers, self._key()))
        is_odd = ~pl.Series([_is_card_number(one) for one in numbers])
        if not set(odd := tokens.filter(is_odd & ~is_token)) <= self._seen(CARD, odd):
            raise FraudError("That is no whole card number or token, or has a wrong digit.")
        return tokens

    def _refuse_card_numbers(self, column: str, values: pl.Series) -> None:
        """An id may look like a card number. It is safe to store if the home holds it already."""
        long = values.filter(values.str.count_matches(r"\d") >= 12)
        suspects = [one for one in long if masked_note(one) != " ".join(one.split())]
        if suspects and not set(suspects) <= self._seen(column, pl.Series(suspects)):
            raise FraudError(
                f"That looks like a card number, which is never stored, and no {column} of this "
                "home is one. A card can be given by its number only where `card_number` is mapped."
            )

    def _seen(self, column: str, values: pl.Series) -> set[str]:
        if values.is_empty():
            return set()
        logged = logged_decisions(self.warehouse, self.records, column)
        return {*self._loaded(column, values), *_listed(logged[column])}

    def _loaded(self, column: str, values: pl.Series) -> pl.Series:
        with self.warehouse.seeing(wanted=values.to_frame("value")):
            return self.warehouse.query(SEEN.format(value=_in_sql(column))).to_series()


def duration_of(period: str | None) -> timedelta | None:
    if not period:
        return None
    with suppress(ValueError):
        if timedelta() < (duration := parse_duration(period.strip())) <= LONGEST:
            return duration
    raise FraudError("Give the duration as a number and a unit (d, h, m or s), such as 14d.")


def reason_of(why: str) -> str:
    if not 0 < len(why.strip()) <= MAX_WHY_LENGTH:
        raise FraudError(f"Say why, in up to {MAX_WHY_LENGTH:,} characters.")
    return masked_note(why)


def _is_card_number(digits: str) -> bool:
    return bool(re.fullmatch(r"\d{12,}", digits)) and passes_luhn(digits)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(values: pl.Series) -> pl.Series:
    spellings = {one: as_listed(values.name, one) for one in distinct(values)}
    return looked_up(values, spellings, pl.String)


def _in_sql(column: str) -> str:
    return f"upper({column}::text)" if column == COUNTRY else f"{column}::text"
