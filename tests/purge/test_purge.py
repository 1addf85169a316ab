"""A released home with card data is told so, and purged. See tests/released/write_card_data.py."""

import hmac
import itertools
import signal
import tarfile

import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.ingest.live_log import seal
from fraud_assets.purge.search import find_card_data
from fraud_assets.purge.steps import purge
from fraud_assets.records.records import Records
from fraud_assets.upgrades import upgraded
from tests.support import MASTERCARD, ROOT, TestHome, copy_home

KEY = "a key that only these tests use"
SECRETS = ("400000777", "SWIPED/", "NOTED/", "2712101987654", "5555_5555", MASTERCARD)
UNSEEN = pl.col("account").str.contains("999999")
# Each rename puts one file in place, so dying before the nth visits every state of a purge.
KILLED_PURGE = """
import itertools, os, pathlib, signal, sys
from fraud_assets.purge.steps import purge
from fraud_assets.records.home import Home

renames, replace = itertools.count(1), pathlib.Path.replace
def replace_or_die(path, target):
    if next(renames) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(path, target)
pathlib.Path.replace = replace_or_die
purge(Home.at(sys.argv[1]), print)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FRAUD_TOKEN_KEY", KEY)
    with tarfile.open(ROOT / "tests/released/card-data.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return TestHome(tmp_path / "home")


@pytest.fixture
def served(home, tmp_path):
    return pl.read_csv(tmp_path / "served.csv", infer_schema=False)


def token(number, key=KEY):
    return "card_" + hmac.digest(key.encode(), number.encode(), "sha256").hex()[:20]


def right_cards(rows):
    return {one: token(padded[:16]) for one, padded in rows["auth_id", "account"].rows()}


def cards_in(rows):
    return dict(rows["transaction_id", "card_id"].rows())


@pytest.mark.slow
@pytest.mark.whole_runs
def test_every_run_says_so_until_a_purge_leaves_no_byte_of_it(home, served, fraud, tmp_path):
    secrets = [*SECRETS, *(token(padded, key="") for padded in served["account"])]
    for command in ("load", "run"):
        told = fraud(command, "--home", home.root)
        assert told.code == 0, told.output
        assert "run `fraud purge`" in told.output
        assert "export.csv holds card numbers in `card_id`" in told.output
        assert not [one for one in secrets if one in told.output]
    spoilt = {path.relative_to(home.root).parts[0] for path, _ in home.holds(*secrets)}
    assert spoilt >= {"records", "generations", "reports", "mlflow"}
    decided = "select transaction_id, score, is_alert, model_version from scores order by 1"
    scores = home.query(decided)

    purged = fraud("purge", "--home", home.root)
    assert purged.code == 0, purged.output
    assert home.holds(*secrets) == []
    assert "`fraud purge`" not in purged.output
    assert "mapping has changed" not in purged.output

    filed = pl.read_csv(tmp_path / "filed.csv", infer_schema=False)
    cards = cards_in(home.query("from cleaned_transactions"))
    (unseen,) = {cards.pop(one) for one in served.filter(UNSEEN)["auth_id"]}
    assert cards == right_cards(filed) | right_cards(served.filter(~UNSEEN))
    assert unseen not in cards.values()
    assert_frame_equal(home.query(decided), scores)
    assert home.value("select note from verdicts") == "read ****1881 and ****4444 twice"
    assert fraud("explain", served["auth_id"][0], "--home", home.root).code == 0
    request = served.row(-1, named=True) | {"auth_id": "new", "authorised_at": "2024-04-01 12:00"}
    assert Scorer(home).score([request]).answers[0]["model_version"] == 3
    assert fraud("purge", "--home", home.root).output == "The records hold no card data.\n"


@pytest.mark.parametrize("is_purged_first", [True, False])
def test_an_export_of_what_was_served_without_the_key_doubles_nothing(
    home, served, is_purged_first
):
    upgraded(home, print)
    if is_purged_first:
        purge(home, print)
    else:
        seal(Records(home))
    # It lacks the second payment of the card whose number no record has.
    served[:50].write_csv(home.inbox / "served.csv")
    home.accept()
    purge(home, print)
    cards = cards_in(home.table("cleaned_transactions").tail(60))
    expected = right_cards(served)
    if is_purged_first:
        assert cards.pop(last := served["auth_id"][50]) != expected.pop(last)
    assert cards == expected


def test_every_kind_of_record_is_searched_once_and_again_when_it_changes(home, monkeypatch):
    places = find_card_data(records := Records(upgraded(home, print)))
    for place in ("export.csv", "live-21-40", "live.sqlite", "verdicts.sqlite", "Model 1 ", "1's"):
        assert any(place in one for one in places)
    read, scan = set(), pl.scan_parquet
    monkeypatch.setattr(pl, "scan_parquet", lambda path, **how: read.add(path) or scan(path, **how))
    assert find_card_data(Records(home)) == places
    # The few rows in the service's log are judged beside those of their mapping.
    assert {path.parent.name for path in read} == {"000004"}
    records.deliveries.accepted.rewrite(records.deliveries.accepted.entries[0])
    assert find_card_data(Records(home)) == places
    assert {path.parent.name for path in read} == {"000001", "000004"}


@pytest.mark.slow
def test_a_purge_that_is_killed_again_and_again_ends_as_an_undisturbed_one(
    home, fraud, start, tmp_path
):
    undisturbed = copy_home(upgraded(home, print), tmp_path / "copy")
    purge(undisturbed, print)
    for kills, moment in enumerate(itertools.cycle((7, 8, 9))):
        process = start("python", "-c", KILLED_PURGE, home.root, moment)
        if not process.wait():
            break
        assert process.returncode == -signal.SIGKILL, process.stdout.read()
        if kills == 2:
            assert "Run `fraud purge` to finish it" in fraud("run", "--home", home.root).output
    assert kills > 3
    assert home.holds(*SECRETS) == []
    assert_frame_equal(*(one.table("raw_transactions") for one in (home, undisturbed)))
    entries = [
        [(one.mapping_digest, one.key_digest) for one in Records(place).deliveries.in_force()]
        for place in (home, undisturbed)
    ]
    assert entries[0] == entries[1]
    for journal in Records(home).journals():
        assert all(map(journal.has_checksums, journal.entries))


def test_it_waits_for_the_service_to_stop_and_for_the_card_to_be_mapped_as_a_number(home):
    with FileLock(home.root / ".serve.lock"), pytest.raises(FraudError, match="Stop `fraud serve`"):
        purge(home, print)
    home.configure(home.settings_file.read_text().replace("card_number", "card_id"))
    with pytest.raises(FraudError, match="write `card_number` in place of `card_id`"):
        purge(home, print)
    assert Records(home).models.champions()
