"""Tells when a history feature's meaning has changed, by what it gives on one fixed history.

Changing this history makes every stored model unusable, so it must stay as it is.
"""

from datetime import datetime

import polars as pl

from fraud_assets.base.digest import digest
from fraud_assets.base.schema import TRANSACTION_FIELDS
from fraud_assets.features.feature import Definition
from fraud_assets.features.history import history_features
from fraud_assets.features.meaning import sources_of
from fraud_assets.settings import Settings

ROWS = 600


def probe_history(settings: Settings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the fixed history: `cleaned_transactions` with every input column, and `labels`."""
    n, has_responses = pl.int_range(ROWS), "response" in settings.transactions.columns

    def scattered(step: int, size: int) -> pl.Expr:
        return (n * n * step + n) % 1_009 % size

    # Gaps range from a second to two days, so that the edge of any window matters.
    seconds = (scattered(7, 56) ** 3 + 1).cum_sum()
    occurred_at = datetime(2024, 1, 1) + pl.duration(seconds=seconds)
    is_fraud = (scattered(11, 9) == 0) | n.is_between(300, 320)
    blanks = {
        "flag": pl.lit(True),
        "money": pl.lit(1.0),
        "number": pl.lit(1.0),
        "date": occurred_at.dt.date(),
        "month": occurred_at.dt.date(),
    }
    columns = {
        name: blanks.get(field.kind, pl.lit("x"))
        for name, field in TRANSACTION_FIELDS.items()
        if field.kind != "secret" and name != "is_fraud"
    }
    columns |= {
        "transaction_id": n.cast(pl.String).str.zfill(3),
        "occurred_at": occurred_at,
        "local_time": occurred_at.dt.replace_time_zone("UTC")
        .dt.convert_time_zone(settings.timezone)
        .dt.replace_time_zone(None),
        "card_id": scattered(3, 2).cast(pl.String),
        "merchant_id": scattered(5, 4).cast(pl.String),
        "category": scattered(13, 3).cast(pl.String),
        "amount": 5.0 + scattered(17, 40) + is_fraud * scattered(19, 150),
        "merchant_latitude": scattered(23, 50) / 10,
        "merchant_longitude": scattered(29, 50) / 10,
        "is_reversal": pl.lit(False),
        "is_declined": (scattered(31, 5) == 0) & has_responses,
        "repeats_purchase": pl.lit(False),
        "reverses_id": pl.lit(None, pl.String),
    }
    labels = pl.select(
        transaction_id=columns["transaction_id"],
        is_fraud=is_fraud,
        known_at=occurred_at + settings.label_delay,
    )
    return pl.select(value.alias(name) for name, value in columns.items()), labels


def history_definitions(settings: Settings) -> dict[str, Definition]:
    columns, metadata = history_features(*probe_history(settings))
    return {
        name: Definition(
            name,
            "merchant" if name.startswith("merchant_") else "card",
            feature.description,
            digest(
                values_digest(columns[name]),
                sources_of(("occurred_at", "amount", *feature.reads), settings),
            ),
            feature.grows,
        )
        for name, feature in metadata.items()
    }


def values_digest(column: pl.Series) -> str:
    """Hashes a weighted sum to five digits, so that the last bit of a float cannot change it."""
    values = column.cast(pl.Float64).fill_null(-1).to_list()
    return digest(f"{sum(value * (place % 97 + 1) for place, value in enumerate(values)):.5g}")
