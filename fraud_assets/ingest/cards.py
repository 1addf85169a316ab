"""Tells the columns that hold card numbers, tracks or CVVs from those that hold ordinary ids."""

import re
from collections import Counter
from collections.abc import Set
from typing import Any

import polars as pl

from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.card_joins import joined_card_number
from fraud_assets.ingest.card_masking import (
    AFTER_A_WORD,
    CVV_IN_TEXT,
    CVV_WORDS,
    MASKED_WITH_CVV,
    masked,
    masked_note,
)
from fraud_assets.ingest.card_numbers import (
    CARD_NUMBER,
    MARKS,
    MASKED_NUMBER,
    card_number_in,
    could_be_issued,
    has_card_number,
    leading_digits,
    lengths_of,
    passes_luhn,
)
from fraud_assets.ingest.tracks import MAYBE_TRACK, number_on_track
from fraud_assets.ingest.values.words import any_match

__all__ = ["CARD_NUMBER", "MASKED_NUMBER", "masked", "masked_note"]

LONG_NUMBER = rf"^(?:{CARD_NUMBER}|\d{{20,}})(?:{MARKS}\d{{1,3}})?[Ff]*$"
"""This matches a whole value of a card number's length, with any padding or sequence number."""
FRACTION = r"^\d{1,11}\.\d+$"
CARD_HEADERS = re.compile(
    r"(full|card)?pan|primaryaccountnumber|(credit|debit)?(card|cc)(number|num|no|nr)"
    r"|karten(nummer|nr)"
)
CVV_HEADERS = re.compile(rf"{CVV_WORDS}|^(csc|cvn|cav2)$")
# These headers may also name a customer's id, so they are allowed for `card_id`.
MAYBE_CVV_HEADERS = ("cid", "cardcode")
SUSPECT = f"{CVV_IN_TEXT}|{CARD_NUMBER}|{MAYBE_TRACK}|{MASKED_WITH_CVV}"
REFERENCES = ("transaction_id", "original_id", "merchant_id")
# With fewer values than this, ids pass the check digit by chance too often.
ENOUGH_VALUES = 5
# Ids that count up share their first digits, and would pass for one card's sequence numbers.
MOST_SPELLINGS = 3
SMALLEST_CARD_NUMBER = 10**11


def is_surely_clean(values: pl.Series) -> bool:
    """Makes one quick check, which spares most columns the slower ones."""
    if values.dtype == pl.String:
        return not any_match(values, SUSPECT)
    extremes: list[Any] = [values.min(), values.max()] if values.dtype.is_numeric() else []
    return all(abs(extreme or 0) < SMALLEST_CARD_NUMBER for extreme in extremes)


def are_card_numbers(numbers: pl.Series) -> pl.Series:
    """Flags whole numbers of twelve digits or more, which no real quantity reaches."""
    return (numbers.abs() >= SMALLEST_CARD_NUMBER) & (numbers == numbers.floor())


def are_stray_card_numbers(texts: pl.Series, known: Set[str]) -> pl.Series:
    """Flags card numbers in an extra numeric column, which may hold long times or references."""
    long_numbers = texts.filter(texts.str.contains(CARD_NUMBER) & ~texts.str.contains(FRACTION))
    if len(long_numbers) >= max(4 * ENOUGH_VALUES, texts.count() / 2):
        return texts.is_in(known)
    return texts.is_in([one for one in long_numbers if one in known or has_card_number(one)])


def without_strays(ids: pl.Series, peers: pl.Series) -> pl.Series:
    """Masks the card numbers among ids, unless most of their `peers` are long numbers too."""
    if not any_match(ids, LONG_NUMBER) or peers.str.contains(LONG_NUMBER).sum() > peers.count() / 2:
        return ids
    is_long = ids.str.contains(LONG_NUMBER).fill_null(False)
    return masked(ids.set(~is_long, None), set(), is_id=False).zip_with(is_long, ids)


