"""Builds `cleaned_transactions`, whole or from a moment on, and joins each payment's rows."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from fraud_assets.base import bundled
from fraud_assets.base.database import identifier
from fraud_assets.settings import Settings
from fraud_assets.warehouse.built_until import note_change
from fraud_assets.warehouse.rematching import clearings_rematched, relink
from fraud_assets.warehouse.tables import Warehouse

TABLE = "cleaned_transactions"
# This hides, from the usual query, the transactions that cannot bear on its rows from $since on.
RECENT_TRANSACTIONS = """
    with raw_payments as (
        from main.raw_payments where transaction_id in (
            select transaction_id from main.raw_payments
            where occurred_at >= $since::timestamp - $multi_swipe_window::interval
        )
    )
"""
# A clearing changes the row of its purchase, and an authorisation that comes late takes its place.
FIRST_RECLEARED = """
    select min(moment) from (
        select cleared_at as moment from changed_clearings
        union all
        select occurred_at
        from cleaned_transactions semi join changed_clearings using (transaction_id)
    )
"""
RECENT_IDS = "select transaction_id from cleaned_transactions where occurred_at >= $since"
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
    if since:
        since = _write_end(warehouse, settings, since)
    else:
        warehouse.build("clearings", _on_answered(clearings_query()))
        delivered = warehouse.query("from raw_transactions limit 0").columns
        kept = ", ".join(map(identifier, [*delivered, "settled_amount"]))
        payments = f"select {kept} from ({_on_answered(_sql('raw_payments'))})"
        warehouse.build_view("raw_payments", payments, comments)
        warehouse.build(TABLE, _sql(TABLE), comments, **_parameters(settings))
        warehouse.build("links", _links_query())
        note_change(warehouse, None)
    warehouse.fill(TABLE, "reverses_id", REVERSED_PURCHASES)
    return since


def _write_end(warehouse: Warehouse, settings: Settings, since: datetime) -> datetime:
    had_clearings = bool(warehouse.count("clearings"))
    with (
        warehouse.temporary("links_before", "from links"),
        clearings_rematched(warehouse, _on_answered(clearings_query()), since),
    ):
        since = min(since, warehouse.value(FIRST_RECLEARED) or since)
        ids_before = warehouse.query(RECENT_IDS, since=since)
        select = f"{RECENT_TRANSACTIONS} from ({_sql(TABLE)})"
        warehouse.build_from(TABLE, "occurred_at", since, select, **_parameters(settings))
        relink(warehouse, _links_query())
        relinked = warehouse.value(_sql("first_relinked"), since=since) or since
    gone = ids_before.join(warehouse.query(RECENT_IDS, since=since), "transaction_id", "anti")
    # A transaction that has gone takes its score along. The first clearing changes old reversals.
    is_any_time = gone.height or had_clearings != bool(warehouse.count("clearings"))
    note_change(warehouse, None if is_any_time else min(since, relinked))
    return since


def _links_query() -> str:
    return f"{_with_matches('link_movements', 'not materialized')} {LINKS}"


def _parameters(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(include={"multi_swipe_window", "timezone"})


def clearings_query() -> str:
    """Returns the query of `clearings`, which reads the rows of `answered`."""
    return f"{_with_matches('clearing_movements', 'materialized')} from ({_sql('clearings')})"


def _on_answered(select: str) -> str:
    return f"with answered as not materialized ({_sql('answered')}) from ({select})"


def _with_matches(movements: str, how: str) -> str:
    return f"with movements as {how} ({_sql(movements)}), matches as ({_sql('matches')})"


def _sql(name: str) -> str:
    return bundled.sql(f"cleaned/{name}")
