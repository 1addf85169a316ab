"""Trains a candidate, evaluates it, lets the gate choose the champion, and mirrors the models.

Here and in the later stages, each step names `features` among its dependencies, because Dagster's
selection `features+` reaches only one level down.
"""

import dagster as dg

from fraud_assets.assets.resources import RunOptions, WarehouseResource
from fraud_assets.assets.results import Results, results
from fraud_assets.assets.specs import Check, asset_specs
from fraud_assets.evaluation.contenders import HEADLINE, before_and_after
from fraud_assets.monitoring.webhook import Event
from fraud_assets.registry.champions import HELD, Registry
from fraud_assets.registry.mlflow_update import update_mlflow
from fraud_assets.registry.promotion import judge_candidate, write_evaluation
from fraud_assets.registry.training import train

ENOUGH_FRAUDS = Check(
    "candidate", "enough_frauds", "There are enough known frauds to train on.", is_warning=True
)
TRAINING_SUCCEEDED = Check("candidate", "training_succeeded", "Training ran without an error.")
CHAMPION_IN_PLACE = Check(
    "champion", "champion_in_place", "The last model to be promoted can score.", is_warning=True
)
NOT_REJECTED = Check(
    "champion", "not_rejected", "The gate has not rejected the newest model.", is_warning=True
)
MIRRORED = Check("registry", "mirrored", "MLflow holds what the records hold.", is_warning=True)


@dg.multi_asset(
    specs=asset_specs(
        "candidate", deps=["features", "training_set"], group="training", kinds=["xgboost"]
    ),
    check_specs=[ENOUGH_FRAUDS.spec(), TRAINING_SUCCEEDED.spec()],
)
def candidate(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, options: RunOptions
) -> Results:
    """Fits a model on all that is known now, and its twin as of the days that test it."""
    with warehouse.draft(context) as draft:
        tables, method = draft.warehouse, draft.fingerprints().of_method("candidate")
        models = Registry.of(tables, draft.records)
        attempt = train(tables, models, draft.settings, method=method, retrain=options.retrain)
        # A run that only scores must not hide that the night's training failed.
        if attempt.outcome != "skipped" or not tables.has("candidate"):
            tables.write("candidate", attempt.table())
        shortage = [attempt.message] if attempt.outcome == "too little data" else []
        if failure := [attempt.message] if attempt.outcome == "failed" else []:
            warehouse.notify(Event("run_failed", attempt.message))
        checks = [
            ENOUGH_FRAUDS.result(shortage, "There are."),
            TRAINING_SUCCEEDED.result(failure, "No error."),
        ]
        yield from results(context, draft, attempt.message, checks)


@dg.multi_asset(
    specs=asset_specs(
        "evaluation",
        "evaluation_scores",
        deps=["features", "candidate"],
        group="training",
        page="model.html",
    ),
    can_subset=True,
)
def evaluation(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    """Tests the candidate and the champion, each by its twin if it has seen those days."""
    with warehouse.draft(context) as draft:
        models = Registry.of(draft.warehouse, draft.records)
        summary = write_evaluation(draft.warehouse, models, draft.settings)
        figures = summary.select(HEADLINE).row(0, named=True) if summary.height else {}
        change = before_and_after(summary, models.retired_metrics())
        yield from results(context, draft, change, **figures)


@dg.multi_asset(
    specs=asset_specs(
        "champion", deps=["features", "evaluation"], group="training", page="model.html"
    ),
    check_specs=[CHAMPION_IN_PLACE.spec(), NOT_REJECTED.spec()],
)
def champion(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, options: RunOptions
) -> Results:
    """A candidate takes over unless it tests worse beyond chance, or its labels look spoiled."""
    with warehouse.draft(context) as draft:
        models, records = Registry.of(draft.warehouse, draft.records), draft.records.models
        lines, rejection = [models.why_champion_unusable()], records.last_rejection()
        # The run that follows a person's choice must not undo it.
        if options.change:
            draft.changes.append(options.change)
        elif promotion := judge_candidate(draft.warehouse, models, draft.settings):
            lines.append(promotion.message)
            draft.changes.append(promotion.message)
            if promotion.outcome != "rejected":
                warehouse.notify(Event("promotion", promotion.message))
            elif not rejection:
                # Rejections go on until their cause is mended, so only the first is sent.
                warehouse.notify(Event("model_rejected", promotion.message))
        records.prune()
        draft.warehouse.write("champion", models.history())
        version = entry.number if (entry := models.champion()) else None
        lines.append(f"Model {version} is the champion." if entry else "No champion, so no scores.")
        summary = " ".join(filter(None, [*lines, HELD if records.is_held() else None]))
        is_in_place = entry and not models.why_champion_unusable()
        checks = [
            CHAMPION_IN_PLACE.result([] if is_in_place else [summary], summary),
            NOT_REJECTED.result([*filter(None, [records.last_rejection()])], "It has not."),
        ]
        yield from results(context, draft, summary, checks, model_version=version)


@dg.multi_asset(
    specs=asset_specs(
        "registry",
        deps=["features", "champion"],
        group="training",
        kinds=["mlflow"],
        description="The models in MLflow, where the alias `champion` follows the records.",
    ),
    check_specs=[MIRRORED.spec()],
)
def registry(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    from fraud_assets.reports.model_charts import curves

    with warehouse.draft(context) as draft:
        models, policy = Registry.of(draft.warehouse, draft.records), draft.settings.threshold
        problem = update_mlflow(draft.home, draft.warehouse, models, policy, curves)
        summary = problem or f"{len(draft.records.models.trained.entries)} in MLflow"
        check = MIRRORED.result([problem] if problem else [], summary)
        yield from results(context, draft, summary, [check])
