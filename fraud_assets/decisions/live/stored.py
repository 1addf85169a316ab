"""Reads from the warehouse the transactions that live scoring looks back on."""

from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.database import identifier
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.warehouse.tables import Warehouse

KEPT = (
    *("transaction_id", "occurred_at", "local_time", "card_id", "merchant_id", "amount"),
    *("type", "category", "response", "is_declined", "merchant_name", "original_id"),
    "card_last4",
)
"""The service and the review pages need these columns, besides those that the features read."""
MULTI_SWIPE = "is_multi_swipe"
# A clearing without an authorisation stands in for that, and has its own id in `clearing_id`.
ROWS = """
    with found as materialized (
        select {columns}
        from cleaned_transactions as transactions where {condition}
    ),
    raw_labels as (
        from main.raw_labels where transaction_id in (
            select transaction_id from found
            union all
            select clearing_id from clearings semi join found using (transaction_id)
        )
    )
    select found.*{carried}, alone.clearing_id, label_columns.is_fraud as column_label
    from found
    inner join features using (transaction_id, occurred_at)
    left join ({label_columns}) as label_columns using (transaction_id)
    left join (
        select transaction_id, clearing_id from clearings where matched_by is null
    ) as alone using (transaction_id)
    order by occurred_at, transaction_id
"""
CLEARINGS = """
    select {columns}, clearings.matched_by
    from ({answered}) as answered
    inner join clearings on answered.transaction_id = clearings.clearing_id
    where answered.occurred_at >= $horizon and clearings.cleared_at >= $horizon
    qualify row_number() over (partition by clearing_id order by delivery desc, line desc) = 1
"""


def stored_clearings(warehouse: Warehouse, columns: pl.Schema, horizon: datetime) -> pl.DataFrame:
    """Returns the clearings and advices from the horizon on, as mapped and with `matched_by`."""
    query = CLEARINGS.format(
        answered=bundled.sql("cleaned/answered"),
        columns=", ".join(f"answered.{identifier(name)}" for name in columns),
    )
    return warehouse.query(query, horizon=horizon).cast(columns)


def stored_transactions(
    warehouse: Warehouse, catalogue: Catalogue, condition: str, **parameters: object
) -> pl.DataFrame:
    """Returns the `transactions` that meet a condition, in order and with their keys."""
    stored = warehouse.comments("cleaned_transactions")
    columns = [
        f"repeats_purchase as {name}" if name == MULTI_SWIPE else identifier(name)
        for name in dict.fromkeys([*KEPT, *catalogue.columns])
        if name in stored
    ]
    query = ROWS.format(
        columns=", ".join(columns),
        condition=condition,
        carried="".join(f", features.{name}" for name in catalogue.carried),
        label_columns=bundled.sql("cleaned/label_columns"),
    )
    return catalogue.with_keys(warehouse.query(query, **parameters))
