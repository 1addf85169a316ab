"""From files to features."""

import shutil

import dagster as dg

from fraud_assets import bundled
from fraud_assets.assets import file_checks
from fraud_assets.assets.run import Run
from fraud_assets.assets.step import Check, Outcome, step
from fraud_assets.digest import digest
from fraud_assets.features.rows import QUERIES, parse_queries
from fraud_assets.ingest import raw
from fraud_assets.nightly.featuring import write_features
from fraud_assets.nightly.profiling import read_data_status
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


def _extra_comments(run: Run) -> dict[str, str]:
    extras = [name for one in run.records.deliveries.in_force() for name in one.extra_is_number]
    return dict.fromkeys(extras, "One of the mapping's extra columns.")


@step(checks=[*file_checks.CHECKS, RAW_RECONCILED], kinds=["polars", "duckdb"])
def raw_transactions(run: Run) -> Outcome:
    """Accepts new files first, and writes `deliveries`, `rejected_rows` and `refused_files`."""
    receipt, records = run.receipt, run.records.deliveries
    run.warehouse.write("raw_transactions", raw.raw_transactions(records), _extra_comments(run))
    if run.options.forget:
        run.warehouse.drop("backtest", "backtest_scores", "leaderboard")
        shutil.rmtree(run.home.lab, ignore_errors=True)
    run.warehouse.write("deliveries", raw.deliveries(records))
    run.warehouse.write("rejected_rows", raw.rejected_rows(records))
    run.warehouse.write("refused_files", raw.refused_files(records))
    rows = run.warehouse.count("raw_transactions")
    accepted = sum(delivery.rows_accepted for delivery in records.in_force("transactions"))
    return Outcome(
        f"{rows:,} rows; files: {len(receipt.accepted)} new, {len(receipt.refused)} refused",
        [*file_checks.results(receipt, records), _reconciled(RAW_RECONCILED, rows, accepted)],
        changes=[
            f"Loaded {one.file}: {one.rows_accepted:,} rows." for one in receipt.accepted[-5:]
        ],
    )


@step(kinds=["polars", "duckdb"])
def raw_labels(run: Run) -> Outcome:
    """Accepts new files first, and writes `verdicts`."""
    _ = run.receipt
    rows = raw.raw_labels(run.records.deliveries)
    run.warehouse.write("raw_labels", rows)
    run.warehouse.write("verdicts", run.records.verdicts.table())
    return Outcome(f"{rows.height:,} rows, {rows['known_at'].count():,} of them reports")


@step(reads=[raw_transactions], checks=[CLEANED_RECONCILED])
def cleaned_transactions(run: Run) -> Outcome:
    run.warehouse.build(
        "cleaned_transactions",
        bundled.sql("cleaned/cleaned_transactions"),
        _extra_comments(run),
        multi_swipe_window=run.settings.multi_swipe_window,
        timezone=run.settings.timezone,
    )
    run.warehouse.fill(
        "cleaned_transactions", "reverses_id", bundled.sql("cleaned/reversal_matches")
    )
    rows = run.warehouse.count("cleaned_transactions")
    ids = run.warehouse.value("select count(distinct transaction_id) from raw_transactions")
    replaced = run.warehouse.count("raw_transactions") - ids
    note = f"; {replaced:,} more rows repeated or corrected these" if replaced else ""
    return Outcome(f"{rows:,} transactions{note}", [_reconciled(CLEANED_RECONCILED, rows, ids)])


@step(reads=[raw_labels, cleaned_transactions])
def labels(run: Run) -> Outcome:
    """Also writes `label_counts`, and the view `labels_now`."""
    run.warehouse.build(
        "labels",
        bundled.sql("cleaned/labels"),
        label_delay=run.settings.label_delay,
        silence_until=run.warehouse.value(bundled.sql("cleaned/silence_until")),
    )
    run.warehouse.build_view("labels_now", bundled.sql("marts/labels_now"), {})
    run.warehouse.build("label_counts", bundled.sql("marts/label_counts"))
    return Outcome(f"{run.warehouse.count('labels'):,} changes of belief")


@step(reads=[cleaned_transactions, labels], page="data.html")
def profile(run: Run) -> Outcome:
    """Also writes reports/data.html."""
    from fraud_assets.reports.data_page import render_data_page

    data = read_data_status(run.warehouse, run.records, run.settings)
    run.warehouse.write("profile", data.columns)
    run.pages["data.html"] = render_data_page(data)
    counts = {name: getattr(data.counts, name) for name in ("frauds", "genuine", "not_known")}
    return Outcome(f"{data.columns.height} columns", metadata=counts)


@step(
    reads=[cleaned_transactions, labels],
    checks=[FEATURES_SCHEMA, OWN_ROW_ONLY, FEATURES_RECONCILED],
    kinds=["polars", "duckdb"],
    code_version=digest(bundled.texts(QUERIES)),
)
def features(run: Run) -> Outcome:
    queries = parse_queries(bundled.texts(QUERIES, run.home.root))
    built = write_features(
        run.warehouse, queries, run.settings, run.home.root, draft_folder(run.home)
    )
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
    comments = {name: text for name, _, text in run.warehouse.columns("features")}
    run.warehouse.build_view("training_set", bundled.sql("marts/training_set"), comments)
    return Outcome("a view of features and labels")
