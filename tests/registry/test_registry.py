"""The champion, people's say in it, and its mirror in MLflow."""

import json
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

import mlflow
import polars as pl
import pytest

from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.evaluation.contenders import before_and_after
from fraud_assets.records import models as model_records
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry
from fraud_assets.warehouse.tables import Warehouse
from tests.support import TestHome, add_feature, free_port, payment, wait_for

pytestmark = pytest.mark.slow
LENIENT = "promotion_tolerance = 1\n"


def database(home):
    return f"sqlite:///{home.mlflow}/mlflow.db"


def client_of(home):
    return mlflow.MlflowClient(database(home), database(home))


def aliased(home):
    return int(client_of(home).get_model_version_by_alias("fraud", "champion").version)


def champion(home):
    return home.value("select max(model_version) from champion where is_champion")


def run(fraud, home, settings=None):
    if settings:
        home.configure(settings)
    result = fraud("run", "--home", home.root)
    assert result.code == 0, result.output
    return result.output


def deliver_later_rows(home, simulation):
    """The last three days once more, as the three days that follow."""
    time = pl.col("authorised_at")
    rows = simulation.transactions.filter(time > time.max() - timedelta(days=3))
    rows = rows.with_columns(time + timedelta(days=3), auth_id="new" + pl.col("auth_id"))
    rows.write_csv(home.inbox / "later.csv")


def test_a_twin_serves_again_until_a_file_changes_what_it_knew(trained, fraud, small_simulation):
    def twin_of_newest():
        return max(trained.records.glob("models/*/twin.0.xgboost")).read_bytes()

    first = twin_of_newest()
    deliver_later_rows(trained, small_simulation)
    alert = trained.query("from alerts order by occurred_at desc limit 1")["transaction_id"].item()
    trained.deliver("reports.csv", "reported_auth_id,reported_at", f"{alert},2024-04-02 12:00")
    output = run(fraud, trained)
    assert ("promoted: it shares the champion's twin" in output, "→" in output) == (True, False)
    assert twin_of_newest() == first

    old = trained.query("from training_set where not is_fraud order by occurred_at limit 3")
    old.select(reported_auth_id="transaction_id", reported_at="known_at").write_csv(
        trained.inbox / "backdated.csv"
    )
    run(fraud, trained)
    assert twin_of_newest() != first


def test_a_new_threshold_policy_holds_from_the_next_run_with_the_same_model(
    trained, fraud, small_simulation
):
    assert "nothing new to learn" in run(fraud, trained, "[threshold]\nalerts_per_day = 100")
    deliver_later_rows(trained, small_simulation)
    run(fraud, trained)
    new = "where transaction_id like 'new%'"
    assert trained.value(f"select count(*) / 3 from alerts {new}") == pytest.approx(100, rel=0.2)
    recorded = f"select distinct model_version, threshold_policy from scores {new}"
    assert trained.query(recorded).rows() == [(2, "alerts_per_day = 100")]

    scorer = Scorer(trained)
    for number, policy in enumerate(("score = 0", "score = 1")):
        trained.configure(f"[threshold]\n{policy}")
        scorer.reload()
        (answer,) = scorer.score([payment(number)]).answers
        assert answer["is_alert"] == (policy == "score = 0")
    run(fraud, trained)
    live = (
        "select threshold, threshold_policy from scores where transaction_id like 'L%' order by 1"
    )
    assert trained.query(live).rows() == [(0, "score = 0"), (1, "score = 1")]


def test_a_training_logs_what_it_was_and_how_it_did(trained_once):
    client = client_of(trained_once)
    logged = client.get_run(client.get_model_version_by_alias("fraud", "champion").run_id)
    assert logged.data.metrics["average_precision"] == trained_once.value(
        "select average_precision from evaluation where role = 'candidate'"
    )
    assert logged.data.params["label_delay"] == "7d"
    assert logged.data.tags["code_version"]
    artifacts = {one.path for one in client.list_artifacts(logged.info.run_id)}
    assert {"model", "deliveries.json", "precision_recall.svg"} <= artifacts


@pytest.mark.whole_runs
def test_mlflow_loads_and_serves_the_pipelines_own_scores_from_a_moved_home(
    trained, tmp_path, start, fraud, small_simulation
):
    deliver_later_rows(trained, small_simulation)
    run(fraud, trained, "auto_promote = false\n[threshold]\nmin_recall = 0.9")
    home = TestHome(trained.root.rename(tmp_path / "moved home"))
    rows = home.query(
        "from transaction_details where model_version = 2 order by score desc limit 200"
    )
    features = rows.select(home.query("from feature_definitions")["name"].to_list())
    mlflow.set_tracking_uri(database(home))
    try:
        model = mlflow.pyfunc.load_model("models:/fraud@champion")
    finally:
        mlflow.set_tracking_uri(None)
    assert model.metadata.get_input_schema().input_names() == features.columns
    assert model.metadata.metadata["threshold"] == home.value(
        "select any_value(threshold) from scores where model_version = 2"
    )
    assert model.predict(features.to_pandas()).tolist() == rows["score"].to_list()

    port = free_port()
    environment = {
        "MLFLOW_TRACKING_URI": database(home),
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
    }
    start(
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/fraud@champion",
        "--env-manager",
        "local",
        "--port",
        port,
        env=environment,
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
    )
    body = json.dumps({"dataframe_records": features.to_dicts()}).encode()

    def ask():
        with suppress(ConnectionError, URLError):
            return urlopen(f"http://127.0.0.1:{port}/ping").close() or True

    wait_for(ask, seconds=90)
    request = Request(
        f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
    )
    with urlopen(request) as reply:
        assert json.load(reply)["predictions"] == rows["score"].to_list()


