"""The jobs."""

import dagster as dg

from fraud_assets.assets import decisions, loading, modeling, studies
from fraud_assets.assets.run import RunOptions

ASSETS = dg.load_assets_from_modules([loading, modeling, decisions, studies])
LOAD = dg.AssetSelection.assets(loading.training_set, loading.profile).upstream()

load = dg.define_asset_job("load", LOAD, description="Loads new files, and builds the features.")
nightly = dg.define_asset_job(
    "nightly",
    LOAD | dg.AssetSelection.assets(decisions.report, modeling.registry).upstream(),
    description="Loads new files, retrains, scores and reports.",
)
run_backtest = dg.define_asset_job(
    "run_backtest", [studies.backtest], description="Backtests the model."
)
compare = dg.define_asset_job(
    "compare", [studies.leaderboard], description="Compares models and treatments."
)
refresh = dg.define_asset_job(
    "refresh",
    dg.AssetSelection.assets(modeling.evaluation).downstream(),
    description="Brings the tables, the registry and the reports into line with a new champion.",
)
JOBS = [nightly, load, refresh, run_backtest, compare]


def pipeline() -> dg.Definitions:
    """Steps run in one process: they share the draft warehouse, and import each library once."""
    return dg.Definitions(
        assets=ASSETS,
        jobs=JOBS,
        resources={"options": RunOptions(), "io_manager": dg.mem_io_manager},
        executor=dg.in_process_executor,
    )
