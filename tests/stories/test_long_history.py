"""With a checkpoint in place of the old rows, the night and the service give what they would."""

import json
import shutil
from datetime import timedelta
from itertools import pairwise

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraud_assets.assets.launch import launch
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.features import checkpoint
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.records import verdicts
from fraud_assets.review.desk import Desk
from fraud_assets.review.verdicts import Verdict, judge
from fraud_assets.simulation.files import START, simulate
from tests.declarations import DECLARED
from tests.support import TestHome, copy_home

pytestmark = pytest.mark.slow
ID, TIME = "transaction_id", pl.col("authorised_at")
LAST_DAY = START + timedelta(days=299)


@pytest.fixture(scope="module", autouse=True)
def small_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint, "LEAST_STEP_ROWS", 10)
        patch.setattr(checkpoint, "MOST_STEP_ROWS", 8_000)
        yield


@pytest.fixture(scope="module")
def log():
    return simulate(cards=80, days=300, seed=3)


@pytest.fixture(scope="module")
def long_once(log, small_steps, tmp_path_factory):
    home = TestHome(tmp_path_factory.mktemp("long") / "home")
    home.configure(f'label_delay = "3d"\n{DECLARED}')
    for start, end in pairwise([START, START + timedelta(days=150), LAST_DAY]):
        for rows, time in ((log.transactions, TIME), (log.reports, pl.col("reported_at"))):
            new = rows.filter(time.is_between(start, end, "left"))
            new.write_csv(home.inbox / f"{rows.columns[0]} {end:%F}.csv")
        assert launch("nightly", home).failure is None
    return home


@pytest.fixture
def home(long_once, tmp_path):
    return copy_home(long_once, tmp_path / "home")


def attempts(log, condition):
    rows = log.transactions.filter(condition, type="authorisation", response="00")
    return json.loads(rows.sort(TIME, "auth_id").write_json())


def horizon(home):
    return home.value("select min(horizon) from feature_checkpoint")


def rebuilt(home, monkeypatch):
    """Returns the features of a build that reads every row."""
    monkeypatch.setattr(checkpoint, "LEAST_STEP_ROWS", 10**9)
    shutil.rmtree(home.generations)
    assert launch("load", home).failure is None
    return home.query("from features")


def test_nights_equal_a_whole_build_also_after_a_report_on_a_row_that_was_summed_up(
    log, home, monkeypatch
):
    before, old = horizon(home), attempts(log, START + timedelta(days=60) > TIME)[-40:]
    assert START + timedelta(days=178) < before < START + timedelta(days=180)
    late = pl.DataFrame({"reported_auth_id": [row["auth_id"] for row in old]})
    late.with_columns(reported_at=LAST_DAY).write_csv(home.inbox / "late.csv")
    noon = LAST_DAY + timedelta(hours=12)
    for name, part in (("am", TIME.is_between(LAST_DAY, noon, "left")), ("pm", noon <= TIME)):
        log.transactions.filter(part).write_csv(home.inbox / f"{name}.csv")
        home.accept()
        assert home.load().rebuild_from > before
    assert horizon(home) > before
    assert_frame_equal(home.query("from features"), rebuilt(home, monkeypatch), check_exact=True)


def test_a_file_from_before_the_horizon_makes_the_checkpoint_anew(log, home, monkeypatch):
    old = attempts(log, START + timedelta(days=60) > TIME)[-40:]
    pl.DataFrame([row | {"auth_id": f"again {row['auth_id']}"} for row in old]).write_csv(
        home.inbox / "found.csv"
    )
    for _ in range(2):
        home.accept()
        home.load()
        log.transactions.filter(TIME >= LAST_DAY).write_csv(home.inbox / "today.csv")
    assert_frame_equal(home.query("from features"), rebuilt(home, monkeypatch), check_exact=True)


def test_the_service_needs_no_old_row_until_one_comes_or_is_judged(log, home, monkeypatch):
    scorer, today = Scorer(home), attempts(log, TIME >= LAST_DAY)
    assert scorer.snapshot.rows["occurred_at"].min() >= horizon(home)
    old = attempts(log, (START + timedelta(days=60) > TIME) & (pl.col("card") == today[-1]["card"]))

    scored = attempts(log, START + timedelta(days=160) > TIME)[-1]
    first_score = home.value(f"select score from scores where {ID} = '{scored['auth_id']}'")
    assert scorer.score([scored]).answers[0]["score"] == first_score > 0

    # One row comes months late, and another over a week. An old row and that one are judged.
    week_ago = str(LAST_DAY - timedelta(days=9))
    scorer.score([old[0] | {"auth_id": "months"}])
    scorer.score([today[-2] | {"auth_id": "week", "authorised_at": week_ago}])
    monkeypatch.setattr(verdicts, "wall_clock", lambda: LAST_DAY)
    judge(Desk(scorer), Verdict([old[1]["auth_id"], "week"], True, "an analyst", ""))
    with pytest.raises(BadMessage, match="another, delivered"):
        scorer.score([old[2] | {"amount": 1}])
    today[0]["auth_id"] = old[3]["auth_id"]
    for row in today:
        scorer.score([row])
    live = pl.concat(one.features for one in scorer.log.batches(after=0))[2:]
    assert (live[ID][0].startswith(f"{old[3]['auth_id']}~"), live["card_known_frauds"][-1] > 0) == (
        True,
        True,
    )

    batch = live.select(ID).join(rebuilt(home, monkeypatch), on=ID, maintain_order="left")
    assert_frame_equal(live, batch.drop("occurred_at"), check_exact=True)


def test_another_process_starts_from_the_checkpoint(home, log, start):
    log.transactions.filter(TIME >= LAST_DAY).write_csv(home.inbox / "today.csv")
    before = horizon(home)
    # That process has the usual step, with which so few rows would get no new checkpoint.
    process = start("fraud", "load", "--home", home.root)
    output = process.communicate()[0]
    assert (process.returncode, horizon(home)) == (0, before), output
