"""Defines the one schema that every layout is mapped to."""

import re
from collections.abc import Container
from typing import Literal, NamedTuple
from unicodedata import normalize

Kind = Literal[
    "id", "text", "code", "time", "date", "month", "money", "number", "flag", "secret", "token"
]


class Field(NamedTuple):
    kind: Kind
    description: str


TRANSACTION_FIELDS = {
    "transaction_id": Field("id", "The transaction's id, or a hash of the row where it has none."),
    "original_id": Field("id", "The transaction that a clearing, reversal or refund belongs to."),
    "occurred_at": Field("time", "When the transaction took place, in UTC."),
    "amount": Field("money", "The amount asked for. Money back to the cardholder may be negative."),
    "currency": Field("text", "The currency in which the file gave the amount."),
    "card_id": Field("id", "The card: an opaque id, or the keyed token of its number."),
    "card_number": Field("secret", "Stored only as a keyed token and its last four digits."),
    "card_last4": Field("id", "The last four digits of the card number."),
    "customer_id": Field("id", "The customer, who may have several cards."),
    "device_id": Field("id", "The phone or computer that was paid with."),
    "ip_address": Field("token", "Its network address. Stored only as a keyed token."),
    "email": Field("token", "The email address given. Stored only as a keyed token."),
    "merchant_id": Field("id", "The merchant or terminal."),
    "merchant_name": Field("text", "The merchant's name, which is shown beside its id."),
    "category": Field("text", "The merchant's category."),
    "type": Field("text", "Our word for its step, such as `purchase`, or else the file's own."),
    "response": Field("code", "The issuer's answer, which tells approvals from declines."),
    "entry_mode": Field("code", "How the card was read."),
    "condition_code": Field("code", "The point-of-sale condition code."),
    "merchant_country": Field("text", "The merchant's country."),
    "acquirer_country": Field("text", "The acquirer's country."),
    "is_card_present": Field("flag", "Whether the card was physically there."),
    "cvv": Field("secret", "The card's CVV. Stored only as `cvv_matches`."),
    "entered_cvv": Field("secret", "The CVV that was entered. Stored only as `cvv_matches`."),
    "cvv_matches": Field("flag", "Whether the entered CVV was the card's."),
    "expiry_matches": Field("flag", "Whether the entered expiry date was the card's."),
    "credit_limit": Field("money", "The account's credit limit."),
    "available_credit": Field("money", "The credit left before this transaction."),
    "balance": Field("money", "The credit used before this transaction."),
    "account_opened_on": Field("date", "The day the account was opened."),
    "address_changed_on": Field("date", "The day the address was last changed."),
    "card_expires_on": Field("month", "The last day of the month in which the card expires."),
    "home_latitude": Field("number", "The cardholder's latitude."),
    "home_longitude": Field("number", "The cardholder's longitude."),
    "merchant_latitude": Field("number", "The merchant's latitude."),
    "merchant_longitude": Field("number", "The merchant's longitude."),
    "is_fraud": Field("flag", "Whether the transaction is a fraud."),
}

# A file may have these two in place of `amount`. They become it, and are not stored.
AMOUNT_PARTS = {
    "debit": Field("money", "Money spent, where money back has a column of its own."),
    "credit": Field("money", "Money back to the cardholder, with either sign."),
}

REPORT_FIELDS = {
    "transaction_id": Field("id", "The transaction that is reported."),
    "known_at": Field("time", "When it was reported. A date alone means the end of that day."),
    "is_fraud": Field("flag", "False withdraws an earlier report. Default: true."),
    "occurred_at": Field("time", "When the transaction took place. Needed where ids are reused."),
    "reason": Field("text", "Read only to apply `fraud_reasons`, and not stored."),
}

# The pipeline adds these columns to a file's own.
CLEANING_COLUMNS = (
    *("settled_amount", "local_time", "is_reversal", "reverses_id"),
    *("repeats_purchase", "is_multi_swipe"),
)
DERIVED_COLUMNS = (
    *("delivery", "line", "row_hash", "day", "label", "labels", "is_declined"),
    *CLEANING_COLUMNS,
)
OUTCOME_COLUMNS = ("response", "is_declined", "settled_amount")
"""These are not known yet when a transaction is scored, so they are never its features."""
FREE_NAMES = ("original_id", "customer_id", "device_id", "ip_address", "email", "merchant_name")
"""An extra column may have one of these names, as long as the mapping does not use it."""
TOKEN_COLUMNS = tuple(name for name, field in TRANSACTION_FIELDS.items() if field.kind == "token")
REUSED_ID_SUFFIX = "~[0-9a-f]{8}$"
"""A transaction's id gets this suffix if another transaction came with that id first."""
SHARING_STEPS = ("clearing", "increment", "reversal", "refund")
SHARED_ID_SUFFIX = f"-({'|'.join(SHARING_STEPS)})$"
"""A row's id gets this suffix if it may be that of the purchase that the row belongs to."""

# Polars reads these with `sql_expr`, and DuckDB has them as macros.
CASE_OF = "coalesce(card_id, 'without card ' || transaction_id)"
"""A case is what an analyst reviews as one: a card, or a transaction that has no card."""
IS_REVERSAL = (
    "coalesce(type = 'reversal', false) or (amount < 0 and coalesce(type, '') != 'refund')"
)


def reverses(kind: str | None, amount: float) -> bool:
    """Tells of one payment what `IS_REVERSAL` does."""
    return kind == "reversal" or (amount < 0 and kind != "refund")


def payment_id_of(transaction_id: str) -> str:
    """Returns the id without our suffixes, as the macro `given_id_of` does."""
    return re.sub(SHARED_ID_SUFFIX, "", re.sub(REUSED_ID_SUFFIX, "", transaction_id))


def plain_name(header: str) -> str:
    """Strips a header of what differs between saves: letter case, spacing and punctuation."""
    if header.isascii() and (bare := header.replace("_", "")).isalnum():
        return bare.lower()
    return re.sub(r"[\W_]+", "", normalize("NFC", header).casefold())


def extra_name(header: str, mapped: Container[str]) -> str:
    """Returns our name for an extra column. `mapped` are our columns that the mapping uses."""
    name = re.sub(r"[\W_]+", "_", header.lower()).strip("_")
    is_free = is_unreserved(name) or (name in FREE_NAMES and name not in mapped)
    return name if name[:1].isalpha() and is_free else f"extra_{name}"


def is_unreserved(column: str) -> bool:
    return column not in TRANSACTION_FIELDS and column not in DERIVED_COLUMNS
