"""Builds the features, and the view that puts the labels beside them."""

import dagster as dg

from fraud_assets.assets.resources import RunOptions, WarehouseResource
from fraud_assets.assets.results import Results, results
from fraud_assets.assets.specs import Check, asset_specs
from fraud_assets.features.table import write_features, write_training_set
from fraud_assets.registry.mlflow_update import load_mlflow
from fraud_assets.warehouse.generations import draft_folder

SCHEMA = Check("features", "schema", "Has its pandera schema's types and ranges.", is_blocking=True)
OWN_ROW_ONLY = Check(
    "features", "own_row_only", "No column of sql/features/ looks at other rows.", is_blocking=True
)
ROWS_RECONCILED = Check(
    "features", "rows_reconciled", "Holds one row for each transaction.", is_blocking=True
)
WAITING = "{} is left out, since no file has had a value for {}"
LEAK = "{} looks at other rows. A row feature may use its own row only."


@dg.multi_asset(
    specs=asset_specs(
        "features",
        "feature_definitions",
        "feature_checkpoint",
        deps=["cleaned_transactions", "labels"],
        group="features",
        kinds=["polars", "duckdb"],
    ),
    check_specs=[check.spec() for check in (SCHEMA, OWN_ROW_ONLY, ROWS_RECONCILED)],
    can_subset=True,
)
def features(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, options: RunOptions
) -> Results:
    with warehouse.draft(context) as draft:
        home, tables = draft.home, draft.warehouse
        built = write_features(
            tables, draft.settings, home.root, draft_folder(home), draft.rebuild_from
        )
        if options.retrain:
            # The next steps leave a core idle, which the fitting does not.
            load_mlflow(home)
        count, leaks = len(built.definitions), [LEAK.format(name) for name in built.leaks]
        checks = [
            SCHEMA.result(built.violations, "Valid.", features=count),
            OWN_ROW_ONLY.result(leaks, "Each sees its own row only.", files=built.sql_files),
            ROWS_RECONCILED.counts_agree(*map(tables.count, ("features", "cleaned_transactions"))),
        ]
        waiting = (WAITING.format(*one) for one in built.waiting.items())
        yield from results(context, draft, "; ".join([f"{count} features", *waiting]), checks)


@dg.multi_asset(specs=asset_specs("training_set", deps=["features", "labels"], group="features"))
def training_set(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    with warehouse.draft(context) as draft:
        write_training_set(draft.warehouse)
        yield from results(context, draft, "a view of features and labels")
