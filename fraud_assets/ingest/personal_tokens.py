"""Replaces network and email addresses with keyed tokens, which still show when two are equal."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address

import polars as pl

from fraud_assets.ingest.card_protection import tokenise

EMAIL = r"[^@\s]@[^@\s]+\.\w"


def personal_tokens(ours: str, values: pl.Series, key: str) -> pl.Series:
    """Returns the tokens of an `ip_address` or `email` column, however each value is spelt."""
    spelt = values.cast(pl.String).str.strip_chars().str.to_lowercase()
    if ours == "ip_address":
        is_padded = spelt.str.contains(r"^[\d.]+$").fill_null(False)
        spelt = spelt.str.replace_all(r"\b0+(\d)", "${1}").zip_with(is_padded, spelt)
        long_forms = spelt.filter(spelt.str.contains(":", literal=True)).unique()
        spelt = spelt.replace({text: _shortest(text) for text in long_forms})
    prefix = ours.removesuffix("_address")
    # A drill sends the tokens of stored rows.
    is_token = spelt.str.contains(f"^{prefix}_[0-9a-f]{{20}}$").fill_null(False)
    return spelt.zip_with(is_token, tokenise(spelt, key, prefix)).alias(ours)


def _shortest(text: str) -> str:
    with suppress(ValueError):
        address = ip_address(text)
        return str(address.ipv4_mapped or address if isinstance(address, IPv6Address) else address)
    return text
