"""Maps a file's table to our rows. It stores nothing, so a preview can use it too."""

from collections.abc import Callable

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.fraud_reports import map_reports
from fraud_assets.ingest.layouts import Layout, how_to_unmap
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.transactions import Precedent, map_transactions
from fraud_assets.records.deliveries import FileKind


def map_file(
    table: Table, layout: Layout, kind: FileKind, key: Callable[[], str], precedent: Precedent
) -> MappedFile:
    if kind == "transactions" and not len(table.lines) and not table.broken_lines:
        raise BadFile("it is empty: it has a header and no rows. Export it again.")
    try:
        if kind == "reports":
            return map_reports(table, layout)
        return map_transactions(table, layout.settings, key, precedent)
    except pl.exceptions.PolarsError as error:
        # Polars' messages quote values, and one odd file must not stop the others.
        raise BadFile(
            f"a mapped column has values of an unexpected kind ({type(error).__name__}). Check the "
            "mapping with `fraud init`, or export the file as CSV."
        ) from None


def check_readable(file: MappedFile, max_rejected_share: float) -> None:
    rejected = file.rejected()
    rows_read = len(file.table.lines) + len(file.table.broken_lines)
    if rejected.height > max_rejected_share * rows_read or 0 < rows_read == rejected.height:
        line, column, reason = rejected.row(0)
        subject = f'where "{column}"' if column else "which"
        raise BadFile(
            f"{rejected.height:,} of its {rows_read:,} rows cannot be read, and "
            f"`max_rejected_share` is {max_rejected_share:g}. The first is line {line}, "
            f"{subject} {reason}.{_advice(file, column) if column else ''}"
        )


def _advice(file: MappedFile, header: str) -> str:
    for ours, column in file.given.items():
        if column.name == header and ours in ("occurred_at", "known_at"):
            return file.times.how_to_count(column)
    return how_to_unmap(file.mapping, header)
