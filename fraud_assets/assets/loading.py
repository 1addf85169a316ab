"""From files to features."""

import shutil

import dagster as dg

from fraud_assets import bundled
from fraud_assets.assets import card_check, file_checks
from fraud_assets.assets.run import Run
from fraud_assets.assets.step import Check, Outcome, step
from fraud_assets.features.rows import QUERIES, parse_queries
from fraud_assets.ingest import raw
from fraud_assets.nightly.cleaning import write_cleaned
from fraud_assets.nightly.featuring import write_features, write_training_set
from fraud_assets.nightly.labelling import write_labels
from fraud_assets.nightly.profiling import read_data_status
from fraud_assets.nightly.registering import get_registry_ready
from fraud_assets.storage.generations import draft_folder

RAW_RECONCILED = Check(
    "rows_reconciled", "Holds as many rows as the deliveries accepted.", is_blocking=True
)
CLEANED_RECONCILED = Check(
    "rows_reconciled", "Holds one row for each raw transaction id.", is_blocking=True
)
FEATURES_RECONCILED = Check(
    "rows_reconciled", "Holds one row for each transaction.", is_blocking=True
)
FEATURES_SCHEMA = Check(
    "schema", "Has the types and ranges of its pandera schema.", is_blocking=True
)
OWN_ROW_ONLY = Check(
    "own_row_only", "No column of sql/features/ looks at other rows.", is_blocking=True
)


def _reconciled(check: Check, found: int, expected: int) -> dg.AssetCheckResult:
    problems = [f"{found:,} rows, where there should be {expected:,}."] if found != expected else []
    return check.result(problems, f"{found:,} rows, as expected.", rows=found, expected=expected)


@step(
    checks=[*file_checks.CHECKS, card_check.NO_CARD_DATA, RAW_RECONCILED],
    kinds=["polars", "duckdb"],
)
def raw_transactions(run: Run) -> Outcome:
    """Accepts new files first, and writes `deliveries`, `rejected_rows` and `refused_files`."""
    receipt, records = run.receipt, run.records.deliveries
    raw.write_transactions(run.warehouse, records, run.after_delivery)
    if run.options.forget:
        run.warehouse.drop("backtest", "backtest_scores", "leaderboard")
        shutil.rmtree(run.home.lab, ignore_errors=True)
    rows = run.warehouse.count("raw_transactions")
    accepted = sum(delivery.rows_accepted for delivery in records.in_force("transactions"))
    return Outcome(
        f"{rows:,} rows; files: {len(receipt.accepted)} new, {len(receipt.refused)} refused",
        [
            *file_checks.results(receipt, records),
            card_check.result(run.records),
            _reconciled(RAW_RECONCILED, rows, accepted),
        ],
        changes=[
            f"Loaded {one.file}: {one.rows_accepted:,} rows." for one in receipt.accepted[-5:]
        ],
    )


@step(kinds=["polars", "duckdb"])
def raw_labels(run: Run) -> Outcome:
    """Accepts new files first, and writes `verdicts`."""
    _ = run.receipt
    raw.write_labels(run.warehouse, run.records.deliveries, run.verdicts, run.after_delivery)
    reports = run.warehouse.value("select count(known_at) from raw_labels")
    return Outcome(f"{run.warehouse.count('raw_labels'):,} rows, {reports:,} of them reports")


@step(reads=[raw_transactions], checks=[CLEANED_RECONCILED])
def cleaned_transactions(run: Run) -> Outcome:
    write_cleaned(
        run.warehouse, run.settings, raw.extra_comments(run.records.deliveries), run.since
    )
    rows = run.warehouse.count("cleaned_transactions")
    ids = run.warehouse.value("select count(distinct transaction_id) from raw_transactions")
    replaced = run.warehouse.count("raw_transactions") - ids
    note = f"; {replaced:,} more rows repeated or corrected these" if replaced else ""
    return Outcome(f"{rows:,} transactions{note}", [_reconciled(CLEANED_RECONCILED, rows, ids)])


@step(reads=[raw_labels, cleaned_transactions])
def labels(run: Run) -> Outcome:
    """Also writes `coverage`, `matched_reports`, `report_gaps` and `label_counts`, and the views
    `labels_now`, `final_labels` and `label_states`.
    """
    run.since = write_labels(run.warehouse, run.settings, run.since)
    return Outcome(f"{run.warehouse.count('labels'):,} changes of belief")


@step(reads=[cleaned_transactions, labels], page="data.html")
def profile(run: Run) -> Outcome:
    """Also writes reports/data.html."""
    from fraud_assets.reports.data_page import render_data_page

    data = read_data_status(run.warehouse, run.label_times, run.records, run.settings)
    run.warehouse.write("profile", data.columns)
    run.pages["data.html"] = render_data_page(data)
    counts = {name: getattr(data.counts, name) for name in ("frauds", "genuine", "not_known")}
    return Outcome(f"{data.columns.height} columns", metadata=counts)


@step(
    reads=[cleaned_transactions, labels],
    checks=[FEATURES_SCHEMA, OWN_ROW_ONLY, FEATURES_RECONCILED],
    kinds=["polars", "duckdb"],
)
def features(run: Run) -> Outcome:
    queries = parse_queries(bundled.texts(QUERIES, run.home.root))
    built = write_features(
        run.warehouse, queries, run.settings, run.home.root, draft_folder(run.home), run.since
    )
    if "registry" in run.selected and run.options.retrain:
        # The next steps leave a core idle for much of their time.
        get_registry_ready(run.home)
    counts = map(run.warehouse.count, ("features", "cleaned_transactions"))
    leaks = [
        f"{leak} looks at other rows. A row feature may use its own row only."
        for leak in built.leaks
    ]
    return Outcome(
        f"{len(built.definitions)} features",
        [
            FEATURES_SCHEMA.result(built.violations, "Valid.", features=len(built.definitions)),
            OWN_ROW_ONLY.result(leaks, "Each sees its own row only.", files=len(queries)),
            _reconciled(FEATURES_RECONCILED, *counts),
        ],
    )


@step(reads=[features, labels])
def training_set(run: Run) -> Outcome:
    write_training_set(run.warehouse)
    return Outcome("a view of features and labels")
