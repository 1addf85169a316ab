"""Gathers what the data page shows."""

from datetime import datetime

import polars as pl

from fraud_assets import bundled
from fraud_assets.modeling.windows import label_at
from fraud_assets.nightly.status import read_counts
from fraud_assets.quality.profile import profile_columns
from fraud_assets.reports.status import DataStatus
from fraud_assets.settings import Settings
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse


def read_data_status(
    warehouse: Warehouse, label_times: pl.DataFrame, records: Records, settings: Settings
) -> DataStatus:
    counts = read_counts(warehouse)
    labels = label_times.select(label_at(counts.now_at or datetime.min))
    rows = warehouse.read("cleaned_transactions").hstack(labels)
    rows = rows.with_columns(pl.col(pl.Decimal).cast(pl.Float64))
    sources = [
        column.model_dump()
        for delivery in records.deliveries.in_force("transactions")
        for column in delivery.source_columns
    ]
    return DataStatus(
        counts=counts,
        columns=profile_columns(sources, rows),
        rows=rows,
        repeat_gaps=warehouse.query(bundled.sql("marts/repeat_gaps"))["seconds"],
        settings=settings,
        deliveries=warehouse.read("deliveries"),
    )
