"""Finds the stored values that are card data, by the rules that new files must pass."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

from fraud_assets.ingest import cards
from fraud_assets.ingest.card_masking import CVV_IN_NOTE
from fraud_assets.ingest.card_numbers import leading_digits, lengths_of, passes_luhn
from fraud_assets.ingest.tracks import MAYBE_TRACK, without_tracks

TOKEN = r"^card_[0-9a-f]{20}$"
CONTENT_HASH = r"^[0-9a-f]{20}-\d+$"
MANY_DIGITS = r"(?:\d[\W_]{0,3}){12}"
IDS = ("transaction_id", "card_id", "merchant_id")
LINKING_IDS = ("original_id", "customer_id", "device_id")
# A number that was padded this far was taken for a quantity.
SMALLEST_PADDED_FLOAT = 1e19
ENOUGH_TO_JUDGE = 4 * cards.ENOUGH_VALUES


class Exposed(NamedTuple):
    what: str
    values: pl.Series
    """These distinct values must be replaced."""
    is_whole_column: bool = False


def exposed_in(column: pl.Series, peers: Callable[[], Iterable[pl.Series]]) -> Exposed | None:
    """Finds card data. A few values may pass by chance, so `peers` adds other deliveries'."""
    if column.dtype.is_float():
        return _padded_floats(column)
    if column.dtype != pl.String or column.name == "row_hash" or cards.is_surely_clean(column):
        return None
    values = _distinct_raw_values(column)
    long_values = values.filter(values.str.contains(cards.CARD_NUMBER))
    evidence = values
    if 0 < len(long_values) < ENOUGH_TO_JUDGE:
        others = (_distinct_raw_values(one) for one in peers() if one.dtype == pl.String)
        evidence = pl.concat([values, *others]).unique(maintain_order=True)
    is_link = column.name in LINKING_IDS
    safe = cards.without_strays(values, evidence) if is_link else values
    strays = values.filter(cards.masked(safe, set(), is_id=is_link or column.name in IDS) != values)
    if len(long_values) and cards.holds_card_numbers(column.name, "", _without_tracks(evidence)):
        found = values if column.name == "card_id" else pl.concat([long_values, strays]).unique()
        return Exposed("card numbers", found, is_whole_column=True)
    if len(strays):
        return Exposed("track data" if len(tracks_in(strays)) else "card numbers", strays)
    return None


def tracks_in(texts: pl.Series) -> pl.Series:
    suspects = texts.filter(texts.str.contains(MAYBE_TRACK) & ~_is_ours(texts)).unique()
    return pl.Series([one for one in suspects if without_tracks(one) != one], dtype=pl.String)


def masked_notes(notes: pl.Series) -> dict[str, str]:
    """Maps each note that holds card data to its masked form."""
    may_hold = f"{cards.SUSPECT}|{CVV_IN_NOTE}|{MANY_DIGITS}"
    suspects = notes.filter(notes.str.contains(may_hold)).unique()
    return {one: safe for one in suspects if (safe := cards.masked_note(one)) != one}


def _without_tracks(values: pl.Series) -> pl.Series:
    """Drops the tracks, since a stray one says nothing about the ids around it."""
    return values.filter(~values.is_in(tracks_in(values).implode()))


def _distinct_raw_values(column: pl.Series) -> pl.Series:
    return column.filter(~_is_ours(column)).unique(maintain_order=True)


def _is_ours(values: pl.Series) -> pl.Series:
    return values.str.contains(f"{TOKEN}|{CONTENT_HASH}")


def _padded_floats(column: pl.Series) -> Exposed | None:
    large = column.filter(column.is_finite() & (column >= SMALLEST_PADDED_FLOAT)).unique()
    starts = [leading_digits(f"{one:.15e}".partition("e")[0]) for one in large]
    valid = sum(len(one) in lengths_of(one) and passes_luhn(one) for one in starts)
    is_exposed = valid >= cards.ENOUGH_VALUES and valid > 0.6 * len(starts)
    return Exposed("card numbers", large, is_whole_column=True) if is_exposed else None
