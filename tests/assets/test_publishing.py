"""What Dagster shows is what users can query, and no study gets in a night's way."""

import threading
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import polars as pl
import pytest

from fraud_assets.assets import decisions
from fraud_assets.assets.automation import inbox_sensor
from fraud_assets.assets.jobs import pipeline
from fraud_assets.assets.run_history import is_locked
from fraud_assets.evaluation import backtest
from fraud_assets.ingest.forget import forget
from fraud_assets.records.records import Records
from fraud_assets.simulation.files import simulate
from fraud_assets.warehouse.tables import TABLES
from tests.support import HEADER, MAPPING, add_feature, payment, purchases, wait_for


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


def materialize(home, instance, *assets, job=None, **steps):
    """Without a job or assets, it does what the button "Materialize all" does."""
    definitions = pipeline()
    definition = (
        definitions.resolve_job_def(job)
        if job
        else definitions.resolve_implicit_global_asset_job_def()
    )
    config = {
        "resources": {"options": {"config": {"home": str(home.root)}}},
        "ops": {name: {"config": given} for name, given in steps.items()},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    selection = list(map(dg.AssetKey, assets)) or None
    return definition.execute_in_process(
        config, instance, raise_on_error=False, asset_selection=selection
    )


def shown(instance, asset):
    event = instance.get_latest_materialization_event(dg.AssetKey(asset))
    return event and {name: one.value for name, one in event.asset_materialization.metadata.items()}


def logged(instance):
    return [
        one.user_message for run in instance.get_runs() for one in instance.all_logs(run.run_id)
    ]


def test_every_table_is_an_asset_with_a_stage_and_a_code_version():
    specs = {spec.key.path[-1]: spec for spec in pipeline().resolve_all_asset_specs()}
    assert specs.keys() == {*TABLES, "registry", "report"}
    assert all(spec.code_version and spec.description for spec in specs.values())
    assert len({spec.group_name for spec in specs.values()}) == 8
    assert specs["alerts"].freshness_policy


@pytest.mark.slow
def test_a_failed_run_leaves_on_show_what_users_can_query(home, instance):
    home.configure(MAPPING)
    home.deliver("first.csv", HEADER, *purchases(30))
    add_feature(home, "avg(amount) over () as mean_amount")
    assert not materialize(home, instance, job="load").success
    assert shown(instance, "raw_transactions") is None

    home.load()
    home.deliver("second.csv", HEADER, *purchases(20, 30))
    failed = materialize(home, instance, job="load")
    assert home.value("select count(*) from cleaned_transactions") == 30
    for table in ("raw_transactions", "cleaned_transactions"):
        assert shown(instance, table)["dagster/row_count"] == 30
        assert shown(instance, table)["summary"].startswith("Discarded")
    checks = {one.check_name: one.passed for one in failed.get_asset_check_evaluations()}
    assert (checks["own_row_only"], "published" in checks) == (False, False)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["terminated", "killed"])
def test_so_does_a_run_that_is_stopped(trained, instance, monkeypatch, how):
    def stop(*_):
        raise dg.DagsterExecutionInterruptedError

    count = trained.value("select count(*) from features")
    pl.DataFrame([payment(1)]).write_csv(trained.inbox / "today.csv")
    monkeypatch.setattr(decisions, "score_new_rows", stop)
    if how == "killed":
        # A killed run cleans up nothing, and the sensor does it later.
        monkeypatch.setattr("fraud_assets.assets.resources.report_discarded", lambda *_: None)
    assert not materialize(trained, instance, job="nightly").success
    if how == "killed":
        assert shown(instance, "features")["dagster/row_count"] == count + 1
        monkeypatch.setenv("FRAUD_HOME", str(trained.root))
        inbox_sensor(dg.build_sensor_context(instance=instance))
    assert shown(instance, "features")["dagster/row_count"] == count
    assert "Discarded" in shown(instance, "champion")["summary"]


@pytest.mark.slow
def test_one_table_alone_is_published_with_those_that_its_step_writes(trained, instance):
    before = trained.warehouse.resolve()
    assert materialize(trained, instance, "coverage").success
    assert trained.warehouse.resolve() != before
    assert shown(instance, "labels")["dagster/row_count"] == trained.value(
        "select count(*) from labels"
    )


@pytest.mark.slow
def test_materialize_all_publishes_first_and_succeeds_with_too_few_frauds_to_study(home, instance):
    simulate(cards=300, days=30, seed=2, as_log=False).write(home.inbox)
    result = materialize(home, instance)
    assert result.success
    steps = [event.step_key for event in result.get_step_success_events()]
    assert (steps[-3], set(steps[-2:])) == ("publish", {"backtest", "leaderboard"})
    assert (home.pages / "index.html").exists()
    assert shown(instance, "backtest") is None
    assert any(line.startswith("backtest was not built") for line in logged(instance))


@pytest.mark.slow
@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_night_goes_by_while_a_study_runs(trained, instance, monkeypatch, is_forgotten):
    def after_a_night(*given, summarise=backtest.summarise):
        assert not is_locked(trained.run_lock)
        pl.DataFrame([payment(1)]).write_csv(trained.inbox / "today.csv")
        trained.accept()
        if is_forgotten:
            forget(Records(trained).deliveries, trained.inbox / "fraud_reports.csv")
        trained.load()
        return summarise(*given)

    monkeypatch.setattr(backtest, "summarise", after_a_night)
    result = materialize(trained, instance, job="run_backtest", backtest={"folds": 1})
    assert trained.value("select count(*) from features where transaction_id = 'L1'") == 1
    assert result.success == ("backtest" in trained.query("show tables")["name"]) != is_forgotten
    assert any(line.startswith("fold 1 of 1") for line in logged(instance))
    if result.success:
        assert len(str(shown(instance, "backtest")["average_precision"])) <= len("0.123")


@pytest.mark.slow
def test_a_run_that_waits_for_the_lock_says_so_in_its_log(trained, instance):
    is_held = threading.Event()

    def hold():
        with trained.locked(print):
            is_held.set()
            wait_for(lambda: any("Waiting" in line for line in logged(instance)), seconds=60)

    with ThreadPoolExecutor(1) as pool:
        holder = pool.submit(hold)
        is_held.wait()
        assert materialize(trained, instance, "training_set").success
        holder.result()
