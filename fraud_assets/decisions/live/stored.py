"""Reads from the warehouse the transactions that live scoring looks back on."""

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.database import identifier
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.warehouse.tables import Warehouse

KEPT = (
    *("transaction_id", "occurred_at", "local_time", "card_id", "merchant_id", "amount"),
    *("type", "category", "response", "is_declined", "merchant_name"),
)
"""The service and the review pages need these columns, besides those that the features read."""
MULTI_SWIPE = "is_multi_swipe"
# A clearing without an authorisation stands in for that, until it comes.
ROWS = """
    with found as materialized (
        select {columns}, settled_amount is not null as is_settled
        from cleaned_transactions as transactions where {condition}
    ),
    raw_labels as (
        from main.raw_labels where transaction_id in (
            select transaction_id from found
            union all
            select clearing_id from clearings semi join found using (transaction_id)
        )
    )
    select found.*{carried}, alone.stands_in_for, label_columns.is_fraud as column_label
    from found
    inner join features using (transaction_id, occurred_at)
    left join ({label_columns}) as label_columns using (transaction_id)
    left join (
        select transaction_id, coalesce(original_id, given_id_of(clearing_id)) as stands_in_for
        from clearings where matched_by is null
    ) as alone using (transaction_id)
    order by occurred_at, transaction_id
"""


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
