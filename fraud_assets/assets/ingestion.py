"""Accepts new files into the records, and builds the raw tables from those."""

import shutil
from pathlib import Path

import dagster as dg

from fraud_assets.assets import file_checks
from fraud_assets.assets.resources import NamedFiles, RunOptions, WarehouseResource, progress
from fraud_assets.assets.results import Results, results
from fraud_assets.assets.specs import Check, asset_specs
from fraud_assets.ingest.arrivals import receive
from fraud_assets.ingest.forget import forget
from fraud_assets.ingest.live_log import seal
from fraud_assets.monitoring.webhook import Event
from fraud_assets.records.deliveries import DeliveryRecords
from fraud_assets.records.records import Records
from fraud_assets.simulation.built_in import own_or_built_in

RAW_TABLES = (
    *("raw_transactions", "raw_responses", "raw_actions", "raw_labels"),
    *("rejected_rows", "refused_files", "verdicts"),
)
ROWS_RECONCILED = Check(
    "raw_transactions", "rows_reconciled", "Holds all the accepted rows.", is_blocking=True
)


@dg.multi_asset(
    specs=asset_specs("deliveries", *RAW_TABLES, "built_from", group="ingestion", kinds=["polars"]),
    check_specs=[check.spec() for check in (*file_checks.CHECKS, ROWS_RECONCILED)],
    can_subset=True,
)
def accept_files(
    context: dg.AssetExecutionContext,
    warehouse: WarehouseResource,
    options: RunOptions,
    named_files: dg.ResourceParam[NamedFiles],
) -> Results:
    """Judges each new file before it joins the records, so that no bad one spoils later nights."""
    forgotten = [*named_files.forget, *map(Path, options.forget)]
    with warehouse.records() as home:
        seal(Records(home))
        for path in forgotten:
            for delivery in forget(DeliveryRecords(home.records), path):
                progress.info(f"Forgot {delivery.file}, and any model that was fitted on it.")
        named = [*named_files.load, *map(Path, options.files)]
        receipt = receive(home, named, options.settle_seconds, progress.info, progress.debug)
        receipt = own_or_built_in(home, receipt, progress.info)
        for message in receipt.superseded:
            progress.warning(message)
        if receipt.refused:
            warehouse.notify(Event("file_refused", "\n".join(receipt.refusal_messages())))

    with warehouse.draft(context) as draft:
        if draft.was_damaged:
            progress.warning("The warehouse was damaged, so it is rebuilt from the records.")
        draft.write_raw_tables()
        if forgotten:
            draft.warehouse.drop("backtest", "backtest_scores", "backtest_policy", "leaderboard")
            shutil.rmtree(home.lab, ignore_errors=True)
        for one in receipt.accepted[-5:]:
            draft.changes.append(f"Loaded {one.file}: {one.rows_accepted:,} rows.")
        rows = draft.warehouse.count("raw_transactions")
        reports = draft.warehouse.value("select count(known_at) from raw_labels")
        exports = draft.records.deliveries.in_force("transactions")
        checks = [
            *file_checks.results(receipt, draft.records),
            ROWS_RECONCILED.counts_agree(rows, sum(one.rows_accepted for one in exports)),
        ]
        files = f"files: {len(receipt.accepted)} new, {len(receipt.refused)} refused"
        yield from results(context, draft, f"{rows:,} rows, {reports:,} reports; {files}", checks)
