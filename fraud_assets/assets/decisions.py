"""Scores the new transactions, and gathers the flagged ones into alerts."""

import dagster as dg

from fraud_assets.assets.resources import WarehouseResource
from fraud_assets.assets.results import Results, page_path, results
from fraud_assets.assets.specs import EVERY_NIGHT, Check, asset_specs
from fraud_assets.base.spreadsheets import as_csv
from fraud_assets.decisions.alerts import newest_alerts, write_alerts
from fraud_assets.decisions.batch import score_new_rows
from fraud_assets.decisions.policy.stored import policy_of
from fraud_assets.monitoring.webhook import Event
from fraud_assets.quality.schemas import check_scores
from fraud_assets.registry.champions import Registry

SCHEMA = Check("scores", "schema", "Has its pandera schema's types and ranges.", is_blocking=True)
POLICY_ACCEPTED = Check(
    "scores", "policy_accepted", "The actions and rules of fraud.toml are valid."
)


@dg.multi_asset(
    specs=asset_specs(
        "scores",
        *("decision_batches", "policies", "list_entries"),
        deps=["features", "champion"],
        group="decisions",
        kinds=["xgboost", "duckdb"],
        freshness_policy=EVERY_NIGHT,
    ),
    check_specs=[SCHEMA.spec(), POLICY_ACCEPTED.spec()],
    can_subset=True,
)
def scores(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    with warehouse.draft(context) as draft:
        models = Registry.of(draft.warehouse, draft.records)
        policy = policy_of(draft.home, draft.records, draft.warehouse)
        if policy.refusal:
            warehouse.notify(Event("policy_refused", policy.refusal))
        new, rows = score_new_rows(
            draft.warehouse, models, draft.settings.threshold, policy.decider
        )
        if new:
            draft.changes.append(f"Scored {new:,} transactions.")
        refusals = [policy.refusal] if policy.refusal else []
        draft.changes += refusals
        checks = [
            SCHEMA.result(check_scores(rows), "Valid.", rows=rows.height),
            POLICY_ACCEPTED.result(refusals, "Valid.", version=policy.decider.version),
        ]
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
        draft.pages["alerts.csv"] = as_csv(newest := newest_alerts(draft.warehouse))
        summary = f"{newest.height:,} in alerts.csv, {draft.warehouse.count('alerts'):,} in all"
        path = page_path(draft, "alerts.csv")
        yield from results(context, draft, summary, newest_day=newest.height, path=path)
