"""A damaged record is named with its remedy, and nothing is built on it."""

import errno
import os
import re
import shutil
import sqlite3
import subprocess

import duckdb
import pytest

from fraud_assets.base.errors import advice_on
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.ingest.live_log import seal
from fraud_assets.records.damage import DamagedRecord
from fraud_assets.records.integrity import verify_records
from fraud_assets.records.records import Records
from fraud_assets.warehouse.generations import last_original
from tests.support import HEADER, MAPPING, payment, purchases


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def follow_the_advice(message):
    subprocess.run(re.search("give it up with `(.*?)`", message)[1], shell=True, check=True)


@pytest.mark.parametrize(
    ("path", "damage"),
    [
        ("deliveries/000001/entry.json", os.remove),
        ("deliveries/000001/entry.json", cut),
        ("deliveries/000001/rows.parquet", cut),
        ("deliveries/000001/rows.parquet", flip),
        ("deliveries/000001/rejected.parquet", os.remove),
        ("deliveries/000001/checksums.json", cut),
        ("deliveries/000001", shutil.rmtree),
        ("deliveries/000002", shutil.rmtree),
        ("deliveries", shutil.rmtree),
        ("verdicts.sqlite", cut),
        ("verdicts.sqlite", os.remove),
    ],
)
def test_a_damaged_record_is_named_and_can_be_given_up(home, path, damage):
    home.configure(MAPPING)
    for first in (0, 10):
        home.deliver(f"{first}.csv", HEADER, *purchases(10, first))
    home.accept()
    Records(home).verdicts.add(["t1"], True, "an analyst", None)
    verify_records(Records(home))
    damage(home.records / path)
    with pytest.raises(DamagedRecord, match="/".join(path.split("/")[:2])) as raised:
        verify_records(Records(home))
    follow_the_advice(str(raised.value))
    assert home.table("cleaned_transactions").height == 20
    verify_records(Records(home))


@pytest.mark.slow
def test_no_command_builds_on_a_cut_model_or_backs_it_up(trained, fraud, tmp_path):
    published = trained.warehouse.resolve()
    cut(trained.records / "models/000002/0.xgboost")
    for command in (["run"], ["backup", tmp_path / "copy"], ["serve"], ["explain", "T1"]):
        result = fraud(*command, "--home", trained.root)
        assert (result.code, "models/000002 is damaged" in result.output) == (1, True), command
    assert (trained.warehouse.resolve(), (tmp_path / "copy").exists()) == (published, False)
    follow_the_advice(result.output)
    assert "Model 3 is the champion" in fraud("run", "--home", trained.root).output


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["records", "records/deliveries", "records/decisions"])
def test_no_run_publishes_over_a_folder_of_records_that_is_gone(trained, fraud, folder):
    published = trained.warehouse.resolve()
    shutil.rmtree(trained.root / folder)
    assert f"{folder} is damaged" in fraud("run", "--home", trained.root).output
    assert trained.warehouse.resolve() == published


@pytest.mark.slow
def test_a_new_log_of_the_service_carries_on_from_the_sealed_rows(trained):
    for number in (1, 2):
        (scorer := Scorer(trained)).score([payment(number)])
        scorer.log.close()
        seal(Records(trained))
        (trained.records / "live.sqlite").unlink()
        with pytest.raises(DamagedRecord) as raised:
            verify_records(Records(trained))
        follow_the_advice(str(raised.value))
    assert trained.table("cleaned_transactions")["transaction_id"][-2:].to_list() == ["L1", "L2"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [cut, flip])
def test_a_damaged_warehouse_is_rebuilt(trained, fraud, damage):
    before = trained.query("from scores")
    damage(last_original(trained))
    assert "Run `fraud run`" in fraud("sql", "from scores", "--home", trained.root).output
    result = fraud("run", "--home", trained.root)
    assert (result.code, "is rebuilt" in result.output, "You wrote" in result.output) == (
        0,
        True,
        False,
    )
    assert trained.query("from scores").equals(before)


@pytest.mark.slow
def test_a_log_that_a_client_left_beside_the_symlink_stays_with_its_warehouse(trained, fraud):
    old = trained.warehouse.resolve()
    with duckdb.connect(old) as connection:
        connection.execute("pragma disable_checkpoint_on_shutdown; create table notes as select 42")
    old.with_name(log := "warehouse.duckdb.wal").rename(trained.root / log)
    assert str(old) in fraud("load", "--home", trained.root).output
    assert not (trained.root / log).exists()
    with duckdb.connect(old) as connection:
        assert connection.sql("from notes").fetchall() == [(42,)]


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (OSError(errno.EROFS, os.strerror(errno.EROFS)), "right to write"),
        (OSError(errno.EACCES, os.strerror(errno.EACCES)), "right to write"),
        (sqlite3.OperationalError("attempt to write a readonly database"), "right to write"),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "disk space"),
    ],
)
def test_only_a_full_disk_is_told_to_free_space(error, advice):
    assert advice in advice_on(error)
