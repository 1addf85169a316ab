"""Runs a job from the command line, into the same history as every other run."""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from uuid import uuid4

import dagster as dg
from sqlalchemy.exc import DBAPIError

from fraud_assets.assets.discarding import PUBLISHED_CHECK
from fraud_assets.assets.environment import dagster_home
from fraud_assets.assets.jobs import pipeline
from fraud_assets.assets.resources import NamedFiles
from fraud_assets.base.errors import FraudError, advice_on
from fraud_assets.records.home import Home

INTERRUPTIONS = ("DagsterExecutionInterruptedError", "KeyboardInterrupt")


class CheckResult(NamedTuple):
    name: str
    passed: bool
    is_warning: bool
    description: str


@dataclass(frozen=True)
class RunResult:
    checks: list[CheckResult]
    failure: str | None
    """Why nothing was published, if so."""

    @property
    def errors(self) -> list[CheckResult]:
        return [check for check in self.checks if not check.passed and not check.is_warning]


def launch(
    job: str,
    home: Home,
    steps: Mapping[str, Any] | None = None,
    files: Sequence[Path] = (),
    forget: Sequence[Path] = (),
    **options: Any,
) -> RunResult:
    """`steps` holds the config of single assets, and `options` those of `RunOptions`."""
    config = {
        "ops": {name: {"config": given} for name, given in (steps or {}).items()},
        "resources": {"options": {"config": {"home": str(home.root), **options}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    definition = pipeline(NamedFiles(files, forget)).resolve_job_def(job)
    try:
        with _history(home) as instance, _events_kept_open(instance, run_id := str(uuid4())):
            result = definition.execute_in_process(
                config, instance, raise_on_error=False, run_id=run_id
            )
    except (DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        raise FraudError(
            f"The run history in {home.dagster} could not be written: {cause}. No record is lost. "
            f"{advice_on(cause)}"
        ) from None
    checks = [
        CheckResult(
            f"{check.asset_key.path[-1]}.{check.check_name}",
            check.passed,
            check.severity == dg.AssetCheckSeverity.WARN,
            check.description or "",
        )
        for check in result.get_asset_check_evaluations()
        if check.check_name != PUBLISHED_CHECK
    ]
    # A study that has too little data observes why, and builds nothing.
    observed = [one.asset_observation_data for one in result.get_asset_observation_events()]
    shortage = next((one.asset_observation.description for one in observed), None)
    return RunResult(checks, shortage if result.success else _cause(result))


def _history(home: Home) -> dg.DagsterInstance:
    folder = dagster_home(home)
    if folder == home.dagster and not (folder / "history").exists():
        # Dagster sets up its databases in many steps, and cannot finish a set-up that was cut off.
        with TemporaryDirectory(dir=folder, prefix=".") as draft:
            shutil.copy(folder / "dagster.yaml", draft)
            with dg.DagsterInstance.from_config(draft) as instance:
                _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
            for name in ("schedules", "history"):
                # It exists if another first run was quicker.
                with suppress(OSError):
                    Path(draft, name).rename(folder / name)
    return dg.DagsterInstance.from_config(str(folder))


@contextmanager
def _events_kept_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite tidies up whenever its last user leaves."""
    with ExitStack() as connections:
        # A user's own instance may keep its events elsewhere than in SQLite.
        if path_for_shard := getattr(instance.event_log_storage, "path_for_shard", None):
            # This creates the run's database.
            instance.all_logs(run_id)
            for shard in ("index", run_id):
                idle = closing(sqlite3.connect(path_for_shard(shard), timeout=30))
                connections.enter_context(idle).execute("pragma schema_version").fetchall()
        yield


def _cause(result: dg.ExecuteInProcessResult) -> str:
    for event in result.get_step_failure_events():
        failure, step = event.step_failure_data, event.step_key
        if failure.user_failure_data and failure.user_failure_data.description:
            return failure.user_failure_data.description
        error = failure.error and (failure.error.cause or failure.error)
        if error and error.cls_name in INTERRUPTIONS:
            return "Stopped, and nothing was published. Run it again to carry on."
        return (
            f"The step {step} failed, so nothing was published: {error and error.message.strip()} "
            "`fraud ui` shows the run's full log."
        )
    return "The run was stopped before its end. Check the disk space, and run it again."
