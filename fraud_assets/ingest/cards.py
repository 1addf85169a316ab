"""Keeps card numbers and CVVs out of everything that is stored."""

import hmac
import re
from collections.abc import Set

import polars as pl

from fraud_assets.schema import plain_name

CARD_NUMBER = r"\d(?:[ -]?\d){11,18}"
CARD_HEADERS = re.compile(
    r"(full|card)?pan|primaryaccountnumber|(credit|debit)?(card|cc)(number|num|no|nr)"
    r"|karten(nummer|nr)"
)
CVV_HEADERS = re.compile(r"cvv|cvc|^(csc|cvn|cav2)$|securitycode|cardverification|prüfnummer")
# With fewer values than this, ids pass the check digit by chance too often.
ENOUGH_VALUES = 5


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


def is_card_number(text: str) -> bool:
    """Whether it has a card number's length and check digit (Luhn's)."""
    if not re.fullmatch(CARD_NUMBER, text):
        return False
    backwards = [int(digit) for digit in reversed(re.sub("[ -]", "", text))]
    doubled = (sum(divmod(2 * digit, 10)) for digit in backwards[1::2])
    return (sum(backwards[::2]) + sum(doubled)) % 10 == 0


def are_card_numbers(numbers: pl.Series) -> pl.Series:
    """For a column of quantities, where nothing else is a whole number of twelve digits or more."""
    return (numbers.abs() >= 1e11) & (numbers.abs() < 1e19) & (numbers == numbers.floor())


def holds_card_numbers(ours: str, header: str, values: pl.Series) -> bool:
    sample = values.unique(maintain_order=True).head(500)
    long_numbers = sample.filter(sample.str.contains(f"^{CARD_NUMBER}$"))
    if len(long_numbers) and CARD_HEADERS.fullmatch(plain_name(header)):
        return True
    valid = sum(map(is_card_number, long_numbers))
    if ours in ("transaction_id", "merchant_id"):
        return valid >= ENOUGH_VALUES and valid > 0.9 * len(long_numbers)
    # A stray number in free text is masked instead. That would merge cards.
    return valid > 0.6 * len(long_numbers if ours == "card_id" else sample)


def holds_cvvs(header: str, values: pl.Series) -> bool:
    """Three digits alone could be anything, so the header has to say it too."""
    return bool(CVV_HEADERS.search(plain_name(header))) and values.str.contains(r"^\d{3,4}$").any()


def mask_card_numbers(values: pl.Series, of_this_file: Set[str], *, is_id: bool) -> pl.Series:
    """Masks card numbers that were typed into other columns."""

    def mask(match: re.Match[str]) -> str:
        number = re.sub("[ -]", "", match[0])
        is_card = number in of_this_file or is_card_number(number)
        return f"****{number[-4:]}" if is_card else match[0]

    suspects = values.filter(values.str.contains(rf"(^|\D){CARD_NUMBER}(\D|$)")).unique()
    if is_id:
        # One long id in ten has a valid check digit, so an id must give more cause than that.
        number = digits(suspects.str.extract(CARD_NUMBER, 0))
        suspects = suspects.filter(
            number.is_in(of_this_file) | suspects.str.contains(r"\pL.*\s|\s.*\pL")
        )
    masked = {text: re.sub(rf"(?<!\d){CARD_NUMBER}(?!\d)", mask, text) for text in suspects}
    changed = {text: safe for text, safe in masked.items() if safe != text}
    return values.replace(changed) if changed else values
