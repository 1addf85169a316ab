"""Replaces network and email addresses with keyed tokens, which still show when two are equal."""

import re
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

import polars as pl

from fraud_assets.base.columns import distinct, looked_up
from fraud_assets.ingest.card_protection import tokenise

EMAIL = r"[^@\s]@[^@\s]+\.\w"


def personal_tokens(ours: str, values: pl.Series, key: str) -> pl.Series:
    """Returns the tokens of an `ip_address` or `email` column, however each value is spelt."""
    prefix, texts = ours.removesuffix("_address"), values.cast(pl.String)
    spellings = distinct(texts)
    spelt = [one.strip().lower() for one in spellings]
    spelt = list(map(_shortest, spelt)) if ours == "ip_address" else spelt
    tokens = tokenise(pl.Series(spelt, dtype=pl.String), key, prefix).to_list()
    # A drill sends the tokens of stored rows.
    is_token = re.compile(f"{prefix}_[0-9a-f]{{20}}").fullmatch
    tokens = [one if is_token(one) else token for one, token in zip(spelt, tokens, strict=True)]
    return looked_up(texts, dict(zip(spellings, tokens, strict=True)), pl.String).alias(ours)


def _shortest(text: str) -> str:
    if ":" not in text:
        return re.sub(r"\b0+(\d)", r"\1", text) if re.fullmatch(r"[\d.]+", text) else text
    with suppress(ValueError):
        address = ip_address(text)
        return str(address.ipv4_mapped or address if isinstance(address, IPv6Address) else address)
    return text
