"""The jobs, and all that is needed to run them."""

import dagster as dg

from fraud_assets.assets.publishing import NIGHTLY_ASSETS, publish
from fraud_assets.assets.resources import NamedFiles, RunOptions, WarehouseResource
from fraud_assets.assets.studies import backtest, leaderboard

LOAD = dg.AssetSelection.groups("ingestion", "cleaning", "features")
TRAIN_AND_DECIDE = dg.AssetSelection.groups("training", "decisions", "investigations", "monitoring")

load = dg.define_asset_job("load", LOAD, description="Loads new files, and builds the features.")
nightly = dg.define_asset_job(
    "nightly", LOAD | TRAIN_AND_DECIDE, description="Loads new files, retrains, scores and reports."
)
refresh = dg.define_asset_job(
    "refresh",
    dg.AssetSelection.assets("evaluation").downstream(),
    description="Brings the tables, MLflow and the pages into line with a new champion.",
)
run_backtest = dg.define_asset_job("run_backtest", [backtest], description="Backtests the model.")
compare = dg.define_asset_job("compare", [leaderboard], description="Compares recipes.")


def pipeline(named_files: NamedFiles | None = None) -> dg.Definitions:
    """Steps run in one process: they share the draft warehouse, and import each library once."""
    options = RunOptions.configure_at_launch()
    return dg.Definitions(
        assets=[*NIGHTLY_ASSETS, backtest, leaderboard],
        asset_checks=[publish],
        jobs=[nightly, load, refresh, run_backtest, compare],
        resources={
            "options": options,
            "warehouse": WarehouseResource(options=options),
            "named_files": named_files or NamedFiles(),
            "io_manager": dg.mem_io_manager,
        },
        executor=dg.in_process_executor,
    )
