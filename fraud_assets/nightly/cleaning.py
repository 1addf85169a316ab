"""Builds `cleaned_transactions` and `labels`: whole, or from a moment on."""

from collections.abc import Mapping
from datetime import datetime

from fraud_assets import bundled
from fraud_assets.settings import Settings
from fraud_assets.storage.warehouse import Warehouse

# Each hides, from the usual query, the transactions that cannot bear on its rows from $since on.
RECENT_TRANSACTIONS = """
    with raw_transactions as (
        from main.raw_transactions where transaction_id in (
            select transaction_id from main.raw_transactions
            where occurred_at + $multi_swipe_window >= $since
        )
    )
"""
UNSETTLED_TRANSACTIONS = """
    with cleaned_transactions as (
        from main.cleaned_transactions
        where occurred_at + $label_delay >= $since or transaction_id in (
            select transaction_id from main.raw_labels where known_at is not null
            union select transaction_id from verdicts
        )
    ),
    raw_labels as (from main.raw_labels semi join cleaned_transactions using (transaction_id))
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


def write_labels(warehouse: Warehouse, settings: Settings, since: datetime | None) -> None:
    select = bundled.sql("cleaned/labels")
    given = {
        "label_delay": settings.label_delay,
        "silence_until": warehouse.value(bundled.sql("cleaned/silence_until")),
    }
    if since:
        select = f"{UNSETTLED_TRANSACTIONS} from ({select})"
        warehouse.build_from("labels", "known_at", since, select, **given)
    else:
        warehouse.build("labels", select, **given)
    warehouse.build_view("final_labels", bundled.sql("cleaned/final_labels"), {})
    warehouse.build_view("labels_now", bundled.sql("marts/labels_now"), {})
    warehouse.build("label_counts", bundled.sql("marts/label_counts"))
