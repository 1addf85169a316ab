"""More rows than fit in memory: in parts, on Spark, and in a bounded training sample."""

import shutil
from contextlib import closing
from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraud_assets.features import spilled
from fraud_assets.features import table as feature_table
from fraud_assets.modeling import training_rows as rows
from fraud_assets.modeling.windows import Window
from fraud_assets.records.records import Records
from fraud_assets.reports.gather import read_data_status
from fraud_assets.settings import Settings
from fraud_assets.simulation.files import simulate
from fraud_assets.warehouse.tables import Warehouse
from tests.declarations import DECLARED
from tests.support import HEADER, MAPPING, TestHome, day, purchases

pytestmark = pytest.mark.slow


def in_parts(monkeypatch, size):
    monkeypatch.setattr(feature_table, "MOST_ROWS_IN_MEMORY", size)
    monkeypatch.setattr(spilled, "PART_ROWS", size)


def test_features_in_parts_equal_those_in_memory(trained_once, trained, monkeypatch):
    in_parts(monkeypatch, 15_000)
    shutil.rmtree(trained.generations)
    trained.load()
    expected = trained_once.query("from features")
    assert_frame_equal(trained.query("from features"), expected, check_exact=True)


def test_parts_cope_with_rows_without_a_card_and_no_merchants(home, monkeypatch):
    home.configure(MAPPING.replace('merchant_id = "Shop"', ""))
    home.deliver(
        "a.csv",
        HEADER,
        *(
            line.replace("07:00:00,c2", "07:00:00,").replace("17:00:00,c2", "17:00:00,")
            for line in purchases(50)
        ),
    )
    home.accept()
    home.load()
    expected = home.query("from features")
    assert expected["card_count_1d"].null_count() == 2
    in_parts(monkeypatch, 7)
    shutil.rmtree(home.generations)
    home.accept()
    home.load()
    assert_frame_equal(home.query("from features"), expected, check_exact=True)


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java 17")
def test_spark_with_separate_executors_equals_the_local_engine(tmp_path, start, monkeypatch):
    home = TestHome(tmp_path / "a [home]")
    home.configure(DECLARED)
    simulate(cards=100, days=40, seed=1).write(home.inbox)
    home.accept()
    home.load()
    expected = home.query("from features")
    assert expected["greatest_decline"].count() > 100 < expected["outing_count_7d"].count()
    shutil.rmtree(home.generations)
    in_parts(monkeypatch, 1_500)
    home.load()
    assert_frame_equal(home.query("from features"), expected, check_exact=True)

    (events := tmp_path / "events").mkdir()
    home.configure(f"""
        engine = "spark"
        [spark]
        master = "local-cluster[2,1,1024]"
        folder = "shared"
        shard_rows = 2_000
        [spark.options]
        "spark.eventLog.enabled" = true
        "spark.eventLog.compress" = false
        "spark.eventLog.dir" = "{events}"
        {DECLARED}
    """)
    process = start("fraud", "load", "--home", home.root, env={"SPARK_SCALA_VERSION": "2.13"})
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert_frame_equal(home.query("from features"), expected, check_exact=True)
    log = "".join(path.read_text() for path in events.rglob("events*"))
    assert log.count('"Event":"SparkListenerExecutorAdded"') == 2
    assert "FlatMapGroupsInArrow" in log
    assert list((home.root / "shared").iterdir()) == []


def test_training_rows_are_bounded_and_keep_the_frauds_and_the_tested_days(
    trained_once, monkeypatch
):
    warehouse, everything = Warehouse.published(trained_once), Window(datetime.min, datetime.max)
    whole = rows.training_rows(warehouse, everything, whole_from := day(20))
    monkeypatch.setattr(rows, "MOST_ROWS", 5_000)
    assert_frame_equal(
        whole.drop("weight"),
        warehouse.query("from training_set order by occurred_at, transaction_id"),
    )
    thinned = rows.training_rows(warehouse, everything, whole_from)
    warehouse.close()
    is_kept = pl.col("is_fraud").fill_null(False) | (pl.col("occurred_at") >= whole_from)
    assert_frame_equal(thinned.filter(is_kept), whole.filter(is_kept))
    assert 4_000 < thinned.filter(~is_kept).height < 5_200
    assert thinned["weight"].sum() == pytest.approx(whole.height, rel=0.04)


def test_a_long_history_is_sampled_for_its_page_and_trains_on_all_its_rows(
    trained_once, home, fraud, small_simulation, monkeypatch
):
    monkeypatch.setattr(rows, "MOST_DRAWN_ROWS", 5_000)
    small_simulation.write(home.inbox)
    assert fraud("run", "--home", home.root).code == 0
    with closing(Warehouse.published(home)) as warehouse:
        times = rows.label_times(warehouse)
        drawn = read_data_status(warehouse, Records(home), Settings()).rows
    counts = home.query("from label_counts").row(0, named=True)
    assert times["is_fraud"].sum() == counts["eventual_frauds"]
    assert times["occurred_at"].sort()[[0, -1]].to_list() == [counts["first_at"], counts["now_at"]]
    assert 4_000 < drawn.height < times.height < 6_000
    labels = drawn.select("transaction_id").join(
        home.query("from labels_now"), on="transaction_id", how="left", maintain_order="left"
    )
    assert drawn["is_fraud"].equals(labels["is_fraud"])

    assert f"{drawn.height:,} rows" in (home.pages / "data.html").read_text()
    assert "even sample" not in (trained_once.pages / "data.html").read_text()
    assert_frame_equal(home.query("from profile"), trained_once.query("from profile"))
    ours, whole = (one.query("from evaluation").row(0, named=True) for one in (home, trained_once))
    assert abs(ours["test_from"] - whole["test_from"]) < timedelta(hours=2)
    assert ours["transactions"] == pytest.approx(whole["transactions"], rel=0.02)
    assert ours["average_precision"] == pytest.approx(whole["average_precision"], abs=0.05)
