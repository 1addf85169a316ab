"""Finds what has come in since the last load, so that a night need not rebuild all of history.

Nothing sees the future, so whatever is new changes no row before the first moment that it speaks
of. The tables keep those rows, and the same code as ever builds the rest. When anything else has
changed, such as a setting, the code or a forgotten file, there is no backlog, and all is built.
"""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import polars as pl

from fraud_assets.records.deliveries import DeliveryRecords
from fraud_assets.warehouse.fingerprints import LOADED, Fingerprints
from fraud_assets.warehouse.raw import raw_transactions
from fraud_assets.warehouse.tables import Warehouse

# This finds the earliest row that is corrected or answered, or verdict that was given or undone.
# A corrected clearing may change only its label, which is that of its purchase.
FIRST_CHANGE = """
    select min(moment) from (
        select occurred_at as moment
        from cleaned_transactions semi join arrived using (transaction_id)
        union all
        select occurred_at from cleaned_transactions where transaction_id in (
            select transaction_id from clearings where clearing_id in (from arrived)
        )
        union all
        select judged_at from (from verdicts_now except from verdicts)
        union all
        select judged_at from (from verdicts except from verdicts_now)
    )
"""


class Backlog(NamedTuple):
    after_delivery: int
    """The raw tables hold the deliveries up to this one."""
    since: datetime
    """No new row, report or verdict speaks of an earlier moment."""


def take_backlog(
    warehouse: Warehouse,
    fingerprints: Fingerprints,
    records: DeliveryRecords,
    verdicts: pl.DataFrame,
) -> Backlog | None:
    """Returns the backlog if every loaded table is current but for new files and verdicts.

    Call it before any of them changes.
    """
    if not all(map(warehouse.has, LOADED)):
        return None
    count, files = warehouse.count("deliveries"), records.in_force()
    loaded, new = files[:count], files[count:]
    before = replace(fingerprints, deliveries=loaded)
    if not all(before.is_current(table, warehouse) for table in LOADED):
        return None
    last = max((one.position for one in loaded), default=0)
    stored = warehouse.query("from raw_transactions limit 0").lazy()
    widened = pl.concat([stored, raw_transactions(records, last)], how="diagonal_relaxed")
    if widened.collect_schema() != stored.collect_schema():
        return None
    ids = {"transaction_id": pl.String}
    scans = [records.scan(one, "rows") for one in new if one.kind != "reports"]
    arrived = pl.concat([pl.LazyFrame(schema=ids), *(scan.select(*ids) for scan in scans)])
    with warehouse.seeing(arrived=arrived.collect(), verdicts_now=verdicts):
        moments = [warehouse.value(FIRST_CHANGE), *(one.first_at for one in new)]
    return Backlog(last, min(filter(None, moments), default=datetime.max))
