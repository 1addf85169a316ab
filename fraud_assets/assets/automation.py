"""What starts runs when nobody is there: the schedule and the inbox sensor."""

import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

import dagster as dg
from pydantic import BaseModel, ValidationError

from fraud_assets.assets.jobs import nightly
from fraud_assets.assets.resources import RunOptions
from fraud_assets.assets.run_history import is_locked, recent_runs, was_stopped
from fraud_assets.assets.run_monitor import monitor_runs
from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.ingest.arrivals import are_all_judged
from fraud_assets.ingest.growing import whole_files
from fraud_assets.ingest.sources import files_in
from fraud_assets.monitoring.last_good_settings import LastGood, last_good
from fraud_assets.quality.suites import SUITES
from fraud_assets.records.home import Home
from fraud_assets.settings import read_toml

SCHEDULE = "every_night"
SETTLE_SECONDS = 30
"""An unattended run leaves a file alone until it has not changed for this long."""
RETRY_MINUTES = (1, 5, 30, 120, 360)
"""The pauses before the sensor asks for the same files again. The last one repeats."""


class Request(BaseModel):
    """The sensor's cursor: what it last asked for."""

    inbox: str = ""
    attempts: int = 0
    asked_at: float = 0
    is_met: bool = False

    @property
    def retry_at(self) -> float:
        return self.asked_at + 60 * RETRY_MINUTES[: self.attempts][-1]


def _unattended(home: Home, *, retrain: bool) -> dg.RunConfig:
    options = RunOptions(home=str(home.root), settle_seconds=SETTLE_SECONDS, retrain=retrain)
    return dg.RunConfig(resources={"options": options})


def _cron(settings: LastGood) -> str:
    return f"0 {settings.nightly_hour} * * *"


def nightly_schedule(home: Home) -> dg.ScheduleDefinition:
    """It loads whatever fraud.toml holds. With a typo there, its run fails and says why."""
    settings = last_good(home)
    return dg.ScheduleDefinition(
        name=SCHEDULE,
        job=nightly,
        cron_schedule=_cron(settings),
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        run_config=_unattended(home, retrain=True),
        description="Its hour is `nightly_hour` in fraud.toml.",
    )


@dg.sensor(job=nightly, default_status=dg.DefaultSensorStatus.RUNNING)
def inbox_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Loads new inbox files and scores them with the champion. Trains only if there is none.

    It also tells the webhook of a broken fraud.toml, and of runs that were terminated or killed.
    """
    home = Home.at()
    settings = last_good(home)
    instance = _instance(context)
    monitor_runs(home, instance, settings.fault, context.log.warning)
    if settings.fault:
        raise dg.Failure(settings.fault)
    _move_schedule(context, settings)
    return _ask_for_inbox(context, instance, home)


def _instance(context: dg.SensorEvaluationContext) -> dg.DagsterInstance:
    """A context from `build_sensor_context` may have none, and so no runs."""
    try:
        return context.instance
    except dg.DagsterInvariantViolationError:
        return dg.DagsterInstance.ephemeral()


def _ask_for_inbox(
    context: dg.SensorEvaluationContext, instance: dg.DagsterInstance, home: Home
) -> dg.RunRequest | dg.SkipReason:
    whole = whole_files(files_in(home.inbox), SETTLE_SECONDS)
    files = [
        (path.relative_to(home.inbox), mark.size, mark.modified_at) for path, mark in whole.items()
    ]
    # A refused file is due again once the mapping or a suite changes.
    inbox = digest(files, read_toml(home.settings_file), bundled.texts(SUITES, home.root))
    request = Request(inbox=inbox)
    with suppress(ValidationError):
        if (last := Request.model_validate_json(context.cursor or "")).inbox == inbox:
            request = last
    nothing_new = dg.SkipReason("The inbox has no new file that is complete.")
    if not files or request.is_met:
        return nothing_new
    runs = recent_runs(instance, home)
    unfinished = sum(not record.dagster_run.is_finished for record in runs)
    # One of the unfinished runs may be a study, which holds up nothing.
    if is_locked(home.run_lock) or unfinished > is_locked(home.study_lock):
        return dg.SkipReason("A run is in progress. The inbox waits for its end.")
    if request.attempts:
        if time.time() < request.retry_at:
            return dg.SkipReason("A run was asked for these files. If it failed, another follows.")
        if _is_met(request, instance, runs, home, [*whole]):
            context.update_cursor(request.model_copy(update={"is_met": True}).model_dump_json())
            return nothing_new
    again = Request(inbox=inbox, attempts=request.attempts + 1, asked_at=time.time())
    context.update_cursor(again.model_dump_json())
    return dg.RunRequest(run_config=_unattended(home, retrain=False))


def _is_met(
    request: Request,
    instance: dg.DagsterInstance,
    runs: list[dg.RunRecord],
    home: Home,
    files: list[Path],
) -> bool:
    """A run that was stopped may have accepted a file, and yet not have scored it."""
    since = [
        record.dagster_run
        for record in runs
        # SQLite keeps whole seconds.
        if record.create_timestamp.timestamp() >= int(request.asked_at)
        and record.dagster_run.job_name == nightly.name
    ]
    if any(run.is_success for run in since):
        return True
    return not (since and was_stopped(instance, since[0])) and are_all_judged(home, files)


def _move_schedule(context: dg.SensorEvaluationContext, settings: LastGood) -> None:
    """A daemon of its own reloads the definitions each minute, but `dagster dev` must be asked."""
    if not (definitions := context.repository_def) or not definitions.has_schedule_def(SCHEDULE):
        return
    loaded = definitions.get_schedule_def(SCHEDULE)
    if (loaded.cron_schedule, loaded.execution_timezone) != (_cron(settings), settings.timezone):
        context.log.warning(
            "The nightly hour has changed in fraud.toml. If the schedule does not show it within "
            'two minutes, press "Reload definitions".'
        )
        if create_client := getattr(context.code_location_origin, "create_client", None):
            # The reload ends this server, and so cannot be waited for here.
            Thread(target=create_client().reload_code, args=[180], daemon=True).start()
