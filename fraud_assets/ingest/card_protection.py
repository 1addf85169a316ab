"""Replaces a mapped file's card numbers and CVVs with what may be stored of them."""

import hmac
import re
from collections.abc import Callable

import polars as pl

from fraud_assets.base.columns import distinct, looked_up
from fraud_assets.base.errors import BadFile
from fraud_assets.ingest import cards
from fraud_assets.ingest.card_numbers import MASKED_NUMBER, unpadded
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.tracks import number_on_track
from fraud_assets.ingest.values.words import any_match
from fraud_assets.records.key import check_key

SEPARATORS = r"[\s.,'-]"
NOT_PLAIN = r"\D|^0|^\d{17}|^3[046-9]"
"""A value that does not match this is a plain card number, and needs no closer look."""
PADDED = re.compile(r"(\d{12,})(?:[ /_|-](?:0\d\d|\d\d?))?[Ff]*")
IN_OTHER_GROUPS = re.compile(r"\d{4}(?:[/\\_|;–—]+\d{3,6}){2,4}")


def protect_cards(file: MappedFile, key: Callable[[], str], *, keeps_padding: bool) -> None:
    given, typed = file.given, file.typed
    if "card_number" not in given:
        if "card_id" in given:
            _refuse_masked(file, "card_id", given["card_id"])
        file.mask_secrets()
    else:
        is_joined = len(file.mapping.columns["card_number"]) > 1
        written = given["card_number"]
        numbers = digits(written) if is_joined else card_numbers_of(written)
        _refuse_masked(file, "card_number", numbers)
        file.mask_secrets(set(distinct(numbers)))
        if keeps_padding:
            numbers = digits(written)
        typed["card_id"] = tokenise(numbers, key()).alias("card_id")
        typed.setdefault("card_last4", last_four(numbers).alias("card_last4"))
    if "card_last4" in typed and any_match(typed["card_last4"], r"(?s)^.{0,3}$|.{5}"):
        typed["card_last4"] = typed["card_last4"].str.zfill(4).str.tail(4).alias("card_last4")
    if "cvv" in given:
        # A spreadsheet drops the leading zeros.
        matches = given["cvv"].str.zfill(4) == given["entered_cvv"].str.zfill(4)
        typed["cvv_matches"] = matches.alias("cvv_matches")


def digits(written: pl.Series) -> pl.Series:
    return written.str.replace_all(SEPARATORS, "")


def card_numbers_of(written: pl.Series) -> pl.Series:
    """Strips padding, sequence numbers and the rest of a track, so that a card has one token."""
    plain = digits(written)
    if not any_match(plain, NOT_PLAIN):
        return plain
    spellings = written.drop_nulls().unique()
    changed, long_ids = {}, 0
    for text, bare in zip(spellings, digits(spellings), strict=True):
        if not (number := _card_number_of(text) or _card_number_of(bare)):
            long_ids += bare.isdigit() and len(bare) > 16
        elif number != bare:
            changed[text] = number
    # Among long ids that are no card numbers, a few would pass for padded ones, and be merged.
    if not changed or long_ids > max(len(changed), cards.ENOUGH_VALUES):
        return plain
    return written.replace_strict(changed, default=None).fill_null(plain)


def _card_number_of(text: str) -> str | None:
    if padded := PADDED.fullmatch(text):
        return unpadded(padded[1])
    if IN_OTHER_GROUPS.fullmatch(text):
        return unpadded(re.sub(r"\D", "", text))
    return number_on_track(text)


def tokenise(numbers: pl.Series, key: str, prefix: str = "card") -> pl.Series:
    """Returns keyed tokens, which nobody without the key can trace by trying every card number."""
    check_key(key)
    tokens = {
        number: f"{prefix}_" + hmac.digest(key.encode(), number.encode(), "sha256").hex()[:20]
        for number in distinct(numbers)
    }
    return looked_up(numbers, tokens, pl.String)


def last_four(numbers: pl.Series) -> pl.Series:
    """Returns null for a value shorter than a card number: its end could be all of it, or a CVV."""
    return numbers.str.extract(r"^[^=^]{7,}(\d{4})$")


def _refuse_masked(file: MappedFile, ours: str, values: pl.Series) -> None:
    """Refuses masked numbers: many cards end alike, so several people's would become one card."""
    if not any_match(values, MASKED_NUMBER):
        return
    is_masked = values.str.contains(MASKED_NUMBER)
    if is_masked.sum() > values.count() / 2:
        header = file.given[ours].name
        raise BadFile(
            f'column "{header}" holds masked card numbers, which different cards share. In '
            f"fraud.toml, map it as `card_last4` and not as `{ours}`. If another column tells such "
            f'cards apart, also set card_id = ["THAT COLUMN", "{header}"].'
        )
    file.reject(is_masked, ours, "is a masked card number, which different cards share")
