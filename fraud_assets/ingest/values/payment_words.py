"""Knows what processors call the steps in a payment's life, and their answers.

The words are those of ISO 8583, Marqeta, Stripe Issuing and Adyen, and of plain bank exports. One
that differs in meaning between processors, such as "credit", is left to the user.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.values.words import quotable

DECLINES = r"(authorization)?(declined?|denied|refused|rejected)"
TYPES = {
    "purchase": (
        "purchase|sale|debit|charge|cardpayment|pindebit|kauf|einkauf|kartenzahlung"
        f"|(issuing|pre)?auth(orization|orized)?(request)?|[01]?[12]00|{DECLINES}"
    ),
    "increment": "increment|incrementalauth(orization)?|authorizationincremental",
    "advice": "auth(orization)?advice",
    "clearing": (
        "(auth(orization)?|pindebitauthorization)?(clearing|capture)|captured|cleared"
        "|settle(d|ment)?|(first)?presentment|forcepost|0?220|1240"
    ),
    "reversal": (
        "(auth(orization)?|pindebit|partial|full)?reversal(issuerexpiration)?|void|storno"
        "|authorizationexpir(y|ation)|[01]?4[02]0"
    ),
    "refund": "(pindebit|partial|full)?refund(ed)?|return|creditvoucher|erstattung",
    "other": (
        "(address|account|card)?verification|(atm|cash)?withdrawal|atm|cash(advance)?|fee|interest"
        "|recurring|pos|online|ecom(merce)?|chip|swipe|contactless"
    ),
}
APPROVALS = (
    "approved?|partiallyapproved|partialapproval|authorized|accepted|success(ful)?|succeeded|ok"
    "|pending|complet(ed?|ion)|cleared|settled|captured|posted"
)
REFUSALS = f"{DECLINES}|failed|failure|insufficientfunds|donothonou?r"
YES_OR_NO = {"true": False, "yes": False, "y": False, "false": True, "no": True, "n": True}
APPROVAL_CODES = {"0", "8", "10", "11", "16", "85", "87"}
"""These are the approvals in field 39 of ISO 8583, without leading zeros. Others are declines."""
RESPONSE_CODE = re.compile(r"\d{1,2}|[a-z]\d|\d[a-z]")
NETWORK_CODE = re.compile(r"[01]?[1-8][0-4]0|0+|[012][0-2]\d|1[089]\d\d")
"""These are ISO 8583's message types and its responses of three digits, and Marqeta's."""


def comparable(word: str) -> str:
    """Drops a code's leading zeros, as a spreadsheet does."""
    return word.lstrip("0") or "0" if word.isdigit() else word.lower()


def type_meant(word: str, listed: Mapping[str, Sequence[str]] | None = None) -> str | None:
    """Returns what a type means, by the words that the user has listed or else by ours."""
    for meaning, own in (listed or {}).items():
        if comparable(word) in map(comparable, own):
            return meaning
    return next((meaning for meaning, known in TYPES.items() if is_among(word, known)), None)


def means_declined(word: str, header: str) -> bool | None:
    """Returns None if the response is unknown. Yes and no count only where the header says what."""
    if word in YES_OR_NO:
        subject = re.search("(approv|authori[sz]ed|success)|(declin|denied|refus)", header.lower())
        return None if subject is None else YES_OR_NO[word] == bool(subject[1])
    if word.isdigit() and comparable(word) == "0":
        return False
    if RESPONSE_CODE.fullmatch(word):
        return comparable(word) not in APPROVAL_CODES
    return True if is_among(word, REFUSALS) else False if is_among(word, APPROVALS) else None


def is_among(word: str, known: str) -> bool:
    return re.fullmatch(known, plain_name(word).replace("authoris", "authoriz")) is not None


def nameable(found: Iterable[str]) -> list[str]:
    """Returns the words that a message or fraud.toml may quote, which no card data is among."""
    return [word for word in found if NETWORK_CODE.fullmatch(word) or quotable([word])]
