"""Gathers what the data page shows."""

import polars as pl

from fraud_assets import bundled
from fraud_assets.nightly.status import read_counts
from fraud_assets.quality.profile import profile_columns
from fraud_assets.reports.status import DataStatus
from fraud_assets.settings import Settings
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse


def read_data_status(warehouse: Warehouse, records: Records, settings: Settings) -> DataStatus:
    rows = warehouse.query(bundled.sql("marts/labelled_transactions"))
    rows = rows.with_columns(pl.col(pl.Decimal).cast(pl.Float64))
    sources = [
        column.model_dump()
        for delivery in records.deliveries.in_force("transactions")
        for column in delivery.source_columns
    ]
    return DataStatus(
        counts=read_counts(warehouse),
        columns=profile_columns(sources, rows),
        rows=rows,
        repeat_gaps=warehouse.query(bundled.sql("marts/repeat_gaps"))["seconds"],
        settings=settings,
        deliveries=warehouse.read("deliveries"),
    )
