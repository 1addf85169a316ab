"""Finds cards, customers, merchants, devices and transactions by what a caller can tell."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import TOKEN_COLUMNS
from fraud_assets.decisions.policy.listing import ONE_ADDRESS, Listing
from fraud_assets.ingest.cards import masked_note
from fraud_assets.review.desk import COLUMNS, Desk
from fraud_assets.review.ledger import Ledger
from fraud_assets.review.paging import Paging
from fraud_assets.review.profiles import PROFILED

MAX_LENGTH, MOST_DIGITS, SHOWN = 1_000, 9, 50
LAST_FOUR = r"(?:[\d -]*[*xX•.]{2}[*xX•. -]*)(\d{4})"
WHOLE_NUMBER = r"\d[\d .-]{10,}\d"
AMOUNT = r"[-$€£]?\s?(\d{1,3}(?:[,. ]\d{3})+|\d+)(?:[.,](\d{1,2}))?\s?[$€£]?"
NAMES_IT = " union all ".join(
    f"select '{column}' as kind, {column}::text as value, * from ledger where {condition}"
    for column, condition in (
        {column: f"{column}::text in (from spellings)" for column in PROFILED}
        | {
            "card_id": "card_id in (from spellings) or card_last4 = $text",
            "merchant_id": "merchant_id in (from spellings) or contains(lower(merchant_id), $part) "
            "or contains(lower(merchant_name), $part)",
        }
    ).items()
)
ENTITIES = f"""
    select kind, value, count(*) as transactions, max(local_time) as last_at,
        arg_max(merchant_name, occurred_at) as merchant_name,
        arg_max(card_last4, occurred_at) as card_last4,
        arg_max(customer_id, occurred_at) as customer_id
    from ({NAMES_IT}) where value is not null
    group by kind, value order by value in (from spellings) desc, kind, last_at desc
"""
TRANSACTIONS = f"""
    select {COLUMNS}, count(*) over () as found from ledger
    where transaction_id in (from spellings) or given_id_of(transaction_id) = $text
        or transaction_id in (select transaction_id from clearings where clearing_id = $text)
        or abs(amount) = $amount or settled_amount = $amount
    order by occurred_at desc, transaction_id limit $size offset $first
"""


class NotFound(FraudError):
    """The message quotes nothing of what was typed."""


class Found(NamedTuple):
    entities: pl.DataFrame
    transactions: pl.DataFrame
    paging: Paging


def safe_term(desk: Desk, typed: str) -> str:
    """Returns what to search for, in a form that may stand in an address: no card number does."""
    text = " ".join(typed.split())[:MAX_LENGTH]
    if masked := re.fullmatch(LAST_FOUR, text):
        return masked[1]
    addresses = [
        one for one in TOKEN_COLUMNS if pl.Series([text]).str.contains(ONE_ADDRESS[one])[0]
    ]
    if not addresses and len(re.findall(r"\d", text)) <= MOST_DIGITS and masked_note(text) == text:
        return text
    with desk.ledger() as ledger:
        # What the home holds as an id is in its links anyway.
        if _entities(ledger, text, part=None).height or _transactions(ledger, text, 1).height:
            return text
        snapshot, is_number = desk.scorer.snapshot, re.fullmatch(WHOLE_NUMBER, text)
        listing = Listing(snapshot.home, snapshot.records, ledger.warehouse)
        for column in addresses or ["card_id"] * bool(is_number):
            with suppress(FraudError):
                token: str = listing.stored_as(column, [text])[1][0]
                if token != text and _entities(ledger, token, part=None).height:
                    return token
    if addresses or not is_number:
        raise NotFound("Nothing in this home has that id or address.")
    if "card_number" in snapshot.settings.transactions.columns:
        raise NotFound("No card has that number. Check it, or try its last four digits.")
    if "card_last4" not in snapshot.columns:
        raise NotFound("Nothing has that id, and this home knows no card by its number.")
    return re.sub(r"\D", "", text)[-4:]


def search(desk: Desk, text: str, page: int) -> Found:
    is_name = len(text) > 2 and not re.fullmatch(AMOUNT, text)
    with desk.ledger() as ledger:
        entities = _entities(ledger, text, text.lower() if is_name else None)
        rows = _transactions(ledger, text, page)
        rows = rows if rows.height or page == 1 else _transactions(ledger, text, page := 1)
        paging = Paging.of(rows["found"][0] if rows.height else 0, SHOWN, page)
        return Found(entities, desk.detailed(ledger, rows), paging)


def amount_in(text: str) -> Decimal | None:
    if len(text) > 2 * MOST_DIGITS or not (found := re.fullmatch(AMOUNT, text)):
        return None
    return Decimal(f"{re.sub('[,. ]', '', found[1])}.{found[2] or 0}")


def _entities(ledger: Ledger, text: str, part: str | None) -> pl.DataFrame:
    return ledger.query(ENTITIES, spellings=_spellings(text), text=text, part=part)


def _transactions(ledger: Ledger, text: str, page: int) -> pl.DataFrame:
    given = {"text": text, "amount": amount_in(text), "size": SHOWN, "first": (page - 1) * SHOWN}
    return ledger.query(TRANSACTIONS, spellings=_spellings(text), **given)


def _spellings(text: str) -> pl.DataFrame:
    return pl.DataFrame({"spelling": [text, text.lower(), text.upper()]})
