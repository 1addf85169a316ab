"""Builds the raw tables from the records alone."""

import polars as pl

from fraud_assets.base.schema import TRANSACTION_FIELDS
from fraud_assets.ingest.mapped import REJECTED
from fraud_assets.ingest.values.numbers import MONEY
from fraud_assets.records.deliveries import DeliveryRecords
from fraud_assets.warehouse.tables import Warehouse

# This is a whole number of DuckDB's row groups.
BATCH_ROWS = 16 * 122_880
PLACE = {"delivery": pl.Int32(), "line": pl.Int64(), "transaction_id": pl.String()}
ALWAYS_THERE = PLACE | {
    "occurred_at": pl.Datetime("us"),
    "card_id": pl.String(),
    "merchant_id": pl.String(),
    "amount": MONEY,
}
RESPONSES = PLACE | {"response": pl.String(), "is_declined": pl.Boolean()}
ACTIONS = PLACE | {"action": pl.String(), "control_chance": pl.Float64()}


def write_transactions(
    warehouse: Warehouse, records: DeliveryRecords, after_delivery: int | None
) -> None:
    """Appends the deliveries after `after_delivery` or, if that is None, writes the table whole."""
    rows = raw_transactions(records, after_delivery or 0)
    if after_delivery is None:
        warehouse.write("raw_transactions", rows.clear().collect(), extra_comments(records))
        warehouse.write("raw_responses", pl.DataFrame(schema=RESPONSES))
        warehouse.write("raw_actions", pl.DataFrame(schema=ACTIONS))
        warehouse.write("rejected_rows", rejected_rows(records).clear().collect())
    _append(warehouse, "raw_transactions", rows)
    _append(warehouse, "raw_responses", raw_responses(records, after_delivery or 0))
    _append(warehouse, "raw_actions", raw_actions(records, after_delivery or 0))
    _append(warehouse, "rejected_rows", rejected_rows(records, after_delivery or 0))
    warehouse.write("deliveries", deliveries(records))
    warehouse.write("refused_files", refused_files(records))


def write_labels(
    warehouse: Warehouse,
    records: DeliveryRecords,
    verdicts: pl.DataFrame,
    after_delivery: int | None,
) -> None:
    rows = raw_labels(records, after_delivery or 0)
    if after_delivery is None:
        warehouse.write("raw_labels", rows.clear().collect())
    _append(warehouse, "raw_labels", rows)
    warehouse.write("verdicts", verdicts)


def extra_comments(records: DeliveryRecords) -> dict[str, str]:
    extras = [name for one in records.in_force() for name in one.extra_is_number]
    return dict.fromkeys(extras, "One of the mapping's extra columns.")


def _append(warehouse: Warehouse, table: str, rows: pl.LazyFrame) -> None:
    for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
        warehouse.append(table, batch)


def raw_transactions(records: DeliveryRecords, after_delivery: int = 0) -> pl.LazyFrame:
    scans = map(_with_declines, _scans(records, "transactions", after_delivery))
    empty = _with_declines(pl.LazyFrame(schema=ALWAYS_THERE))
    rows = pl.concat([empty, *scans], how="diagonal_relaxed")
    found = rows.collect_schema().names()
    order = dict.fromkeys([*ALWAYS_THERE, *TRANSACTION_FIELDS, *found])
    return rows.select(
        name for name in order if name in found and name not in ("is_fraud", "row_hash")
    )


def raw_responses(records: DeliveryRecords, after_delivery: int = 0) -> pl.LazyFrame:
    scans = _scans(records, "responses", after_delivery)
    return pl.concat([pl.LazyFrame(schema=RESPONSES), *scans], how="diagonal")


def raw_actions(records: DeliveryRecords, after_delivery: int = 0) -> pl.LazyFrame:
    scans = _scans(records, "actions", after_delivery)
    return pl.concat([pl.LazyFrame(schema=ACTIONS), *scans], how="diagonal")


def _scans(records: DeliveryRecords, kind: str, after_delivery: int) -> list[pl.LazyFrame]:
    new = (one for one in records.in_force(kind) if one.position > after_delivery)
    return [records.scan(one, "rows") for one in new]


def _with_declines(rows: pl.LazyFrame) -> pl.LazyFrame:
    """A file without responses holds only approved payments."""
    return rows if "is_declined" in rows.collect_schema() else rows.with_columns(is_declined=False)


def raw_labels(records: DeliveryRecords, after_delivery: int = 0) -> pl.LazyFrame:
    columns = PLACE | {"is_fraud": pl.Boolean()}
    columns |= dict.fromkeys(("known_at", "occurred_at"), pl.Datetime("us"))
    scans = []
    for delivery in (one for one in records.in_force() if one.position > after_delivery):
        rows = records.scan(delivery, "rows")
        if delivery.kind == "reports":
            scans.append(rows)
        elif delivery.rows_labelled:
            scans.append(rows.select(*PLACE, "is_fraud").drop_nulls("is_fraud"))
    return pl.concat([pl.LazyFrame(schema=columns), *scans], how="diagonal")


def rejected_rows(records: DeliveryRecords, after_delivery: int = 0) -> pl.LazyFrame:
    scans = [
        records.scan(delivery, "rejected").with_columns(file=pl.lit(delivery.file))
        for delivery in records.in_force()
        if delivery.rows_rejected and delivery.position > after_delivery
    ]
    empty = pl.LazyFrame(schema={"delivery": pl.Int32(), "file": pl.String(), **REJECTED})
    return pl.concat([empty, *scans], how="diagonal")


def deliveries(records: DeliveryRecords) -> pl.DataFrame:
    columns = pl.Schema(
        {
            "delivery": pl.Int32(),
            "file": pl.String(),
            "sha256": pl.String(),
            "kind": pl.String(),
            "layout": pl.String(),
            "recorded_at": pl.Datetime("us"),
            "first_at": pl.Datetime("us"),
            "rows_read": pl.Int64(),
            "rows_accepted": pl.Int64(),
            "rows_rejected": pl.Int64(),
            "total_amount": pl.Decimal(38, MONEY.scale),
            "rows_ignored": pl.Int64(),
        }
    )
    rows = [
        dict(one)
        | {"delivery": one.position, "rows_ignored": (ignored := one.rows_ignored or 0)}
        | {"rows_read": one.rows_accepted + one.rows_rejected + ignored}
        for one in records.in_force()
    ]
    return pl.DataFrame([[row[name] for name in columns] for row in rows], columns, orient="row")


def refused_files(records: DeliveryRecords) -> pl.DataFrame:
    accepted_at = {one.sha256: one.recorded_at for one in records.accepted.entries}
    latest = {refusal.sha256: refusal for refusal in records.refused.entries}
    rows = [
        (refusal.file, refusal.recorded_at, refusal.reason)
        for refusal in latest.values()
        if accepted_at.get(refusal.sha256, refusal.recorded_at) <= refusal.recorded_at
    ]
    columns = pl.Schema(
        {"file": pl.String(), "recorded_at": pl.Datetime("us"), "reason": pl.String()}
    )
    return pl.DataFrame(rows, columns, orient="row")