def long_id_forms(ids: pl.Series) -> frozenset[bool]:
    """Returns whether the ids as long as a card number have letters: True, False or both."""
    long_ids = ids.filter(ids.str.contains(CARD_NUMBER))
    return frozenset((long_ids.str.contains(r"\pL") & ~long_ids.str.contains(r"^\d+F+$")).unique())


def holds_card_numbers(
    ours: str, header: str, values: pl.Series, known_forms: Set[bool] | None = None
) -> bool:
    """Returns whether the column holds card numbers, and so must not be stored as `ours`.

    One long id in ten passes for a card number, so a request's few rows prove little. A request
    therefore gives `known_forms`: the `long_id_forms` of the home's own ids in this column.
    """
    is_named_so = CARD_HEADERS.fullmatch(plain_name(header))
    is_short_request = known_forms is not None and len(values) < 4 * ENOUGH_VALUES
    suspects_among = (one for one in values if has_card_number(one) or re.search(MAYBE_TRACK, one))
    if is_short_request and not is_named_so and not any(suspects_among):
        return False
    sample = _sample(values)
    # Nothing masks a bare card number among ids, so all of an id column is searched.
    searched = values if ours in (*REFERENCES, "card_id") else sample
    long_numbers = searched.filter(searched.str.contains(LONG_NUMBER))
    long_numbers = _sample(long_numbers.filter(~long_numbers.str.contains(FRACTION)))
    if is_named_so and long_numbers.str.contains(f"^{CARD_NUMBER}$").any():
        return True
    # Masking these tracks would merge different transactions or cards.
    if ours in ("transaction_id", "card_id") and _holds_tracks(values):
        return True
    if known_forms is not None:
        suspects = values.filter(values.str.contains(CARD_NUMBER))
        found = pl.Series([one for one in suspects if has_card_number(one)], dtype=pl.String)
        # A number in prose is masked instead, unless it stands for the card.
        is_masked = ours != "card_id" and not any_match(found, AFTER_A_WORD)
        if long_id_forms(found) - known_forms - ({True} if is_masked else set()):
            return True
        if len(sample) < 4 * ENOUGH_VALUES:
            return False
    valid = _count_card_numbers(long_numbers)
    if ours in REFERENCES:
        return valid >= ENOUGH_VALUES and valid > 0.9 * len(long_numbers)
    if ours != "card_id":
        # A stray number in free text is masked instead.
        return valid > 0.6 * len(sample)
    return valid > 0.6 * len(long_numbers) or _count_card_numbers(sample) > 0.6 * len(sample)


def _holds_tracks(values: pl.Series) -> bool:
    return any(map(number_on_track, values.filter(values.str.contains(MAYBE_TRACK)).unique()))


def _count_card_numbers(values: pl.Series) -> int:
    starts = set(map(leading_digits, values))
    valid = [one for one in starts if len(one) in lengths_of(one) and passes_luhn(one)]
    # This many values cannot begin with a card number by chance, whatever follows it.
    if len(valid) >= ENOUGH_VALUES and len(valid) > 0.9 * len(starts):
        return len(values)
    joined = list(filter(None, map(joined_card_number, values)))
    if len(set(joined)) >= ENOUGH_VALUES and len(joined) > 0.9 * len(values):
        return len(values)
    spellings = Counter(filter(None, map(card_number_in, values)))
    return sum(
        min(count, MOST_SPELLINGS) for number, count in spellings.items() if could_be_issued(number)
    )


def _sample(values: pl.Series) -> pl.Series:
    return values.head(10_000).unique(maintain_order=True).head(500)


def is_named_cvv(ours: str, header: str) -> bool:
    name = plain_name(header)
    return bool(CVV_HEADERS.search(name) or (name in MAYBE_CVV_HEADERS and ours != "card_id"))


def holds_cvvs(ours: str, header: str, values: pl.Series) -> bool:
    """Three digits alone could be anything, so the header must name a CVV too."""
    return is_named_cvv(ours, header) and any_match(values, r"^\d{3,4}$")
