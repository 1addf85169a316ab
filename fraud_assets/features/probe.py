"""Tells when a history feature's meaning has changed, by what it gives on one fixed history.

Changing this history makes every stored model unusable, so it must stay as it is.
"""

from collections.abc import Container
from datetime import datetime

import polars as pl

from fraud_assets.base.digest import digest
from fraud_assets.base.schema import TRANSACTION_FIELDS
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.features.feature import Definition
from fraud_assets.features.history import history_features
from fraud_assets.features.meaning import sources_of
from fraud_assets.settings import Settings

ROWS = 600
PARTIES = (
    "customer_id",
    "device_id",
    "ip_address",
    "email",
    "merchant_country",
    "entry_mode",
    "wallet",
)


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
        **{name: scattered(37 + at, 9).cast(pl.String) for at, name in enumerate(PARTIES)},
        "is_reversal": pl.lit(False),
        "is_multi_swipe": pl.lit(False),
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


def probe_values(settings: Settings, columns: Container[str]) -> pl.DataFrame:
    """Returns what each shipped feature gives on the fixed history, also on a user's entities."""
    (transactions, labels), is_extra = probe_history(settings), settings.transactions.is_extra
    # The standard features are the same whatever an entity's columns are.
    entities = {name: [f"entity_{name}"] for name in settings.entities}
    mapping = settings.transactions.model_copy(update={"extra": []})
    shipped = settings.model_copy(
        update={"features": {}, "entities": entities, "transactions": mapping}
    )
    if entities:
        transactions = transactions.with_columns(
            pl.col("device_id").alias(column) for (column,) in entities.values()
        )
    # An entity that the home lacks would only cost time, and customers change whose habits count.
    transactions = transactions.drop(
        name for name in PARTIES[:4] if name not in columns or is_extra(name)
    )
    return history_features(Catalogue.of(shipped, transactions.schema), transactions, labels)


def history_definitions(catalogue: Catalogue, settings: Settings) -> dict[str, Definition]:
    values = probe_values(settings, catalogue.columns)
    return {
        one.name: Definition(
            one.name,
            plan.group,
            one.wording.completed(one.name, plan.group, is_count=one.dtype == pl.Int32),
            digest(
                one.declaration or values_digest(values[one.name]),
                sources_of(("occurred_at", "amount", *plan.per, *one.reads), settings),
            ),
            one.grows,
        )
        for plan in catalogue.passes
        for one in plan.features
    }


def values_digest(column: pl.Series) -> str:
    """Hashes a weighted sum to five digits, so that the last bit of a float cannot change it."""
    values = column.cast(pl.Float64).fill_null(-1).to_list()
    return digest(f"{sum(value * (place % 97 + 1) for place, value in enumerate(values)):.5g}")
