"""Scores the new transactions, and gathers the flagged ones into alerts."""

import dagster as dg

from fraud_assets.assets.resources import WarehouseResource
from fraud_assets.assets.results import Results, page_path, results
from fraud_assets.assets.specs import EVERY_NIGHT, Check, asset_specs
from fraud_assets.decisions.alerts import alerts_csv, newest_alerts, write_alerts
from fraud_assets.decisions.batch import score_new_rows
from fraud_assets.quality.schemas import check_scores
from fraud_assets.registry.champions import Registry

SCHEMA = Check("scores", "schema", "Has its pandera schema's types and ranges.", is_blocking=True)


@dg.multi_asset(
    specs=asset_specs(
        "scores",
        "decision_batches",
        deps=["features", "champion"],
        group="decisions",
        kinds=["xgboost", "duckdb"],
        freshness_policy=EVERY_NIGHT,
    ),
    check_specs=[SCHEMA.spec()],
    can_subset=True,
)
def scores(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    with warehouse.draft(context) as draft:
        models = Registry.of(draft.warehouse, draft.records)
        new, rows = score_new_rows(draft.warehouse, models, draft.settings.threshold)
        if new:
            draft.changes.append(f"Scored {new:,} transactions.")
        checks = [SCHEMA.result(check_scores(rows), "Valid.", rows=rows.height)]
        summary = f"{new:,} new, {draft.warehouse.count('scores'):,} in all"
        yield from results(context, draft, summary, checks, new_scores=new)


@dg.multi_asset(
    specs=asset_specs(
        "alerts",
        deps=["features", "scores"],
        group="decisions",
        page="alerts.csv",
        freshness_policy=EVERY_NIGHT,
    )
)
def alerts(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    """Also exports the alerts of the last whole day, and any after it."""
    with warehouse.draft(context) as draft:
        write_alerts(draft.warehouse)
        draft.pages["alerts.csv"] = alerts_csv(newest := newest_alerts(draft.warehouse))
        summary = f"{newest.height:,} in alerts.csv, {draft.warehouse.count('alerts'):,} in all"
        path = page_path(draft, "alerts.csv")
        yield from results(context, draft, summary, newest_day=newest.height, path=path)
