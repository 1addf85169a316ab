"""Brings `clearings` and `links` up to date by matching only the rows related to the new ones."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from fraud_assets.base import bundled
from fraud_assets.warehouse.tables import Warehouse

HAS_FOLLOWERS = """
    select 1 from (from raw_transactions union all by name select null::text as type where false)
    where type != 'purchase' or amount < 0 limit 1
"""
# These hide the rows that are not `related` from the usual queries.
RELATED_RAW = "with raw_transactions as (from related)"
RELATED_CLEANED = """
    with clearings as (from related_clearings),
    cleaned_transactions as materialized (
        from main.cleaned_transactions semi join related_ids using (transaction_id)
    )
"""
CLEARINGS_BEFORE = "from clearings semi join related on clearing_id = related.transaction_id"
CHANGED_CLEARINGS = """
    (from related_clearings except from clearings_before)
    union all
    (from clearings_before except from related_clearings)
"""
CLEARINGS_END = """
    from clearings anti join clearings_before using (clearing_id) where cleared_at >= $since
    union all
    from related_clearings where cleared_at >= $since
    order by cleared_at, clearing_id
"""
# A clearing without an authorisation is a transaction under another id than its raw one.
RELATED_IDS = """
    select transaction_id from related
    union select transaction_id from related_clearings
    union select transaction_id from clearings_before
"""


@contextmanager
def clearings_rematched(warehouse: Warehouse, select: str, since: datetime) -> Iterator[None]:
    """Updates `clearings` by its query. Within, `changed_clearings` has their old and new rows."""
    with ExitStack() as stack:

        def keep(name: str, rows: str, **parameters: object) -> None:
            stack.enter_context(warehouse.temporary(name, rows, **parameters))

        if warehouse.value(HAS_FOLLOWERS):
            keep("related", bundled.sql("cleaned/related_rows"), since=since)
        else:
            keep("related", "from raw_transactions limit 0")
        keep("clearings_before", CLEARINGS_BEFORE)
        keep("related_clearings", f"{RELATED_RAW} from ({select})")
        keep("changed_clearings", CHANGED_CLEARINGS)
        keep("related_ids", RELATED_IDS)
        if first := warehouse.value("select min(cleared_at) from changed_clearings"):
            keep("clearings_end", CLEARINGS_END, since=first)
            warehouse.build_from("clearings", "cleared_at", first, "from clearings_end")
        yield


def relink(warehouse: Warehouse, select: str) -> None:
    """Updates `links` by its query, within `clearings_rematched` and after the cleaned rows."""
    kept = "from links anti join related_ids using (transaction_id)"
    related = f"{RELATED_CLEANED} from ({select})"
    links = warehouse.query(f"{kept} union all ({related}) order by transaction_id")
    warehouse.write("links", links)
