"""Builds `cleaned_transactions`, whole or from a moment on, and joins each payment's rows."""

from collections.abc import Mapping
from datetime import datetime

from fraud_assets.base import bundled
from fraud_assets.base.database import identifier
from fraud_assets.settings import Settings
from fraud_assets.warehouse.tables import Warehouse

# This hides, from the usual query, the transactions that cannot bear on its rows from $since on.
RECENT_TRANSACTIONS = """
    with raw_payments as (
        from main.raw_payments where transaction_id in (
            select transaction_id from main.raw_payments
            where occurred_at + $multi_swipe_window >= $since
        )
    )
"""
# A clearing changes the row of its purchase, and an authorisation that comes late takes its place.
FIRST_RECLEARED = """
    with changed as (
        (from clearings except from clearings_before)
        union all
        (from clearings_before except from clearings)
    )
    select min(moment) from (
        select cleared_at as moment from changed
        union all
        select occurred_at from cleaned_transactions semi join changed using (transaction_id)
    )
"""
LINKS = """
    select matches.*, step from matches inner join movements using (transaction_id)
    where is_follower order by transaction_id
"""
REVERSED_PURCHASES = """
    select transaction_id, purchase_id as reverses_id
    from (select transaction_id from cleaned_transactions where reverses_id is not null)
    full join (from links where step != 'increment') using (transaction_id)
"""


def write_cleaned(
    warehouse: Warehouse, settings: Settings, comments: Mapping[str, str], since: datetime | None
) -> datetime | None:
    """Writes the table, and returns where it began: before `since` if older rows have cleared."""
    before = warehouse.read("clearings") if since else None
    warehouse.build("clearings", _on_answered(clearings_query()))
    delivered = warehouse.query("from raw_transactions limit 0").columns
    kept = ", ".join(map(identifier, [*delivered, "settled_amount"]))
    payments = f"select {kept} from ({_on_answered(_sql('raw_payments'))})"
    warehouse.build_view("raw_payments", payments, comments)

    table, select = "cleaned_transactions", _sql("cleaned_transactions")
    given = settings.model_dump(include={"multi_swipe_window", "timezone"})
    if since and before is not None:
        with warehouse.seeing(clearings_before=before):
            since = min(since, warehouse.value(FIRST_RECLEARED) or since)
        select = f"{RECENT_TRANSACTIONS} from ({select})"
        warehouse.build_from(table, "occurred_at", since, select, **given)
    else:
        warehouse.build(table, select, comments, **given)
    warehouse.build("links", f"{_with_matches('link_movements', 'not materialized')} {LINKS}")
    warehouse.fill(table, "reverses_id", REVERSED_PURCHASES)
    warehouse.build_view("payments", _sql("payments"), {})
    return since


def clearings_query() -> str:
    """Returns the query of `clearings`, which reads the rows of `answered`."""
    return f"{_with_matches('clearing_movements', 'materialized')} from ({_sql('clearings')})"


def _on_answered(select: str) -> str:
    return f"with answered as not materialized ({_sql('answered')}) from ({select})"


def _with_matches(movements: str, how: str) -> str:
    return f"with movements as {how} ({_sql(movements)}), matches as ({_sql('matches')})"


def _sql(name: str) -> str:
    return bundled.sql(f"cleaned/{name}")
