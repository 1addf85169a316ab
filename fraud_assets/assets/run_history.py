"""What Dagster's history says of one home's runs, and what the home's lock says of that."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from fraud_assets.assets.launch import INTERRUPTIONS
from fraud_assets.records.home import Home

Status = dg.DagsterRunStatus
LOOK_BACK = timedelta(days=7)
SECONDS_WITHOUT_LOCK = {
    Status.NOT_STARTED: 600,
    Status.STARTING: 600,
    Status.STARTED: 45,
    Status.CANCELING: 45,
}
"""How long a live run may go without the lock, as it imports its libraries or as it ends."""


def recent_runs(instance: dg.DagsterInstance, home: Home) -> list[dg.RunRecord]:
    """Newest first. In an instance of the user's, only runs that name the home are known as its."""
    unnamed = str(home.root) if instance.root_directory == str(home.dagster) else None

    def home_of(run: dg.DagsterRun) -> object:
        options = dict(run.run_config).get("resources", {})
        for key in ("options", "config", "home"):
            options = options.get(key, {}) if isinstance(options, dict) else {}
        return options or unnamed

    recent = dg.RunsFilter(updated_after=datetime.fromtimestamp(time.time(), UTC) - LOOK_BACK)
    records = instance.get_run_records(recent)
    return [record for record in records if home_of(record.dagster_run) == str(home.root)]


def is_locked(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def was_stopped(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Whether it ended from outside. A run with an error of its own has told the webhook of it."""
    if run.status != Status.FAILURE:
        return run.status == Status.CANCELED
    for entry in instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE):
        error = entry.get_dagster_event().step_failure_data.error
        if not error or (error.cause or error).cls_name not in INTERRUPTIONS:
            return False
    return True
