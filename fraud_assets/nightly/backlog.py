"""What has come in since the last load, so that a night need not build all of history again.

Nothing sees the future, so whatever is new changes no row before the first moment that it speaks
of. The tables keep those rows, and the same code as ever builds the rest. When anything else has
changed, such as a setting, the code or a forgotten file, there is no backlog, and all is built.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from fraud_assets import bundled
from fraud_assets.digest import digest
from fraud_assets.storage.deliveries import Delivery, DeliveryRecords
from fraud_assets.storage.warehouse import Warehouse

# The earliest row that a new one corrects, or verdict that was given or undone.
FIRST_CHANGE = """
    select min(moment) from (
        select occurred_at as moment
        from cleaned_transactions semi join arrived using (transaction_id)
        union all
        select judged_at from (from verdicts_now except from verdicts)
        union all
        select judged_at from (from verdicts except from verdicts_now)
    )
"""


@dataclass(frozen=True)
class Backlog:
    after_delivery: int
    """The raw tables hold the deliveries up to this one."""
    since: datetime
    """No cleaned row, label or feature before this changes."""


def take_backlog(
    warehouse: Warehouse, records: DeliveryRecords, verdicts: pl.DataFrame, rules: str
) -> Backlog | None:
    """Call it before any loaded table changes. Until `note_loaded`, there is no other."""
    if not warehouse.has("last_load"):
        return None
    count, basis = warehouse.read("last_load").row(0)
    warehouse.drop("last_load")
    if basis != _basis(warehouse, loaded := records.in_force()[:count], rules):
        return None
    last = max((one.position for one in loaded), default=0)
    return Backlog(last, _first_change(warehouse, records, verdicts, last))


def note_loaded(warehouse: Warehouse, records: DeliveryRecords, rules: str) -> None:
    """For a run that has built every loaded table. After any other, they may be out of step."""
    files = records.in_force()
    warehouse.write(
        "last_load", pl.DataFrame({"files": len(files), "basis": _basis(warehouse, files, rules)})
    )


def _basis(warehouse: Warehouse, files: Sequence[Delivery], rules: str) -> str:
    entries = [(one.number, one.recorded_at) for one in files]
    return digest(entries, warehouse.basis_of("raw_transactions"), rules)


def _first_change(
    warehouse: Warehouse, records: DeliveryRecords, verdicts: pl.DataFrame, after_delivery: int
) -> datetime:
    new = [one for one in records.in_force() if one.position > after_delivery]
    ids = {"transaction_id": pl.String}
    scans = [records.scan(one, "rows") for one in new if one.kind == "transactions"]
    arrived = pl.concat([pl.LazyFrame(schema=ids), *(scan.select(*ids) for scan in scans)])
    with warehouse.seeing(arrived=arrived.collect(), verdicts_now=verdicts):
        moments = [warehouse.value(FIRST_CHANGE), *(one.first_at for one in new)]
    if new and records.in_force("reports"):
        # From where it ended before, silence may now mean genuine.
        moments.append(warehouse.value(bundled.sql("cleaned/silence_until")) or datetime.min)
    return min(filter(None, moments), default=datetime.max)
