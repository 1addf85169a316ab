"""Tells a card number from other digits, however it is parted or padded."""

import re
from collections.abc import Iterator, Set
from itertools import pairwise

MARKS = r"[\s./\\_|,;*–—-]{1,3}"
IN_GROUPS = rf"\d{{4}}(?:{MARKS}\d{{3,6}}){{2,4}}"
"""Only groups like those on a card may be parted by marks other than a space, point or hyphen."""
CARD_NUMBER = rf"(?:\d(?:[ .-]?\d){{11,18}}|{IN_GROUPS})"
MASKED_NUMBER = (
    r"(?i)^[a-z ]*[\d -]{0,10}(?:(?:x[ -]?){4,}|(?:[*•●…][ -]?)+|#{4}[# -]*|\.{3,} ?|ending (in )?)"
    r"\d{2,5}$"
)
"""This matches XXXX-XXXX-XXXX-1000, 400000******1000 or Visa ending in 1000."""
LENGTHS = {
    "4|35|220": (16, 19),  # Visa, JCB and Mir
    "5[1-5]|2[2-7]": (16,),  # Mastercard
    "3[47]": (15, 16),  # American Express
    "3[0689]": (14, 16),  # Diners Club
    "5[06-9]|6|8[12]": (16, 19, 18, 17),  # Maestro, Discover, UnionPay and RuPay
}
"""A number's first digits give the lengths that its network issues. The usual one is first."""
PADDING = re.compile(r"0*|0?\d{1,2}")
"""A number may be padded with zeros, or with a sequence number of up to 99."""
LIKELY_PADDING = re.compile(r"0+|00\d")


def passes_luhn(number: str) -> bool:
    backwards = [int(digit) for digit in reversed(number)]
    doubled = (sum(divmod(2 * digit, 10)) for digit in backwards[1::2])
    return (sum(backwards[::2]) + sum(doubled)) % 10 == 0


def lengths_of(digits: str) -> tuple[int, ...]:
    return next((lengths for start, lengths in LENGTHS.items() if re.match(start, digits)), ())


def could_be_issued(number: str) -> bool:
    """Rules out times and short references, since one number in ten has a valid check digit."""
    number = number.lstrip("0")
    if number.startswith(("1", "20")):
        return len(number) == 15
    return len(number) > 12 or (len(number) == 12 and bool(re.match("5[06-9]|6", number)))


def unpadded(digits: str) -> str | None:
    """Returns the card number of a known network that is left once the padding is removed."""
    digits = digits.lstrip("0")
    readings = [
        digits[:length]
        for length in lengths_of(digits)
        if length <= len(digits)
        and PADDING.fullmatch(digits[length:])
        and passes_luhn(digits[:length])
    ]
    # One long number in ten begins with a valid shorter one.
    if digits in readings and not LIKELY_PADDING.fullmatch(digits[len(readings[0]) :]):
        return digits
    return next(iter(readings), None)


def leading_digits(text: str) -> str:
    """Returns as many of the first digits as a card number that began the text would have."""
    digits = re.sub(r"\D", "", text).lstrip("0")
    return digits[: next(iter(lengths_of(digits)), None)]


def card_number_in(text: str, known: Set[str] = frozenset()) -> str | None:
    """Finds digits with a card number's length and check digit, whatever digits are beside them."""
    readings = [number for number in _readings(text) if len(number) >= 12]
    for number in readings:
        if found := number if number in known else unpadded(number):
            return found
    valid = [number for number in readings if len(number) <= 19 and passes_luhn(number)]
    return max(valid, key=could_be_issued, default=None)


def _readings(text: str) -> Iterator[str]:
    """Yields the digits whole, in groups of which the first has four digits, or in two halves."""
    text = re.sub(IN_GROUPS, lambda groups: re.sub(MARKS, " ", groups[0]), text)
    for run in re.findall(r"\d+(?:[ .-]\d+)*", text):
        groups = re.split("[ .-]", run)
        for first in range(len(groups)):
            for count in range(1, 6 if len(groups[first]) == 4 else 2):
                yield "".join(groups[first : first + count])
        for halves in pairwise(groups):
            digits = "".join(halves)
            if min(map(len, halves)) >= 4 and lengths_of(digits)[:1] == (len(digits),):
                yield digits


def has_card_number(text: str) -> bool:
    return could_be_issued(card_number_in(text) or "")
