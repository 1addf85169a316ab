"""A home that a released version wrote opens whole. tests/released/write_home.py wrote it."""

import json
import signal
import tarfile
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.records.home import FORMAT_VERSION
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry
from fraud_assets.upgrades import format_2, upgraded
from fraud_assets.warehouse.tables import Warehouse
from tests.support import QUICK_MODEL, ROOT, TestHome, add_feature, copy_home

pytestmark = pytest.mark.slow
REUSED_ID = "T000000000"
# Each rename puts one file in place, so dying before the nth visits every state of an upgrade.
KILLED_UPGRADE = """
import itertools, os, pathlib, signal, sys
from fraud_assets.records.home import Home
from fraud_assets.upgrades import upgraded

renames, replace = itertools.count(1), pathlib.Path.replace
def replace_or_die(path, target):
    if next(renames) == int(sys.argv[2]) or pathlib.Path(target).name == sys.argv[3]:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(path, target)
pathlib.Path.replace = replace_or_die
upgraded(Home.at(sys.argv[1]), print)
"""


@pytest.fixture
def home(tmp_path):
    with tarfile.open(ROOT / "tests/released/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return TestHome(tmp_path / "home")


@pytest.fixture
def said(home, tmp_path):
    """What the release said of the home: its tables, and the service's answers."""
    tables = {path.stem: pl.read_parquet(path) for path in tmp_path.glob("*.parquet")}
    return tables | json.loads((tmp_path / "said.json").read_text())


def usable_models(home):
    warehouse = Warehouse.published(home)
    registry = Registry.of(warehouse, Records(home))
    warehouse.close()
    return [
        one.number for one in Records(home).models.trained.entries if not registry.why_unusable(one)
    ]


@pytest.mark.whole_runs
def test_every_record_is_there_and_explains_itself_before_and_after_a_night(home, said, fraud):
    night = said["scores"].filter("is_alert").row(0, named=True)
    sealed, logged = said["answers"][0], said["answers"][-1]

    def assert_explains():
        for one in (night, sealed, logged):
            output = fraud("explain", one["transaction_id"], "--home", home.root).output
            assert f"{one['score']:.6f}" in output
            assert f"model version {one['model_version']}" in output

    assert_explains()
    result = fraud("run", "--home", home.root)
    assert result.code == 0, result.output
    assert home.stamp.read_text() == f"{FORMAT_VERSION}\n"
    assert_explains()
    for table in ("deliveries", "refused_files", "rejected_rows", "verdicts", "champion", "scores"):
        released = said[table]
        found = home.query(f"from {table}").select(released.columns)
        assert released.height
        assert released.join(found, on=released.columns, how="anti", nulls_equal=True).is_empty()
    scores = dict(home.query("select transaction_id, score from scores").rows())
    assert all(scores[one["transaction_id"]] == one["score"] for one in said["answers"])
    assert "A rollback holds" in result.output
    answers = Scorer(home).score(said["requests"][:60]).answers
    for answer, released in zip(answers, said["answers"], strict=True):
        assert answer.items() >= released.items()
        assert answer["action"] == ("review" if released["is_alert"] else "approve")


@pytest.mark.parametrize("version", ["1", "2"])
def test_either_model_can_be_champion_and_gives_the_scores_that_it_gave(home, said, fraud, version):
    result = fraud("promote", version, "--home", home.root)
    assert result.code == 0, result.output
    answers, expected = Scorer(home).score(said["requests"][60:]).answers, said["by_model"][version]
    assert {one["model_version"] for one in answers} == {int(version)}
    assert [one["score"] for one in answers] == pytest.approx([one["score"] for one in expected])
    assert [one["is_alert"] for one in answers] == [one["is_alert"] for one in expected]


def test_its_champion_follows_a_new_threshold_policy(home, said):
    home.configure(home.settings_file.read_text() + "\n[threshold]\nalerts_per_day = 120")
    answers = Scorer(upgraded(home, print)).score(said["requests"][60:]).answers
    assert sum(one["is_alert"] for one in said["by_model"]["1"]) < 5
    assert sum(one["is_alert"] for one in answers) > 10


def test_a_row_that_a_reused_id_had_overwritten_comes_back(home, said):
    of_id = (
        f"from transaction_details where transaction_id like '{REUSED_ID}%' order by occurred_at"
    )
    (shown,) = home.query(of_id)["transaction_id", "amount", "score"].rows()
    upgraded(home, print)
    back, kept = home.query(of_id).rows(named=True)
    assert (kept["transaction_id"], kept["amount"], kept["score"]) == shown
    assert (back["occurred_at"] < datetime(2024, 1, 2), back["score"]) == (True, None)


def test_the_models_outlive_an_upgrade_of_duckdb_at_the_same_time(home, monkeypatch):
    monkeypatch.setattr(format_2, "_bare", lambda tree: ["another syntax tree", tree])
    assert usable_models(upgraded(home, print)) == [1, 2, 3]


def test_a_feature_that_was_edited_before_the_upgrade_still_retires_them(home):
    add_feature(home, "amount::int as cents")
    assert usable_models(upgraded(home, print)) == []


def test_the_bare_materialize_command_upgrades_it_too(home, start):
    home.configure(home.settings_file.read_text().partition("[model")[0] + QUICK_MODEL)
    environment = {"FRAUD_HOME": str(home.root)}
    command = start("dagster", "asset", "materialize", "--select", "features+", env=environment)
    output = command.communicate()[0]
    assert command.returncode == 0, output


def test_an_upgrade_that_is_killed_again_and_again_ends_as_an_undisturbed_one(
    home, start, tmp_path
):
    undisturbed = upgraded(copy_home(home, tmp_path / "copy"), print)
    moments = [
        (2, ""),
        (5, ""),
        (9, ""),
        (0, "deliveries.newest"),
        (0, "warehouse.duckdb"),
        (0, "format-version"),
    ]
    for moment in moments:
        process = start("python", "-c", KILLED_UPGRADE, home.root, *moment)
        assert process.wait() == -signal.SIGKILL, process.stdout.read()
        assert home.stamp.read_text() == "1\n"
        assert home.value("select count(*) from scores") > 0
    upgraded(home, print)
    assert usable_models(home) == [1, 2, 3]
    for table in ("raw_transactions", "labels", "features", "scores"):
        assert_frame_equal(*(one.query(f"from {table}") for one in (home, undisturbed)))
    for path in undisturbed.records.glob("*/*/checksums.json"):
        assert (
            home.records / path.relative_to(undisturbed.records)
        ).read_text() == path.read_text()


def test_a_record_that_is_damaged_already_gets_no_checksum(home, fraud):
    path = home.records / "models/000002/0.xgboost"
    path.write_bytes(path.read_bytes()[:-99])
    assert "models/000002 is damaged" in fraud("models", "--home", home.root).output
    assert home.stamp.read_text() == "1\n"
