"""What starts runs when nobody is there: the schedule and the inbox sensor."""

import dagster as dg

from fraud_assets import bundled
from fraud_assets.assets.jobs import nightly
from fraud_assets.assets.run import RunOptions
from fraud_assets.digest import digest
from fraud_assets.ingest.arrivals import is_settled
from fraud_assets.ingest.sources import files_in
from fraud_assets.quality.suites import SUITES
from fraud_assets.settings import read_toml, validate
from fraud_assets.storage.home import Home

SETTLE_SECONDS = 30
"""An unattended run leaves a file alone until it has not changed for this long."""


def _unattended(*, retrain: bool) -> dg.RunConfig:
    options = RunOptions(settle_seconds=SETTLE_SECONDS, retrain=retrain)
    return dg.RunConfig(resources={"options": options})


def nightly_schedule(home: Home) -> dg.ScheduleDefinition:
    settings = validate(read_toml(home.settings_file))
    return dg.ScheduleDefinition(
        name="every_night",
        job=nightly,
        cron_schedule=f"0 {settings.nightly_hour} * * *",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        run_config=_unattended(retrain=True),
        description="Its hour is `nightly_hour` in fraud.toml.",
    )


@dg.sensor(job=nightly, default_status=dg.DefaultSensorStatus.RUNNING)
def inbox_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Loads new inbox files and scores them with the champion. Trains only if there is none."""
    home = Home.at()
    settled = [path for path in files_in(home.inbox) if is_settled(path, SETTLE_SECONDS)]
    files = [
        (path.relative_to(home.inbox), path.stat().st_size, path.stat().st_mtime)
        for path in settled
    ]
    # A refused file is due again once the mapping or a suite changes.
    state = digest(files, read_toml(home.settings_file), bundled.texts(SUITES, home.root))
    if not files or state == context.cursor:
        return dg.SkipReason("The inbox has no new file that is complete.")
    context.update_cursor(state)
    return dg.RunRequest(run_config=_unattended(retrain=False))
