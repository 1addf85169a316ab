"""Finds a card number that other digits are joined to, as in 20240301 and then the number.

Most long runs of digits hold sixteen with a valid check digit, so that alone says nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Set

from fraud_assets.ingest.card_numbers import lengths_of, passes_luhn, unpadded

ISSUER_DIGITS = 6
LONG_RUN = re.compile(r"\d{16,}")
MONTH, DAY = "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
DATE = rf"(?:20\d\d{MONTH}{DAY}|(?:{DAY}{MONTH}|{MONTH}{DAY})20\d\d)(?:\d{{4}}|\d{{6}})?"
EXPIRY = rf"(?:{MONTH}(?:20)?[1-4]\d|(?:20)?[1-4]\d{MONTH})"
LARGE_NETWORK = re.compile(r"(?=((?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}))")
PLACES = [
    re.compile(rf"(?:{DATE})?#(?:{EXPIRY})?(?:\d{{3,4}})?|#{DATE}"),
    re.compile(r"\d{1,12}#"),
]
"""The number (#) stands before its expiry or CVV, beside a date, or else after a reference."""
ACQUIRER_REFERENCE = re.compile(r"(?!20)[27]\d{22}")
ENOUGH_REFERENCES, LONGEST_JOIN = 20, 40


def joined_card_number(digits: str) -> str | None:
    """Finds the number by its place and its network. A few references in a hundred pass for one."""
    if len(digits) > LONGEST_JOIN or (ACQUIRER_REFERENCE.fullmatch(digits) and passes_luhn(digits)):
        return None
    numbers = [one for one in LARGE_NETWORK.findall(digits) if passes_luhn(one)]
    placed = (one for at in PLACES for one in numbers if at.fullmatch(digits.replace(one, "#", 1)))
    return next(placed, None)


def card_number_of(digits: str) -> str | None:
    """Returns the card number in these digits, without any that could be a CVV after the 16th."""
    number = unpadded(digits)
    return number if number and len(number) <= 16 else joined_card_number(digits) or number


def joined_card_numbers(texts: Iterable[str], known: Set[str]) -> dict[str, str]:
    """Maps each run of digits to the card number in it. `known` are the file's own cards."""
    by_length = defaultdict(set)
    for text in texts:
        for run in LONG_RUN.findall(text):
            by_length[len(run)].add(run)
    issuers = {number[:ISSUER_DIGITS] for number in known} if by_length else set()
    found: dict[str, str] = {}
    for runs in by_length.values():
        placed = {run: number for run in runs if (number := joined_card_number(run))}
        # If only a few of many references match, they have matched by chance.
        if len(runs) < ENOUGH_REFERENCES or len(placed) > len(runs) / 2:
            found |= placed
        found |= {run: number for run in runs if issuers and (number := _issued(run, issuers))}
    return found


def _issued(digits: str, issuers: Set[str]) -> str | None:
    """Finds a card number of one of these issuers anywhere in the digits."""
    rests = (digits[at:] for at in range(len(digits)) if digits[at:][:ISSUER_DIGITS] in issuers)
    readings = (rest[:size] for rest in rests for size in lengths_of(rest) if size <= len(rest))
    return next(filter(passes_luhn, readings), None)
