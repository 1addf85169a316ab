"""Keeps card numbers and CVVs out of everything that is stored."""

import hmac
import re
from collections.abc import Set
from typing import Any

import polars as pl

from fraud_assets.ingest.values.words import any_match
from fraud_assets.schema import plain_name

MARKS = r"[ ./\\_|,;*–—-]{1,3}"
IN_GROUPS = rf"\d{{4}}(?:{MARKS}\d{{3,6}}){{2,4}}"
"""As on the card. Only so may other marks than spaces, points and hyphens part a number."""
CARD_NUMBER = rf"(?:\d(?:[ .-]?\d){{11,18}}|{IN_GROUPS})"
FRACTION = r"^\d{1,11}\.\d+$"
CARD_HEADERS = re.compile(
    r"(full|card)?pan|primaryaccountnumber|(credit|debit)?(card|cc)(number|num|no|nr)"
    r"|karten(nummer|nr)"
)
CVV_WORDS = r"cvv2?|cvc2?|cv2|security ?code|card ?verification|prüfnummer"
CVV_HEADERS = re.compile(rf"{CVV_WORDS}|^(csc|cvn|cav2)$")
# These also name a customer's id, so they are not held against `card_id`.
MAYBE_CVV_HEADERS = ("cid", "cardcode")
CVV_IN_TEXT = rf"(?i)\b({CVV_WORDS})(\W{{1,4}}(?:(?:is|was|ist)\W{{1,4}})?)\d{{3,4}}\b"
# With fewer values than this, ids pass the check digit by chance too often.
ENOUGH_VALUES = 5
SMALLEST_CARD_NUMBER = 10**11


def is_surely_clean(values: pl.Series) -> bool:
    """One quick look, which spares most columns the closer ones."""
    if values.dtype == pl.String:
        return not any_match(values, f"{CVV_IN_TEXT}|{CARD_NUMBER}")
    extremes: list[Any] = [values.min(), values.max()] if values.dtype.is_numeric() else []
    return all(abs(extreme or 0) < SMALLEST_CARD_NUMBER for extreme in extremes)


