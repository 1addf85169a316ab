"""What a run makes of the inbox: files that are still growing, and files that stay refused."""

import os
import threading
import time

import pytest

from fraud_assets.assets import file_checks
from fraud_assets.base.errors import FraudError
from fraud_assets.ingest import arrivals, growing
from fraud_assets.ingest.intake import Receipt
from fraud_assets.records.records import Records
from fraud_assets.simulation.built_in import own_or_built_in
from tests.support import HEADER, MAPPING, purchases


@pytest.fixture
def loaded(home):
    home.configure(MAPPING)
    home.deliver("first.csv", HEADER, *purchases(20))
    assert len(receive(home).accepted) == 1
    return home


def receive(home, *named):
    return own_or_built_in(home, arrivals.receive(home, named, 0, print), print)


def failed_checks(home, receipt):
    results = file_checks.results(receipt, Records(home))
    return {one.check_name: one.description for one in results if not one.passed}


@pytest.mark.parametrize("named", [[], ["inbox"], ["inbox/second.csv"]])
def test_a_file_waits_while_its_writer_pauses_and_others_load(loaded, named):
    lines = [f"{line}\n" for line in [HEADER, *purchases(20, first=20)]]
    loaded.deliver("third.csv", HEADER, *purchases(20, first=40))
    with (loaded.inbox / "second.csv").open("w") as writer:
        writer.writelines(lines[:10])
        writer.flush()
        os.utime(writer.name, (0, 0))
        receipt = receive(loaded, *(loaded.root / name for name in named))
        assert [delivery.file for delivery in receipt.accepted] == ["third.csv"]
        assert "left alone: second.csv." in failed_checks(loaded, receipt)["files_whole"]
        writer.writelines(lines[10:])
    receipt = receive(loaded)
    assert [delivery.rows_accepted for delivery in receipt.accepted] == [20]
    assert failed_checks(loaded, receipt) == {}


@pytest.mark.skipif(not hasattr(growing.fcntl, "F_SETLEASE"), reason="needs Linux")
def test_a_writer_that_no_process_list_shows_is_noticed_and_a_reader_is_none(loaded, monkeypatch):
    path = loaded.inbox / "first.csv"
    with path.open():
        assert path in growing.whole_files([path])
    monkeypatch.setattr(growing.psutil, "process_iter", lambda _: [])
    with path.open("a"):
        assert growing.whole_files([path]) == {}


def test_a_file_that_is_opened_anew_for_each_line_is_seen_to_grow(home, monkeypatch):
    def append():
        with path.open("a") as file:
            file.write("one more line\n")

    monkeypatch.setattr(growing, "QUIET_SECONDS", 1)
    path = home.deliver("today.csv", HEADER)
    (writer := threading.Timer(0.2, append)).start()
    assert growing.whole_files([path]) == {}
    writer.join()


@pytest.mark.parametrize("offset", [0, -86_400, 86_400])
def test_a_whole_file_is_taken_within_two_seconds_whatever_its_date(home, monkeypatch, offset):
    monkeypatch.setattr(growing, "QUIET_SECONDS", 2)
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    path = home.deliver("today.csv", HEADER)
    os.utime(path, (time.time() + offset,) * 2)
    assert path in growing.whole_files([path])
    assert sum(pauses) <= 2


def test_a_growing_file_outside_the_inbox_fails_the_run(loaded, tmp_path):
    with (path := tmp_path / "export.csv").open("w"), pytest.raises(FraudError, match="left alone"):
        receive(loaded, path)


def test_a_first_file_that_is_growing_does_not_bring_the_built_in_data(home):
    with (home.inbox / "a.csv").open("w"), pytest.raises(FraudError, match=r"left alone: a\.csv"):
        receive(home)


@pytest.mark.parametrize("remedy", ["mend", "remove"])
def test_a_refused_file_keeps_its_checks_red_and_is_new_only_once(loaded, remedy):
    suite = loaded.root / "expectations" / "ranges.json"
    suite.parent.mkdir()
    suite.write_text(
        '{"name": "ranges", "expectations": [{"type": "expect_column_values_to_be_between",'
        ' "kwargs": {"column": "amount", "max_value": 500}}]}'
    )
    rows = purchases(20, first=20)
    path = loaded.deliver("large.csv", HEADER, *(row.replace(".50,", "00.50,") for row in rows))
    first = receive(loaded)
    assert len(first.refused) == 1
    loaded.deliver("good.csv", HEADER, *purchases(20, first=40))
    later = [receive(loaded), receive(loaded, loaded.inbox)]
    with path.open("a"):
        later.append(receive(loaded))
    assert [receipt.refused for receipt in later] == [[], [], []]
    for receipt in [first, *later]:
        failed = failed_checks(loaded, receipt)
        assert failed.keys() - {"files_whole"} == {"files_accepted", "ranges"}
        assert failed["files_accepted"].count("large.csv was refused") == 1
    if remedy == "mend":
        loaded.deliver("large.csv", HEADER, *rows)
    else:
        path.unlink()
    assert failed_checks(loaded, receive(loaded)) == {}


def test_a_refused_file_stays_red_beside_the_built_in_data(home, monkeypatch):
    monkeypatch.setattr("fraud_assets.simulation.built_in._receive_built_in", lambda _: Receipt())
    home.built_in.mkdir()
    home.deliver("notes.csv", "a,b", "1,2")
    with pytest.raises(FraudError, match="was refused"):
        receive(home)
    assert "notes.csv" in failed_checks(home, receive(home))["files_accepted"]
