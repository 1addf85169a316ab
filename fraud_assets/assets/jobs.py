"""The jobs, and the schedule that runs them unattended."""

import dagster as dg

from fraud_assets.assets import decisions, loading, modeling
from fraud_assets.assets.run import RunOptions
from fraud_assets.settings import read_toml, validate
from fraud_assets.storage.home import Home

SETTLE_SECONDS = 30
"""An unattended run leaves a file alone until it has not changed for this long."""

ASSETS = dg.load_assets_from_modules([loading, modeling, decisions])
LOAD = dg.AssetSelection.assets(loading.features, loading.profile).upstream()

load = dg.define_asset_job("load", LOAD, description="Loads new files, and builds the features.")
nightly = dg.define_asset_job(
    "nightly",
    LOAD | dg.AssetSelection.assets(decisions.report).upstream(),
    description="Loads new files, retrains, scores and reports.",
)
JOBS = [nightly, load]


def nightly_schedule(home: Home) -> dg.ScheduleDefinition:
    settings = validate(read_toml(home.settings_file))
    return dg.ScheduleDefinition(
        name="every_night",
        job=nightly,
        cron_schedule=f"0 {settings.nightly_hour} * * *",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        run_config=dg.RunConfig(resources={"options": RunOptions(settle_seconds=SETTLE_SECONDS)}),
        description="Its hour is `nightly_hour` in fraud.toml.",
    )


def pipeline() -> dg.Definitions:
    """Steps run in one process: they share the draft warehouse, and import each library once."""
    return dg.Definitions(
        assets=ASSETS,
        jobs=JOBS,
        resources={"options": RunOptions(), "io_manager": dg.mem_io_manager},
        executor=dg.in_process_executor,
    )