def digits(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace_all(r"[\s.,'-]", "")


def tokenise(numbers: pl.Series, key: str) -> pl.Series:
    """Without the key, a token cannot be traced by trying every card number."""
    tokens = {
        number: "card_" + hmac.digest(key.encode(), number.encode(), "sha256").hex()[:20]
        for number in numbers.drop_nulls().unique()
    }
    return numbers.replace_strict(tokens, default=None, return_dtype=pl.String)


def cvv_matches(actual: pl.Series, entered: pl.Series) -> pl.Series:
    # A spreadsheet drops the leading zeros.
    return actual.str.zfill(4) == entered.str.zfill(4)


def card_number_in(text: str, known: Set[str] = frozenset()) -> str | None:
    """Digits that have a card number's length and check digit, whatever digits are beside them."""
    text = re.sub(IN_GROUPS, lambda groups: re.sub(MARKS, " ", groups[0]), text)
    for run in re.findall(r"\d+(?:[ .-]\d+)*", text):
        groups = re.split("[ .-]", run)
        for first in range(len(groups)):
            # A number is written in one piece, or in groups of which the first has four digits.
            for count in range(1, 6 if len(groups[first]) == 4 else 2):
                number = "".join(groups[first : first + count])
                if 12 <= len(number) <= 19 and (number in known or _passes_luhn(number)):
                    return number
    return None


def _passes_luhn(number: str) -> bool:
    backwards = [int(digit) for digit in reversed(number)]
    doubled = (sum(divmod(2 * digit, 10)) for digit in backwards[1::2])
    return (sum(backwards[::2]) + sum(doubled)) % 10 == 0


def are_card_numbers(numbers: pl.Series) -> pl.Series:
    """For a column of quantities, where nothing else is a whole number of twelve digits or more."""
    return (
        (numbers.abs() >= SMALLEST_CARD_NUMBER)
        & (numbers.abs() < 1e19)
        & (numbers == numbers.floor())
    )


def long_id_forms(ids: pl.Series) -> frozenset[bool]:
    """Whether ids with as many digits as a card number come with letters, without, or both."""
    return frozenset(ids.filter(ids.str.contains(CARD_NUMBER)).str.contains(r"\pL").unique())


def holds_card_numbers(
    ours: str, header: str, values: pl.Series, known_forms: Set[bool] | None = None
) -> bool:
    """One long id in ten passes for a card number, which a few rows cannot show.

    So for a request, `known_forms` has the `long_id_forms` of the home's own ids in this column.
    """
    sample = _sample(values)
    # Nothing masks a bare number among ids, so there it is looked for to the end.
    searched = values if ours in ("transaction_id", "card_id", "merchant_id") else sample
    long_numbers = searched.filter(searched.str.contains(f"^{CARD_NUMBER}$"))
    long_numbers = _sample(long_numbers.filter(~long_numbers.str.contains(FRACTION)))
    if len(long_numbers) and CARD_HEADERS.fullmatch(plain_name(header)):
        return True
    if known_forms is not None:
        suspects = values.filter(values.str.contains(CARD_NUMBER))
        found = pl.Series([one for one in suspects if card_number_in(one)], dtype=pl.String)
        # An id with letters in it is masked instead, unless it stands for the card.
        if long_id_forms(found) - known_forms - (set() if ours == "card_id" else {True}):
            return True
        if len(sample) < 4 * ENOUGH_VALUES:
            return False
    valid = sum(card_number_in(number) is not None for number in long_numbers)
    if ours in ("transaction_id", "merchant_id"):
        return valid >= ENOUGH_VALUES and valid > 0.9 * len(long_numbers)
    if ours != "card_id":
        # A stray number in free text is masked instead.
        return valid > 0.6 * len(sample)
    within = sum(card_number_in(value) is not None for value in sample)
    return valid > 0.6 * len(long_numbers) or within > 0.6 * len(sample)


def _sample(values: pl.Series) -> pl.Series:
    return values.head(10_000).unique(maintain_order=True).head(500)


def is_named_cvv(ours: str, header: str) -> bool:
    name = plain_name(header)
    return bool(CVV_HEADERS.search(name) or (name in MAYBE_CVV_HEADERS and ours != "card_id"))


def holds_cvvs(ours: str, header: str, values: pl.Series) -> bool:
    """Three digits alone could be anything, so the header has to say it too."""
    return is_named_cvv(ours, header) and values.str.contains(r"^\d{3,4}$").any()


def masked_note(text: str) -> str:
    """People part digits in any way, so twelve in a row are masked whatever their check digit."""

    def mask(run: re.Match[str]) -> str:
        number = card_number_in(re.sub(r"\D+", " ", run[0]))
        return f"****{number[-4:] if number else ''}"

    text = re.sub(r"\d(?:[^\w:]{0,3}\d){11,}", mask, " ".join(text.split()))
    return re.sub(CVV_IN_TEXT, r"\1\2***", text)


def masked(values: pl.Series, of_this_file: Set[str], *, is_id: bool) -> pl.Series:
    """Without the card numbers and CVVs that were typed into a column meant for something else."""

    def mask(run: re.Match[str]) -> str:
        # The digits beside a card number are its expiry date and CVV, as often as not.
        number = card_number_in(run[0], of_this_file)
        return f"****{number[-4:]}" if number else run[0]

    suspects = values.filter(values.str.contains(rf"(^|\D){CARD_NUMBER}(\D|$)")).unique()
    if is_id:
        # One long id in ten has a valid check digit, so an id must give more cause than that.
        is_known = (
            suspects.str.extract(CARD_NUMBER, 0).str.replace_all(MARKS, "").is_in(of_this_file)
        )
        is_prose = suspects.str.contains(r"[^\w/.:-]") & suspects.str.contains(r"\pL|=")
        suspects = suspects.filter(is_known | is_prose)
    runs = rf"(?:{IN_GROUPS}|\d)+(?:[ ./=-](?:{IN_GROUPS}|\d)+)*"
    safe = {text: re.sub(runs, mask, text) for text in suspects}
    if changed := {text: new for text, new in safe.items() if new != text}:
        values = values.replace(changed)
    has_cvv = values.str.contains(CVV_IN_TEXT).any()
    return values.str.replace_all(CVV_IN_TEXT, "${1}${2}***") if has_cvv else values
