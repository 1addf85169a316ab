"""Finds cards, customers, merchants, devices and transactions by what a caller can tell."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.policy.listing import Listing
from fraud_assets.ingest.card_masking import masked_note, numbers_in_note
from fraud_assets.review.desk import COLUMNS, Desk
from fraud_assets.review.ledger import Ledger
from fraud_assets.review.paging import Paging
from fraud_assets.review.profiles import PROFILED

MAX_LENGTH, MOST_DIGITS, SHOWN = 1_000, 9, 50
LAST_FOUR = (
    r"(?i)(?:[a-z]+ ){0,3}(?:[\d -]*[*x•]|\.\.|…|card|visa|mastercard|amex"
    r"|end(?:s|ing)(?: in| with)?|last (?:4|four)(?: digits)?)[*x•.: -]*(\d{4})"
)
SHORT_ID = 8
"""The pages show this much of a long id."""
CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥])"
AMOUNT = rf"-?{CURRENCY}?\s?(\d{{1,3}}(?:[,. ]\d{{3}})+|\d+)(?:[.,](\d{{1,2}}))?\s?{CURRENCY}?"
CURRENCY_CODE = r"^[A-Za-z]{3} | [A-Za-z]{3}$"
IS_ID = "{0}::text in (from spellings) or starts_with({0}::text, $start)"
PLAIN = r"regexp_replace(translate(strip_accents(lower({})), '’''', ''), '\s+', ' ', 'g')"
ADDRESSES = {
    "email": r"\w[\w.%+'-]*@[\w.-]*\w",
    "ip_address": r"(?i)\d+(?:\.\d+){3}|(?<!\w)[\da-f]*:[\da-f]*:[\da-f:.]*(?:[\da-f]|(?<=:):)",
}
"""An address may be pasted with a label, a port, quotes or other words around it."""
# Each merchant's name is made plain once, and not in each of its rows.
OF_THAT_NAME = f"""
    select merchant_id from (select distinct merchant_id, merchant_name from ledger)
    where contains({PLAIN.format("coalesce(merchant_name, merchant_id)")}, {PLAIN.format("$part")})
"""
ALSO = {"card_id": "card_last4 = $text", "merchant_id": f"merchant_id in ({OF_THAT_NAME})"}
NAMES_IT = " union all ".join(
    f"select '{column}' as kind, {column}::text as value, * from ledger "
    f"where {IS_ID.format(column)} or {ALSO.get(column, 'false')}"
    for column in PROFILED
)
ENTITIES = f"""
    select kind, value, count(*) as transactions, max(local_time) as last_at,
        arg_max(merchant_name, occurred_at) as merchant_name,
        arg_max(card_last4, occurred_at) as card_last4,
        arg_max(customer_id, occurred_at) as customer_id
    from ({NAMES_IT}) where value is not null
    group by kind, value
    qualify value in (from spellings) or $start is null
        or not bool_or(value in (from spellings)) over ()
    order by value in (from spellings) desc, kind, last_at desc
"""
TRANSACTIONS = f"""
    select {COLUMNS}, count(*) over () as found from ledger
    where transaction_id in (from spellings) or given_id_of(transaction_id) = $text
        or $text != $start and starts_with(transaction_id, $start)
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
    addresses = [
        (column, found[0]) for column, form in ADDRESSES.items() if (found := re.search(form, text))
    ]
    is_short = len(re.findall(r"\d", text)) <= MOST_DIGITS and masked_note(text) == text
    last_four = re.fullmatch(LAST_FOUR, text)
    if is_short and not addresses and not last_four:
        return text
    with desk.ledger() as ledger:
        # What the home holds as an id or a name is on its pages anyway.
        if _entities(ledger, text).height or _transactions(ledger, text, 1).height:
            return text
        if last_four:
            return last_four[1]
        for column, word in addresses:
            if token := _known_token(desk, ledger, column, word):
                return token
        if term := _card_in(desk, ledger, text := re.sub("[–−]", "-", text)):
            return term
    if any(not last_four for _, _, last_four in numbers_in_note(text)):
        raise NotFound("If that is a card number, it has a wrong digit. Try its last four.")
    raise NotFound("Nothing in this home has that number, id or address.")


def _card_in(desk: Desk, ledger: Ledger, text: str) -> str | None:
    """Returns the token of the card whose number is in the text or, without tokens, its end."""
    snapshot = desk.scorer.snapshot
    start, end, last_four = next(numbers_in_note(text), (0, len(text), ""))
    if "card_number" in snapshot.settings.transactions.columns:
        return _known_token(desk, ledger, "card_id", text[start:end])
    return last_four if "card_last4" in snapshot.columns else None


def _known_token(desk: Desk, ledger: Ledger, column: str, text: str) -> str | None:
    listing = Listing(desk.scorer.home, desk.scorer.snapshot.records, ledger.warehouse)
    with suppress(FraudError):
        token: str = listing.stored_as(column, [text])[1][0]
        return token if _entities(ledger, token).height else None
    return None


def search(desk: Desk, text: str, page: int) -> Found:
    with desk.ledger() as ledger:
        entities, rows = _entities(ledger, text), _transactions(ledger, text, page)
        rows = rows if rows.height or page == 1 else _transactions(ledger, text, page := 1)
        paging = Paging.of(rows["found"][0] if rows.height else 0, SHOWN, page)
        return Found(entities, desk.detailed(ledger, rows), paging)


def amount_in(text: str) -> Decimal | None:
    text = re.sub(CURRENCY_CODE, "", text)
    if len(text) > 2 * MOST_DIGITS or not (found := re.fullmatch(AMOUNT, text)):
        return None
    return Decimal(f"{re.sub('[,. ]', '', found[1])}.{found[2] or 0}")


def _entities(ledger: Ledger, text: str) -> pl.DataFrame:
    is_name = len(text) > 1 and not re.fullmatch(AMOUNT, text)
    return ledger.query(ENTITIES, **_spellings(text), part=text if is_name else None)


def _transactions(ledger: Ledger, text: str, page: int) -> pl.DataFrame:
    given = {"amount": amount_in(text), "size": SHOWN, "first": (page - 1) * SHOWN}
    return ledger.query(TRANSACTIONS, **_spellings(text), **given)


def _spellings(text: str) -> dict[str, object]:
    start = text.removesuffix("…")
    return {
        "text": text,
        "spellings": pl.DataFrame({"spelling": [text, text.lower(), text.upper()]}),
        "start": start if len(start) >= SHORT_ID else None,
    }
