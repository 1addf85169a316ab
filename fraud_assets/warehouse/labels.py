"""Builds `labels`, whole or from a moment on, and the small tables that it rests on."""

from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.schema import REUSED_ID_SUFFIX
from fraud_assets.base.zones import to_local
from fraud_assets.settings import Settings
from fraud_assets.warehouse.built_until import build_days, note_change
from fraud_assets.warehouse.fingerprints import code_digest
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.time_span import TimeSpan

# This hides, from the usual query, the transactions that cannot bear on its rows from $since on.
RELABELLED_TRANSACTIONS = """
    with cleaned_transactions as (
        from main.cleaned_transactions
        where occurred_at >= $since::timestamp - $label_delay::interval or transaction_id in (
            select transaction_id from matched_reports union select transaction_id from verdicts
        )
    ),
    raw_labels as (
        from main.raw_labels where transaction_id in (
            select transaction_id from cleaned_transactions
            union all
            select clearing_id from clearings semi join cleaned_transactions using (transaction_id)
        )
    )
"""
# A report that names another transaction than before, or several, changes older labels too.
FIRST_REMATCHED = """
    select min(occurred_at) from cleaned_transactions where transaction_id in (
        select transaction_id from (from matched_reports_before except from matched_reports)
        union all
        select transaction_id from (from matched_reports except from matched_reports_before)
        where is_ambiguous
            or (delivery, line) in (select delivery, line from matched_reports_before)
    )
"""
FIRST_CHANGED_GAP = """
    select min(gap_from) from (from report_gaps union all from report_gaps_before)
    anti join (from report_gaps intersect from report_gaps_before) using (gap_from, gap_until)
"""
STATED_SINCE = """
    select transaction_id from labels
    where known_at >= $since and source in ('report', 'verdict', 'challenge')
"""
FIRST_STATED = """
    select min(occurred_at) from cleaned_transactions semi join stated using (transaction_id)
"""
BESIDE_COVERAGE = ("matched_reports", "report_gaps")


class Coverage(NamedTuple):
    """Holds the one row of the table `coverage`."""

    first_at: datetime | None
    now_at: datetime | None
    reports_until: datetime | None
    silence_from: datetime | None
    silence_until: datetime | None

    @classmethod
    def read(cls, warehouse: Warehouse) -> "Coverage":
        return cls(*warehouse.read("coverage").row(0))

    def silence(self, label_delay: timedelta) -> dict[str, object]:
        """Returns the parameters by which the SQL knows when silence means genuine."""
        ends = {"silence_from": self.silence_from, "silence_until": self.silence_until}
        return {"label_delay": label_delay, **ends}


def write_labels(
    warehouse: Warehouse, settings: Settings, since: datetime | None
) -> datetime | None:
    """Writes the labels, and returns where it began: before `since` if older labels changed."""
    before = Coverage.read(warehouse) if since else None
    earlier = {f"{name}_before": warehouse.read(name) for name in BESIDE_COVERAGE if since}
    coverage = _measure_coverage(warehouse, settings)
    times = dict.fromkeys(Coverage._fields, pl.Datetime("us"))
    warehouse.write("coverage", pl.DataFrame([coverage], times, orient="row"))
    warehouse.build(
        "matched_reports", bundled.sql("cleaned/matched_reports"), suffix=REUSED_ID_SUFFIX
    )
    warehouse.build("interventions", bundled.sql("cleaned/interventions"))
    select = labels_query()
    given = coverage.silence(settings.label_delay)
    warehouse.build("report_gaps", bundled.sql("cleaned/report_gaps"), {}, **given)
    if since and before:
        with warehouse.seeing(**earlier):
            rematched = warehouse.value(FIRST_REMATCHED) or since
            gap_from = warehouse.value(FIRST_CHANGED_GAP) or since
        covered = _first_change(before, coverage, settings.label_delay)
        since = min(since, rematched, gap_from, covered)
        select = f"{RELABELLED_TRANSACTIONS} from ({select})"
        # A label also starts or ceases to count when the home's time passes it.
        known_from = min(since, _earlier_if_moved(before.now_at, coverage.now_at))
        stated = warehouse.query(STATED_SINCE, since=known_from)
        warehouse.build_from("labels", "known_at", since, select, with_repeats=False, **given)
        note_change(warehouse, _first_relabelled(warehouse, stated, known_from, settings))
        note_change(warehouse, _earlier_if_moved(before.first_at, coverage.first_at))
    else:
        warehouse.build("labels", select, {}, with_repeats=False, **given)
        warehouse.build_view("final_labels", bundled.sql("cleaned/final_labels"), {})
        warehouse.build_view("label_states", bundled.sql("cleaned/label_states"), {})
        warehouse.build_view("payments", bundled.sql("cleaned/payments"), {})
        warehouse.build_view("labels_now", bundled.sql("marts/labels_now"), {})
        note_change(warehouse, None)
    _write_counts(warehouse, settings, coverage)
    return since


def labels_query() -> str:
    of_columns, labels = bundled.sql("cleaned/label_columns"), bundled.sql("cleaned/labels")
    return f"with label_columns as ({of_columns}) from ({labels})"


def _first_relabelled(
    warehouse: Warehouse, stated_before: pl.DataFrame, known_from: datetime, settings: Settings
) -> datetime:
    """Returns the time of the first transaction that has, or had, a label known from then on."""
    if known_from == datetime.max:
        return known_from
    stated = pl.concat([stated_before, warehouse.query(STATED_SINCE, since=known_from)])
    by_default = known_from - min(settings.label_delay, known_from - datetime.min)
    with warehouse.seeing(stated=stated):
        return min(by_default, warehouse.value(FIRST_STATED) or by_default)


def _earlier_if_moved(before: datetime | None, after: datetime | None) -> datetime:
    return datetime.max if before == after else min(before or datetime.min, after or datetime.min)


def _write_counts(warehouse: Warehouse, settings: Settings, coverage: Coverage) -> None:
    build_days(
        warehouse,
        "daily_labels",
        bundled.sql("marts/daily_labels"),
        code_digest("labels"),
        label_delay=settings.label_delay,
        suffix=REUSED_ID_SUFFIX,
        now_at=coverage.now_at,
    )
    counts = bundled.sql("marts/label_counts")
    warehouse.build("label_counts", counts, first_at=coverage.first_at, now_at=coverage.now_at)


def _measure_coverage(warehouse: Warehouse, settings: Settings) -> Coverage:
    """Silence says nothing before the reports begin, nor after they end: the feed may stall."""
    transactions = TimeSpan.of(warehouse, "cleaned_transactions", "occurred_at")
    reports = TimeSpan.of(warehouse, "raw_labels", "known_at")
    if not (reports.first and reports.last and transactions.last):
        return Coverage(transactions.first, transactions.last, None, None, None)
    first_day = to_local(pl.Series([reports.first]), settings.timezone).item().date()
    return Coverage(
        transactions.first,
        transactions.last,
        reports.last,
        silence_from=settings.in_utc((settings.labels.reports_from or first_day).isoformat()),
        silence_until=min(reports.last, transactions.last) - settings.label_delay,
    )


def _first_change(before: Coverage, after: Coverage, label_delay: timedelta) -> datetime:
    """Returns the first moment at which the two coverages can give different labels by silence."""
    if before.silence_from != after.silence_from:
        return min(filter(None, (before.silence_from, after.silence_from)))
    if before.silence_until != after.silence_until:
        return min(filter(None, (before.silence_until, after.silence_until))) + label_delay
    return datetime.max
