"""The schedule and the sensor, through typos, stopped runs and a webhook that is down."""

import logging
import os
import time

import dagster as dg
import pytest

from fraud_assets.assets.automation import inbox_sensor, nightly_schedule
from fraud_assets.assets.jobs import pipeline
from fraud_assets.monitoring.webhook import Event, notify
from tests.support import HEADER, MAPPING, purchases

Status = dg.DagsterRunStatus


class Daemon:
    """Ticks the sensor on a clock of its own, and starts no run by itself."""

    def __init__(self, home, instance):
        self.home, self.instance = home, instance
        self.context = dg.build_sensor_context(instance=instance)
        self.now = time.time()

    def asks(self, after=30):
        self.now += after
        return isinstance(inbox_sensor(self.context), dg.RunRequest)

    def add_run(self, status, home=None):
        config = {"resources": {"options": {"config": {"home": str(home or self.home.root)}}}}
        return self.instance.add_run(dg.DagsterRun("nightly", run_config=config, status=status))

    def fail_run(self, error):
        @dg.op
        def step():
            raise error

        @dg.job(resource_defs={"options": dg.ResourceDefinition(lambda _: None, {"home": str})})
        def nightly():
            step()

        config = {"resources": {"options": {"config": {"home": str(self.home.root)}}}}
        nightly.execute_in_process(config, self.instance, raise_on_error=False)


@pytest.fixture
def daemon(home, webhook, monkeypatch):
    monkeypatch.setenv("FRAUD_HOME", str(home.root))
    home.configure(f'webhook_url = "{webhook.url}"\n{MAPPING}')
    with dg.DagsterInstance.ephemeral() as instance:
        daemon = Daemon(home, instance)
        monkeypatch.setattr(time, "time", lambda: daemon.now)
        yield daemon


@pytest.fixture
def asked(daemon, home):
    """The sensor has just asked for one file."""
    os.utime(home.deliver("today.csv", HEADER, *purchases(20)), (0, 0))
    assert daemon.asks(after=0)
    return daemon


GOOD = 'nightly_hour = 4\ntimezone = "Asia/Tokyo"\n'


@pytest.mark.parametrize(
    ("before", "typo", "hour"),
    [
        ("", f"{GOOD}train_dys = 5", 4),
        ("", f'label_delay = "7d\n{GOOD}', 4),
        (GOOD, 'nightly_huor = 4\ntimezone = "Asia/Tokio"', 4),
        (GOOD, 'nightly_hour = 44\ntimezone = "Asia/Tokyo', 4),
        (GOOD, "nightly_hour = 5\n[model", 5),
    ],
)
def test_the_schedule_keeps_its_hour_and_zone_through_a_typo(home, before, typo, hour):
    home.configure(before)
    nightly_schedule(home)
    home.configure(typo)
    schedule = nightly_schedule(home)
    assert schedule.cron_schedule == f"0 {hour} * * *"
    assert schedule.execution_timezone == "Asia/Tokyo"


@pytest.mark.parametrize("typo", [("webhook_url", "webhok_url"), ('"\n', "\n")])
def test_a_typo_fails_each_tick_is_told_once_and_needs_no_restart(daemon, home, webhook, typo):
    good = home.settings_file.read_text()
    assert not daemon.asks()
    os.utime(home.deliver("today.csv", HEADER, *purchases(20)), (0, 0))
    for time_told in (1, 2):
        home.configure(good.replace(*typo, 1))
        for _ in range(3):
            with pytest.raises(dg.Failure, match=r"fraud\.toml"):
                daemon.asks()
        assert webhook.events() == ["run_failed"] * time_told
        home.configure(good)
        assert daemon.asks()
    assert "secret" not in str(webhook.heard)


def test_a_file_whose_run_succeeded_is_not_asked_for_again(asked, webhook):
    asked.add_run(Status.SUCCESS)
    assert not any(asked.asks(after=3_600) for _ in range(3))
    assert webhook.heard == []


@pytest.mark.parametrize("is_accepted", [False, True])
@pytest.mark.parametrize("how", ["terminated", "interrupted", "crashed"])
def test_a_stopped_run_is_told_once_and_made_up_for(asked, home, webhook, how, is_accepted):
    if is_accepted:
        home.accept()
    if how == "interrupted":
        asked.fail_run(dg.DagsterExecutionInterruptedError())
    else:
        asked.add_run(Status.CANCELED if how == "terminated" else Status.FAILURE)
    assert [asked.asks() for _ in range(4)] == [False, True, False, False]
    assert webhook.events() == ["run_failed"]


def test_the_lock_tells_a_killed_run_from_a_slow_one(asked, home, webhook):
    run = asked.add_run(Status.STARTED)
    assert not asked.asks()
    with home.locked(print):
        assert not any(asked.asks(after=3_600) for _ in range(3))
    assert webhook.heard == []
    assert [asked.asks() for _ in range(4)] == [False, False, True, False]
    assert asked.instance.get_run_by_id(run.run_id).status == Status.FAILURE
    assert webhook.events() == ["run_failed"]


def test_the_runs_of_another_home_are_left_alone(daemon, webhook, tmp_path):
    run = daemon.add_run(Status.STARTED, home=tmp_path / "other")
    for _ in range(3):
        daemon.asks(after=600)
    assert daemon.instance.get_run_by_id(run.run_id).status == Status.STARTED
    assert webhook.heard == []


def test_runs_that_keep_failing_come_ever_more_rarely(asked, webhook):
    asked.fail_run(dg.Failure("The disk is full."))
    assert [minute for minute in range(1, 200) if asked.asks(after=60)] == [1, 6, 36, 156]
    # Such a run tells the webhook itself.
    assert webhook.heard == []


def test_a_file_that_a_failed_run_refused_is_not_asked_for_again(daemon, home):
    os.utime(home.deliver("notes.csv", "a,b", "1,2"), (0, 0))
    assert daemon.asks(after=0)
    home.refusal()
    daemon.fail_run(dg.Failure("notes.csv was refused."))
    assert not any(daemon.asks(after=3_600) for _ in range(3))


def test_the_sensor_resends_with_longer_and_longer_pauses(daemon, home, webhook):
    webhook.status = 503
    notify(home, Event("drift", "text"))
    for _ in range(32):
        daemon.asks()
    # After the first try come those at 0, 1, 3, 7 and 15 minutes.
    assert webhook.requests == 6
    webhook.status = 200
    daemon.asks(after=16 * 60)
    assert webhook.events() == ["drift"]


def test_a_scheduled_run_logs_that_the_webhook_failed_and_the_next_resends(home, webhook):
    def warnings_of_a_night():
        (request,) = nightly_schedule(home).evaluate_tick(dg.build_schedule_context()).run_requests
        with dg.DagsterInstance.ephemeral() as instance:
            job = pipeline().resolve_job_def("nightly")
            run = job.execute_in_process(request.run_config, instance, raise_on_error=False)
            log = instance.all_logs(run.run_id)
        return [entry.user_message for entry in log if entry.level == logging.WARNING]

    home.configure(f'webhook_url = "{webhook.url}"\ntrain_dys = 5')
    webhook.status = 302
    (warning,) = warnings_of_a_night()
    assert warning.startswith("The webhook was not told (HTTP 302")
    webhook.status = 200
    assert warnings_of_a_night() == []
    assert ["train_dys" in event["text"] for event in webhook.heard] == [True, True]
