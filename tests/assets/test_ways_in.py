"""The four ways in, each really run."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from urllib.error import URLError
from urllib.request import Request, urlopen

import dagster as dg
import httpx
import polars as pl
import psutil
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    ScheduleInstigatorData,
)

from fraud_assets.assets.automation import SCHEDULE, inbox_sensor, nightly_schedule
from fraud_assets.assets.environment import DEFINITIONS
from fraud_assets.assets.jobs import pipeline
from tests.support import Result, free_port, wait_for

NIGHTLY_PATH = {
    "features",
    "training_set",
    "candidate",
    "evaluation",
    "champion",
    "registry",
    "losses",
    "scores",
    "alerts",
    "attacks",
    "breached_merchants",
    "monitoring",
    "report",
}


def history(home):
    with dg.DagsterInstance.from_config(str(home.dagster)) as instance:
        return [(run.job_name, run.status.value) for run in reversed(instance.get_runs())]


def execute(request):
    job = pipeline().resolve_job_def("nightly")
    assert job.execute_in_process(request.run_config).success


def new_rows(simulation):
    return (
        simulation.transactions.tail(20)
        .with_columns(auth_id="new" + pl.col("auth_id"))
        .write_csv()
        .encode()
    )


def age(path):
    os.utime(path, (time.time() - 60,) * 2)


def materialize(start, home):
    environment = {"FRAUD_HOME": str(home.root)}
    command = start("dagster", "asset", "materialize", "--select", "features+", env=environment)
    output = command.communicate()[0]
    return Result(command.returncode, output)


def test_features_plus_selects_the_whole_nightly_path_and_no_study():
    selected = dg.AssetSelection.from_string("features+").resolve(pipeline().resolve_asset_graph())
    beside_features = {"feature_definitions", "feature_checkpoint"}
    assert {key.path[-1] for key in selected} == NIGHTLY_PATH | beside_features


@pytest.mark.slow
def test_the_bare_materialize_command(trained, start):
    published = trained.warehouse.resolve()
    (trained.pages / "index.html").unlink()
    result = materialize(start, trained)
    assert result.code == 0, result.output
    assert trained.warehouse.resolve() != published
    assert (trained.pages / "index.html").exists()
    assert history(trained) == [("nightly", "SUCCESS"), ("__ASSET_JOB", "SUCCESS")]
    assert "enabled: false" in (trained.dagster / "dagster.yaml").read_text()


@pytest.mark.slow
def test_materialize_says_what_to_run_first(home, start):
    result = materialize(start, home)
    assert result.code != 0
    assert "Run `fraud run` first" in result.output


@pytest.mark.slow
def test_the_schedule_is_on_at_its_hour_and_retrains_and_scores(
    trained, small_simulation, monkeypatch
):
    monkeypatch.setenv("FRAUD_HOME", str(trained.root))
    trained.configure('nightly_hour = 4\ntimezone = "UTC"\ntrain_days = 50')
    age(trained.deliver("today.csv", new_rows(small_simulation)))
    schedule = nightly_schedule(trained)
    assert (schedule.cron_schedule, schedule.default_status.value) == ("0 4 * * *", "RUNNING")
    context = dg.build_schedule_context(
        scheduled_execution_time=datetime(2025, 1, 1, 4, tzinfo=UTC)
    )
    (request,) = schedule.evaluate_tick(context).run_requests
    execute(request)
    assert trained.query("select outcome, model_version from candidate").row(0) == ("trained", 3)
    assert trained.value("select count(*) from scores where transaction_id like 'new%'") == 20


@pytest.mark.slow
def test_the_sensor_scores_a_finished_file_with_the_champion(
    trained, small_simulation, monkeypatch
):
    monkeypatch.setenv("FRAUD_HOME", str(trained.root))
    for path in trained.inbox.iterdir():
        path.unlink()
    trained.configure("train_days = 50")
    context = dg.build_sensor_context()
    finished = trained.deliver("today.csv", new_rows(small_simulation))
    trained.deliver("growing.csv", b"auth_id,autho")
    assert isinstance(inbox_sensor(context), dg.SkipReason)
    age(finished)
    request = inbox_sensor(context)
    assert isinstance(inbox_sensor(context), dg.SkipReason)
    os.utime(trained.inbox / "growing.csv", (time.time() + 20,) * 2)
    execute(request)
    assert len(list(trained.records.glob("models/0*"))) == 2
    assert trained.value("select count(*) from scores where transaction_id like 'new%'") == 20
    assert trained.query("from refused_files").is_empty()


def is_loaded(url):
    query = json.dumps({"query": "{ assetNodes { id } }"}).encode()
    try:
        with urlopen(
            Request(f"{url}/graphql", query, {"Content-Type": "application/json"})
        ) as reply:
            return json.load(reply)["data"]["assetNodes"]
    except (URLError, ConnectionError):
        return time.sleep(0.5)


def open_ui(home, start, page, *command):
    port, environment = free_port(), {"FRAUD_HOME": str(home.root)}
    start(*command, "--port", port, env=environment, stdout=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}"
    wait_for(lambda: is_loaded(url))
    page.set_default_timeout(90_000)
    page.goto(f"{url}/assets/alerts")
    page.get_by_text("The probability of fraud.").first.wait_for()
    page.get_by_text("Row count").first.wait_for()
    return url


def workers_of(home):
    return [
        one.pid
        for one in psutil.process_iter(["cmdline", "environ"])
        if "LokyProcess" in str(one.info["cmdline"])
        and (one.info["environ"] or {}).get("FRAUD_HOME") == str(home.root)
    ]


@pytest.mark.slow
def test_dagster_dev_shows_the_checks_and_materializes(trained, start, page):
    for path in trained.inbox.iterdir():
        path.unlink()
    published = trained.warehouse.resolve()
    url = open_ui(trained, start, page, "dagster", "dev")
    page.goto(f"{url}/assets/features")
    page.get_by_role("button", name="Materialize").first.click()
    wait_for(lambda: page.wait_for_timeout(500) or ("__ASSET_JOB", "SUCCESS") in history(trained))
    assert trained.warehouse.resolve() != published
    wait_for(lambda: not workers_of(trained), seconds=30, pause=0.5)
    page.goto(f"{url}/assets/raw_transactions?view=checks&checkDetail=nulls")
    page.get_by_text("expectations/nulls.json").first.wait_for()


def switch_on_since_yesterday(home):
    """The scheduler makes up for the last tick that it has missed."""
    code = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(DEFINITIONS), "__repository__")
    state = InstigatorState(
        RemoteInstigatorOrigin(code, SCHEDULE),
        InstigatorType.SCHEDULE,
        InstigatorStatus.RUNNING,
        ScheduleInstigatorData("0 2 * * *", start_timestamp=time.time() - 25 * 3_600),
    )
    with dg.DagsterInstance.from_config(str(home.dagster)) as instance:
        instance.add_instigator_state(state)


@pytest.mark.slow
def test_fraud_ui_runs_the_night_on_a_real_tick_and_links_to_the_pages(trained, start, page):
    for path in trained.inbox.iterdir():
        path.unlink()
    published = trained.warehouse.resolve()
    switch_on_since_yesterday(trained)
    url = open_ui(trained, start, page, "fraud", "ui")
    page.goto(f"{url}/assets/report")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="index.html").first.click()
    opened.value.get_by_text("How the decisions turned out").wait_for()
    assert httpx.get(opened.value.url, headers={"Host": "elsewhere.example"}).status_code == 400

    wait_for(lambda: history(trained) == [("nightly", "SUCCESS")] * 2, pause=1)
    assert trained.warehouse.resolve() != published
    with dg.DagsterInstance.from_config(str(trained.dagster)) as instance:
        assert instance.get_runs()[0].tags["dagster/schedule_name"] == SCHEDULE


@pytest.mark.slow
@pytest.mark.parametrize("mode", [["-readonly"], []])
def test_an_open_duckdb_shell_never_makes_a_run_fail(trained, fraud, start, mode):
    shell = start("duckdb", *mode, "-csv", "-noheader", trained.warehouse, stdin=subprocess.PIPE)

    def ask(query):
        print(query, file=shell.stdin, flush=True)
        return shell.stdout.readline().strip()

    count = ask("select count(*) from alerts;")
    assert int(count) > 0
    assert count in fraud("sql", "select count(*) from alerts", "--home", trained.root).output
    first = trained.warehouse.resolve()
    assert fraud("load", "--home", trained.root).code == 0
    assert ask("select count(*) from alerts;") == count
    assert trained.value("select count(*) from alerts") == int(count)
    if not mode:
        ask("create table notes as select 42; select 1;")
        assert str(first) in fraud("load", "--home", trained.root).output
        assert first.exists()
    print(".quit", file=shell.stdin, flush=True)


@pytest.mark.parametrize("command", ["dagster", "dagster-webserver", "dagster-daemon", "mlflow"])
def test_telemetry_is_off_before_a_library_reads_any_settings(command, tmp_path):
    """Dagster takes its home for a pattern, and so finds no dagster.yaml in one with brackets."""
    variable = f"{command.partition('-')[0].upper()}_DISABLE_TELEMETRY"
    (script := tmp_path / command).write_text(f"import os; print(os.getenv('{variable}'))")
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, env={}) == b"true\n"
