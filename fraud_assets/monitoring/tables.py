"""Builds the monitoring tables and views, and runs the health checks."""

from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.features.table import definitions
from fraud_assets.monitoring import drift, health
from fraud_assets.monitoring.control import PreventedLosses, prevented_losses
from fraud_assets.records.journal import wall_clock
from fraud_assets.registry.champions import Registry, load_as_of
from fraud_assets.settings import Settings
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.built_until import build_days, note_change
from fraud_assets.warehouse.fingerprints import code_digest
from fraud_assets.warehouse.labels import Coverage
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.views import from_start

VIEWS = ("transaction_details", "daily_fraud", "riskiest_merchants")
RECENT_DAYS, YEAR = timedelta(days=60), timedelta(days=365)
PREVENTED_LOSSES = pl.Schema(
    dict.fromkeys(PreventedLosses._fields, pl.Float64)
    | dict.fromkeys(("first_day", "last_day"), pl.Date)
    | dict.fromkeys(("stopped", "unseen", "control_payments", "control_frauds"), pl.Int64)
)


def write_monitoring(
    warehouse: Warehouse, registry: Registry, settings: Settings
) -> list[health.HealthCheck]:
    warehouse.write("drift", _drift(warehouse, registry, settings))
    _write_days(warehouse)
    days, now = warehouse.read("monitoring"), clock.now(warehouse)
    whole_days = days.filter(pl.col("day") <= pl.lit(clock.last_whole_day(warehouse), pl.Date))
    age = None if registry.records.is_built_in or days.is_empty() else wall_clock() - now
    checks = [
        health.freshness(age, settings),
        health.volume(whole_days),
        health.null_rates(warehouse.read("null_rates"), days),
        health.label_delay(warehouse.query(bundled.sql("marts/report_delays"))["days"], settings),
        health.label_feed(days, settings),
        health.report_gaps(warehouse.read("report_gaps")),
        health.drift(warehouse.read("drift"), settings),
        health.alert_rate(whole_days),
        health.performance(days, settings),
    ]
    warehouse.write("health", pl.DataFrame(checks, schema_overrides={"observed": pl.Float64}))
    comments = warehouse.comments("features")
    for view in VIEWS:
        warehouse.build_view(view, bundled.sql(f"marts/{view}"), comments)
    return checks


def write_losses(warehouse: Warehouse) -> None:
    details = bundled.sql("marts/loss_details")
    build_days(warehouse, "loss_details", details, code_digest("losses"), period="month")
    last = clock.last_whole_day(warehouse)
    warehouse.build("losses", bundled.sql("marts/losses"), last_whole_day=last)


def write_prevented_losses(warehouse: Warehouse) -> PreventedLosses | None:
    """Returns the table's row, or None if the service has never held up a payment."""
    year_ago = clock.before(clock.now(warehouse), YEAR)
    first = warehouse.value("select min(occurred_at) from interventions") or datetime.max
    select = from_start(bundled.sql("marts/judged_interventions"))
    found = prevented_losses(warehouse.query(select, start=max(first, year_ago)))
    warehouse.write("prevented_losses", pl.DataFrame([found], PREVENTED_LOSSES, orient="row"))
    return found if first < datetime.max else None


def _write_days(warehouse: Warehouse) -> None:
    method, coverage = code_digest("monitoring"), Coverage.read(warehouse)
    build_days(warehouse, "daily_nulls", bundled.sql("marts/daily_nulls"), method)
    until = build_days(warehouse, "daily_decisions", bundled.sql("marts/daily_decisions"), method)
    # The losses say whether each day's labels are in, and may have been built before this.
    note_change(warehouse, until, only="loss_details")
    warehouse.build("null_rates", bundled.sql("marts/null_rates"))
    ends = {"first_at": coverage.first_at, "now_at": coverage.now_at}
    warehouse.build("monitoring", bundled.sql("marts/monitoring"), None, **ends)


def _drift(warehouse: Warehouse, registry: Registry, settings: Settings) -> pl.DataFrame:
    if not (champion := registry.champion()):
        return pl.DataFrame(schema=drift.COLUMNS)
    # The champion has seen even the newest days, so they are held against what its twin knew.
    model = load_as_of(registry.records, champion, datetime.min, settings.threshold)
    training, now = model.manifest.training, clock.now(warehouse)
    period, is_warmed_up = drift.reference_period(
        warehouse.value("select first_at from coverage"),
        training.train_from,
        min(training.train_until, training.as_of - settings.label_delay),
        settings.label_delay,
    )
    steady = [one for one in definitions(warehouse) if not one.grows]
    watched = [one.name for one in steady if is_warmed_up or one.group in ("row", "extra")]
    sample = bundled.sql("marts/drift_sample")
    reference = warehouse.query(sample, start=period.start, end=period.end)
    recent = warehouse.query(sample, start=max(period.end, now - RECENT_DAYS), end=now)
    if len(watched) == len(steady) and reference.height and recent.height:
        watched.append(drift.SCORE)
        reference, recent = (
            one.with_columns(model.score(one)["score"].alias(drift.SCORE))
            for one in (reference, recent)
        )
    return drift.daily_drift(reference, recent, watched)
