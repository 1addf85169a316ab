"""Gathers what the data page shows."""

import polars as pl

from fraud_assets import bundled
from fraud_assets.nightly.rows import drawn_rows
from fraud_assets.nightly.status import read_counts
from fraud_assets.quality.profile import profile_columns
from fraud_assets.reports.status import DataStatus
from fraud_assets.settings import Settings
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

RANGES = """
    select {
        'distinct': count(distinct columns($names)),
        'smallest': min(columns($names)),
        'largest': max(columns($names))
    }
    from cleaned_transactions
"""


def read_data_status(
    warehouse: Warehouse, label_times: pl.DataFrame, records: Records, settings: Settings
) -> DataStatus:
    sources = [
        column.model_dump()
        for delivery in records.deliveries.in_force("transactions")
        for column in delivery.source_columns
    ]
    # With every file forgotten there are no sources, and the query needs a column.
    mapped = {"amount", *(one["stored_as"] for one in sources)}
    stored = mapped & warehouse.comments("cleaned_transactions").keys()
    return DataStatus(
        counts=read_counts(warehouse),
        columns=profile_columns(sources, warehouse.query(RANGES, names=sorted(stored))),
        rows=drawn_rows(warehouse, label_times).with_columns(pl.col(pl.Decimal).cast(pl.Float64)),
        repeat_gaps=warehouse.query(bundled.sql("marts/repeat_gaps"))["seconds"],
        settings=settings,
        deliveries=warehouse.read("deliveries"),
    )
