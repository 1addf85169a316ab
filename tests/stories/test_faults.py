"""After any fault, what was published is whole, no record is lost, and the next run recovers."""

import shutil
import signal
from functools import partial
from glob import glob

import polars as pl
import pytest

from tests.support import QUICK_MODEL, TestHome, wait_for

pytestmark = pytest.mark.slow
NEW_ROWS = 30


@pytest.fixture
def home(trained, small_simulation):
    """A trained home with a new file in its inbox."""
    rows = small_simulation.transactions.tail(NEW_ROWS).with_columns(
        auth_id="new" + pl.col("auth_id")
    )
    rows.write_csv(trained.inbox / "today.csv")
    return trained


def new_scores(home):
    """Also that the warehouse is of one piece: all of the new file, or none of it."""
    counts = {
        home.value(f"select count(*) from {table} where transaction_id like 'new%'")
        for table in ("raw_transactions", "cleaned_transactions", "features", "scores")
    }
    (count,) = counts
    return count


def assert_recovers(home, fraud, before):
    result = fraud("run", "--home", home.root)
    assert result.code == 0, result.output
    assert new_scores(home) == NEW_ROWS
    assert home.query("from scores").head(before.height).equals(before)
    assert home.value("select count(*) from deliveries") == 3
    assert len(list(home.generations.iterdir())) == 1


def test_kill_minus_nine_at_one_point_after_another(home, fraud, start):
    before = home.query("from scores")
    home.configure("train_days = 50" + QUICK_MODEL)
    moments = [
        "records/deliveries/000003",
        "generations/.draft/original/*.wal",
        "records/models/000003",
        "records/decisions/000002",
        "generations/.draft/warehouse.duckdb",
    ]
    for moment in moments:
        run = start("fraud", "run", "--home", home.root)
        # Path.glob would fail when the run removes a folder that it is about to list.
        is_there = partial(glob, moment, root_dir=home.root)
        wait_for(
            lambda run=run, is_there=is_there: is_there() or run.poll() is not None,
            pause=0.001,
        )
        run.kill()
        assert run.wait() == -signal.SIGKILL, moment
        assert new_scores(home) in (0, NEW_ROWS)
    assert_recovers(home, fraud, before)


def test_a_disk_that_takes_no_more(home, fraud, start):
    before, published = home.query("from scores"), home.warehouse.resolve()
    # A limit on file size fails a write just as a full disk does, and needs no privileges.
    for limit in (2_000, published.stat().st_size // 2, published.stat().st_size):
        limited = (
            f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); "
            "from fraud_assets.cli.main import main; main()"
        )
        run = start("python", "-c", limited, "run", "--home", home.root)
        output = run.communicate()[0]
        assert run.returncode == 1, output
        assert "disk space" in output
        assert "Traceback" not in output
        assert home.warehouse.resolve() == published
        assert new_scores(home) == 0
    assert_recovers(home, fraud, before)


def test_two_runs_at_once(home, start):
    home.configure(QUICK_MODEL)
    runs = [start("fraud", "run", "--home", home.root) for _ in range(2)]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert "Waiting" in "".join(outputs)
    assert new_scores(home) == NEW_ROWS
    assert home.value("select count(*) from deliveries") == 3


def test_a_moved_home(home, fraud, tmp_path):
    before = home.query("from scores")
    moved = TestHome(home.root.rename(tmp_path / "a [new] place=1's"))
    assert moved.query("from scores").equals(before)
    assert_recovers(moved, fraud, before)


def test_a_copy_that_followed_the_symlink(home, fraud, tmp_path):
    copy = TestHome(shutil.copytree(home.root, tmp_path / "copy"))
    assert_recovers(copy, fraud, home.query("from scores"))


def test_a_deleted_warehouse_is_rebuilt_from_the_records_alone(home, fraud):
    before = home.query("from scores")
    home.warehouse.unlink()
    shutil.rmtree(home.generations)
    (home.inbox / "transactions.csv").unlink()
    (home.inbox / "fraud_reports.csv").unlink()
    assert_recovers(home, fraud, before)
