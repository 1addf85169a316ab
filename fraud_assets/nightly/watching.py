"""Builds the tables of monitoring."""

from datetime import datetime, timedelta

import polars as pl

from fraud_assets import bundled
from fraud_assets.evaluation import drift, health
from fraud_assets.nightly import rows
from fraud_assets.nightly.champions import Standing, load_as_of
from fraud_assets.settings import Settings
from fraud_assets.storage.journal import wall_clock
from fraud_assets.storage.warehouse import Warehouse

VIEWS = ("transaction_details", "daily_fraud", "riskiest_merchants")
RECENT_DAYS = timedelta(days=60)


def watch(warehouse: Warehouse, standing: Standing, settings: Settings) -> list[health.Sign]:
    warehouse.write("drift", _drift(warehouse, standing, settings))
    warehouse.build("null_rates", bundled.sql("marts/null_rates"))
    warehouse.build("monitoring", bundled.sql("marts/monitoring"))
    days, now = warehouse.read("monitoring"), rows.now(warehouse)
    whole_days = days.filter(pl.col("day") <= pl.lit(rows.last_whole_day(warehouse), pl.Date))
    age = None if standing.records.is_built_in or days.is_empty() else wall_clock() - now
    signs = [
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
    warehouse.write("health", pl.DataFrame(signs, schema_overrides={"observed": pl.Float64}))
    return signs


def write_views(warehouse: Warehouse) -> None:
    comments = warehouse.comments("features")
    for view in VIEWS:
        warehouse.build_view(view, bundled.sql(f"marts/{view}"), comments)


def _drift(warehouse: Warehouse, standing: Standing, settings: Settings) -> pl.DataFrame:
    if not (champion := standing.champion()):
        return pl.DataFrame(schema=drift.COLUMNS)
    # The champion has seen even the newest days, so they are held against what its twin knew.
    model = load_as_of(standing.records, champion, datetime.min, settings.threshold)
    training, now = model.manifest.training, rows.now(warehouse)
    period, has_settled = drift.reference_period(
        warehouse.value("select first_at from coverage"),
        training.train_from,
        min(training.train_until, training.as_of - settings.label_delay),
        settings.label_delay,
    )
    steady = [one for one in rows.definitions(warehouse) if not one.grows]
    watched = [one.name for one in steady if has_settled or one.group in ("row", "extra")]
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
