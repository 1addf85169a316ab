"""Builds `cleaned_transactions`: whole, or from a moment on."""

from collections.abc import Mapping
from datetime import datetime

from fraud_assets.base import bundled
from fraud_assets.settings import Settings
from fraud_assets.warehouse.tables import Warehouse

# This hides, from the usual query, the transactions that cannot bear on its rows from $since on.
RECENT_TRANSACTIONS = """
    with raw_transactions as (
        from main.raw_transactions where transaction_id in (
            select transaction_id from main.raw_transactions
            where occurred_at + $multi_swipe_window >= $since
        )
    )
"""


def write_cleaned(
    warehouse: Warehouse, settings: Settings, comments: Mapping[str, str], since: datetime | None
) -> None:
    table, select = "cleaned_transactions", bundled.sql("cleaned/cleaned_transactions")
    given = settings.model_dump(include={"multi_swipe_window", "timezone"})
    if since:
        select = f"{RECENT_TRANSACTIONS} from ({select})"
        warehouse.build_from(table, "occurred_at", since, select, **given)
    else:
        warehouse.build(table, select, comments, **given)
    warehouse.fill(table, "reverses_id", bundled.sql("cleaned/reversal_matches"))