@pytest.mark.whole_runs
def test_promotion_can_wait_for_a_person_and_old_candidates_are_pruned(trained, fraud, monkeypatch):
    monkeypatch.setattr(model_records, "KEPT_CANDIDATES", 1)
    run(fraud, trained, LENIENT + "auto_promote = false\ntrain_days = 50")
    assert "waits for `fraud promote 4`" in run(
        fraud, trained, LENIENT + "auto_promote = false\ntrain_days = 45"
    )
    assert (champion(trained), aliased(trained)) == (2, 2)
    assert "fraud promote 4" in (trained.pages / "index.html").read_text()
    assert sorted(int(path.name) for path in trained.records.glob("models/0*")) == [1, 2, 4]
    assert len(list(trained.mlflow.glob("artifacts/*"))) == 3
    assert "no model 3" in fraud("promote", 3, "--home", trained.root).output

    shutil.rmtree(trained.mlflow)
    assert fraud("promote", 4, "--by", "night shift", "--home", trained.root).code == 0
    assert (champion(trained), aliased(trained)) == (4, 4)
    assert trained.value("select person from champion where is_champion") == "night shift"
    for version in (2, 1):
        assert fraud("rollback", "--home", trained.root).code == 0
        assert (champion(trained), aliased(trained)) == (version, version)
    assert "rolled back" in fraud("models", "--home", trained.root).output
    assert "no earlier champion" in fraud("rollback", "--home", trained.root).output


def test_a_model_whose_feature_was_redefined_never_scores_again(trained, fraud):
    add_feature(trained, "amount > 100 as is_large")
    run(fraud, trained, LENIENT)
    add_feature(trained, "amount < 100 as is_large")
    said = run(fraud, trained)
    assert "Model 3 can no longer score: its feature is_large has since been redefined" in said
    assert champion(trained) == 4
    for command in (["rollback"], ["promote", 3]):
        result = fraud(*command, "--home", trained.root)
        assert result.code == 1
        assert "is_large has since been redefined" in result.output


@pytest.mark.whole_runs
def test_the_champion_scores_though_training_fails_and_the_webhook_hears(
    trained, fraud, small_simulation, monkeypatch, webhook
):
    def fail(*_):
        raise ValueError("no convergence")

    monkeypatch.setattr("fraud_assets.modeling.fitting.fit", fail)
    trained.configure(f'train_days = 50\nwebhook_url = "{webhook.url}"')
    rows = small_simulation.transactions.tail(9).with_columns(auth_id="new" + pl.col("auth_id"))
    rows.write_csv(trained.inbox / "today.csv")
    trained.deliver("empty.csv")
    result = fraud("run", "--home", trained.root)
    assert result.code == 1
    assert "no convergence" in result.output
    assert trained.value("select count(*) from scores where transaction_id like 'new%'") == 9
    assert webhook.events() == ["file_refused", "run_failed"]

    add_feature(trained, "nonsense as x")
    fraud("load", "--home", trained.root)
    assert webhook.events()[2:] == ["run_failed"]
    holders = {path.name for path, _ in trained.holds("a-secret-path")}
    assert holders == {"fraud.toml", ".last-good-settings.json"}


def test_explain_shows_the_features_as_they_were_after_a_correction(
    trained, fraud, small_simulation
):
    name, amount, score = trained.query(
        "select transaction_id, amount, score from transaction_details "
        "where is_fraud and score is not null order by score limit 1"
    ).row(0)
    small_simulation.transactions.filter(auth_id=name).with_columns(amount=7777).write_csv(
        trained.inbox / "fix.csv"
    )
    run(fraud, trained)
    lines = fraud("explain", name, "--home", trained.root).output.splitlines()
    assert "7,777.00" in lines[0]
    assert f"{score:.6f}" in lines[1]
    assert "model version 1" in lines[2]
    assert any(line.startswith("Reasons") for line in lines)
    assert any("fraud from" in line for line in lines)
    assert ["amount", f"{amount:.7g}"] in [line.split() for line in lines]
    assert "no score" in fraud("explain", "T000000000", "--home", trained.root).output


def test_a_retired_champion_is_shown_by_its_own_test(trained):
    with closing(Warehouse.published(trained)) as warehouse:
        summary, in_force = warehouse.read("evaluation"), Registry.of(warehouse, Records(trained))
    assert in_force.retired_metrics() == {}
    retired = Registry(Records(trained), feature_digests={}).retired_metrics()
    worse = summary.with_columns(average_precision=0.125)
    assert before_and_after(worse, retired).startswith(
        f"before (as tested then) → after: average precision {summary['average_precision'][0]:.3f}"
        " → 0.125"
    )
