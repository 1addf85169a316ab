"""Maps a file of fraud reports to our schema."""

from datetime import timedelta

import polars as pl

from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.layouts import Layout
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.values import words


def map_reports(table: Table, layout: Layout) -> MappedFile:
    """Maps the reports. A dispute that is open, or no fraud, has no label but dates the feed."""
    file = MappedFile(table, layout.mapping("reports"), "labels", layout.settings.timezone)
    file.require("transaction_id", "known_at")
    file.keep("transaction_id", file.given["transaction_id"])
    file.mask_secrets()
    file.keep("known_at", file.times.instants(file.given["known_at"], date_means_end_of_day=True))
    # A report dated today is known tonight.
    file.require_past("known_at", grace=timedelta(days=1))
    if "occurred_at" in file.given:
        file.keep("occurred_at", file.times.instants(file.given["occurred_at"]))

    if "is_fraud" in file.given:
        file.keep_label()
    else:
        file.typed["is_fraud"] = pl.repeat(True, len(table.lines), eager=True).alias("is_fraud")
    if fraud_reasons := [reason.lower() for reason in layout.settings.labels.fraud_reasons]:
        is_listed = words.folded(file.given["reason"]).is_in(fraud_reasons).fill_null(False)
        # A withdrawal counts whatever its reason.
        is_dispute = (file.typed["is_fraud"] & ~is_listed).fill_null(False)
        file.typed["is_fraud"] = file.typed["is_fraud"].set(is_dispute, None)
    return file
