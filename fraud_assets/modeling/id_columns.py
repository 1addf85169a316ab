"""Tells text that names one person or thing from text that names a kind.

A model would learn such ids by heart, and its files and reasons would quote them.
"""

import polars as pl

from fraud_assets.base.schema import TRANSACTION_FIELDS, extra_name
from fraud_assets.settings import Settings

MOST_WITHOUT_DOUBT, COMMONEST = 50, 20
ADDRESS_OR_PHONE = r"@|^\+\d[\d\s().-]{7,}$"
ID_SHAPE = r"^[^\s\d]*(\d[^\s\d]*){5,}$|^[0-9a-fA-F-]{12,}$|^[\d\s().-]{9,}$"
PLACEHOLDER = r"(?i)^(none|unknown|other|missing|guest|anonymous|na|[\W0]*)$"
CATEGORIES = {name for name, field in TRANSACTION_FIELDS.items() if field.kind in ("text", "code")}
"""These are kinds by their meaning, however many there are."""


def id_columns(rows: pl.DataFrame, settings: Settings) -> list[str]:
    """A column of text that the user has declared an entity by itself is an id by their word."""
    alone = (columns[0] for columns in settings.entities.values() if len(columns) == 1)
    declared = {extra_name(header, settings.transactions.columns) for header in alone}
    texts = rows.select(pl.col(pl.String))
    return [one.name for one in texts if one.name in declared - CATEGORIES or holds_ids(one)]


def holds_ids(column: pl.Series) -> bool:
    """Ids are many, and either look like ids or leave most rows outside their commonest values."""
    if column.name in CATEGORIES - {"merchant_name"} or "_category_" in column.name:
        return False
    counted = column.drop_nulls().alias("value").value_counts(sort=True)
    # A value that stands in for "none" would hide how spread out the others are.
    values, counts = counted.remove(pl.col("value").str.contains(PLACEHOLDER))
    if values.str.contains(ADDRESS_OR_PHONE).sum() > len(values) / 2:
        return True
    is_spread = counts.head(COMMONEST).sum() < counts.sum() / 2
    looks_like_ids = values.str.contains(ID_SHAPE).sum() > 0.9 * len(values)
    return len(values) > MOST_WITHOUT_DOUBT and bool(is_spread or looks_like_ids)
