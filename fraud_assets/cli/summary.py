"""Prints the summary at the end of a run."""

from contextlib import closing

from fraud_assets.assets.launch import RunResult
from fraud_assets.cli.common import command_for, console, figure, print_section
from fraud_assets.evaluation.contenders import HEADLINE
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.reports.gather import read_counts, read_status
from fraud_assets.reports.status import Counts, Status
from fraud_assets.warehouse.tables import Warehouse

TOP_ALERTS = 3


def print_summary(home: Home, result: RunResult, *, with_model: bool) -> None:
    policy = settings_of(home, records := Records(home)).threshold
    with closing(Warehouse.published(home)) as warehouse:
        status = read_status(warehouse, records, policy) if with_model else None
        counts = status.counts if status else read_counts(warehouse)
    console.print()
    _print_counts(counts)
    warnings = [check for check in result.checks if not check.passed and check.is_warning]
    passed = sum(check.passed for check in result.checks)
    print_section(
        "Checks",
        f"{passed} passed, {len(warnings)} warned, {len(result.errors)} failed",
        *(line for check in warnings for line in check.description.splitlines()[:5]),
    )
    if not status:
        print_section("Next", f"{command_for(home, 'run')}    to train and score")
        return
    _print_model(status)
    # The alerts name their cards, and this output may go to a log.
    if not any(check.name.endswith("no_card_data") for check in warnings):
        _print_alerts(status)
    print_section("Found", *status.investigations)
    print_section("Pages", str(home.pages / "index.html"))
    table = "alerts" if status.alerts.height else "features"
    print_section(
        "Next",
        f"{command_for(home, 'ui')}    the lineage, the checks and the nightly schedule",
        command_for(home, f'sql "from {table} limit 10"'),
        *([f"{command_for(home, 'run FILE')}    your own data"] if status.is_built_in else []),
    )


def _print_counts(counts: Counts) -> None:
    first, last = counts.first_at, counts.now_at
    period = f" from {first:%Y-%m-%d} to {last:%Y-%m-%d}" if last else ""
    steps = [
        f"{counts.declines:,} declined" if counts.declines else "",
        f"{counts.matched_clearings:,} clearings joined" if counts.clearings else "",
        f"{counts.refunds:,} refunds" if counts.refunds else "",
    ]
    print_section(
        "Rows",
        f"{counts.transactions:,} transactions{period}",
        f"{counts.reversals:,} reversals ({counts.matched_reversals:,} matched), "
        f"{counts.multi_swipes:,} multi-swipes",
        *([", ".join(filter(None, steps))] if any(steps) else []),
    )
    known = [
        f"{counts.frauds:,} frauds + {counts.genuine:,} genuine + "
        f"{counts.not_known:,} not yet known" + (" or declined" if counts.declines else "")
    ]
    if counts.eventual_frauds != counts.frauds:
        known.append(f"{counts.eventual_frauds:,} frauds once every label counts, however late")
    print_section("Labels", *known)
    print_section("Notes", *(note.text for note in counts.remarks()))


def _print_model(status: Status) -> None:
    if status.model:
        metrics = status.model.metrics | {
            name: figure(status.model.metrics[name]) for name in (*HEADLINE, "f1")
        }
        lines = (
            "version {model_version}, tested as of {as_of:%Y-%m-%d} on {transactions:,} later rows "
            "with {frauds:,} frauds",
            "average precision {average_precision}, ROC AUC {roc_auc}",
            "precision {precision}, recall {recall}, F1 {f1}, F2 {f2}",
        )
        print_section("Model", *(line.format(**metrics) for line in lines))


def _print_alerts(status: Status) -> None:
    top = [
        f"{alert['day']}  score {figure(alert['score'])}  {alert['amount']:>9,.2f}  "
        f"{alert['card_id'] or alert['transaction_id']}: {alert['reasons'][0]}"
        for alert in status.alerts.head(TOP_ALERTS).rows(named=True)
    ]
    print_section("Alerts", *top or ["none"])
