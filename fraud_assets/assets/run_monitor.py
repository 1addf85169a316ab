"""Tells the webhook what no run can: that fraud.toml is broken, or that a run was stopped."""

import time
from collections.abc import Callable
from contextlib import suppress

import dagster as dg
from pydantic import BaseModel, ValidationError

from fraud_assets.assets.discarding import report_discarded
from fraud_assets.assets.run_history import (
    SECONDS_WITHOUT_LOCK,
    is_locked,
    recent_runs,
    was_stopped,
)
from fraud_assets.monitoring.webhook import Event, notify, resend
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home
from fraud_assets.records.outbox import Outbox

SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 60, 3_600
KILLED = "Its process is gone: it was killed, or the machine ran out of memory or was restarted."


class MonitorState(BaseModel):
    """It lies in the home, since Dagster drops the cursor of a tick that fails."""

    told_fault: str | None = None
    ended_runs: set[str] = set()
    """The recent ones that have been looked into."""
    unlocked_since: dict[str, float] = {}
    """For each unfinished run, since when every tick has found the home's lock free."""
    resend_at: float = 0
    pause_seconds: float = 0


def monitor_runs(
    home: Home, instance: dg.DagsterInstance, fault: str | None, warn: Callable[[str], object]
) -> None:
    path, before = home.root / ".watch.json", MonitorState()
    with suppress(FileNotFoundError, ValidationError):
        before = MonitorState.model_validate_json(path.read_bytes())
    state = before.model_copy(deep=True)
    _fail_killed_runs(state, home, instance)
    texts = [*_new_fault(state, fault), *_newly_stopped(state, home, instance)]
    is_time_to_resend = _take_turn_to_resend(state, home)
    # If this could not be saved after the telling, every tick would tell the same again.
    if state != before:
        write_whole(path, state.model_dump_json().encode())
    problems = [notify(home, Event("run_failed", text)) for text in texts]
    if is_time_to_resend and not texts:
        problems.append(resend(home))
    for problem in filter(None, problems):
        warn(problem)


def _new_fault(state: MonitorState, fault: str | None) -> list[str]:
    told, state.told_fault = state.told_fault, fault
    return [f"{fault} No run can succeed until it is mended."] if fault and fault != told else []


def _fail_killed_runs(state: MonitorState, home: Home, instance: dg.DagsterInstance) -> None:
    """Dagster would show them as started for ever."""
    runs = [record.dagster_run for record in recent_runs(instance, home)]
    unfinished = [run for run in runs if run.status in SECONDS_WITHOUT_LOCK]
    earlier, now = state.unlocked_since, time.time()
    state.unlocked_since = {}
    if not unfinished or is_locked(home.run_lock) or is_locked(home.study_lock):
        return
    for run in unfinished:
        # A run that has only just left a slower status starts its time anew.
        key = f"{run.run_id} {run.status.value}"
        since = state.unlocked_since[key] = earlier.get(key, now)
        if now - since >= SECONDS_WITHOUT_LOCK[run.status]:
            instance.report_run_failed(run, KILLED)


def _newly_stopped(state: MonitorState, home: Home, instance: dg.DagsterInstance) -> list[str]:
    ended = [record for record in recent_runs(instance, home) if record.dagster_run.is_finished]
    stopped = []
    for record in ended:
        if (run := record.dagster_run).run_id not in state.ended_runs and was_stopped(
            instance, run
        ):
            stopped.append(f"{run.run_id[:8]} of {record.create_timestamp:%Y-%m-%d %H:%M} UTC")
            report_discarded(instance, run.run_id, home)
    state.ended_runs = {record.dagster_run.run_id for record in ended}
    text = (
        f"A run was terminated or killed before its end: {'; '.join(stopped)}. No record is lost."
    )
    return [text] if stopped else []


def _take_turn_to_resend(state: MonitorState, home: Home) -> bool:
    """The pause doubles for as long as events wait."""
    if not Outbox(home).waiting():
        state.resend_at = state.pause_seconds = 0
        return False
    if time.time() < state.resend_at:
        return False
    doubled = max(2 * state.pause_seconds, SHORTEST_PAUSE_SECONDS)
    state.pause_seconds = min(doubled, LONGEST_PAUSE_SECONDS)
    state.resend_at = time.time() + state.pause_seconds
    return True
