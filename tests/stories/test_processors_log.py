"""A processor's log from the first run to the head of risk's page, and live."""

import json
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

from fraud_assets.assets.launch import launch
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.service.app import create_app
from fraud_assets.simulation.files import simulate
from tests.declarations import DECLARED
from tests.support import TestHome, copy_home

pytestmark = pytest.mark.slow
LAST_DAY, TIME = datetime(2024, 3, 10), pl.col("authorised_at")


@pytest.fixture(scope="module")
def log():
    simulation = simulate(cards=250, days=70, seed=3)
    named = pl.concat_str(pl.lit("<b>"), "merchant_name")
    return simulation.transactions.with_columns(merchant_name=named), simulation.reports


@pytest.fixture(scope="module")
def loaded_once(log, tmp_path_factory):
    (rows, reports), home = log, TestHome(tmp_path_factory.mktemp("log") / "home")
    home.configure(
        'label_delay = "3d"\n[labels]\nreports_from = 2024-01-05\n[threshold]\nscore = 0.05'
        + DECLARED
    )
    rows.filter(TIME < LAST_DAY).write_csv(home.inbox / "log.csv")
    reports.filter(pl.col("reported_at") < LAST_DAY).write_csv(home.inbox / "reports.csv")
    assert launch("nightly", home).failure is None
    return home


@pytest.fixture
def loaded(loaded_once, tmp_path):
    return copy_home(loaded_once, tmp_path / "home")


def served(home):
    scorer = Scorer(home)
    return scorer, TestClient(create_app(scorer, None), "http://127.0.0.1:8000")


def last_day(log):
    return json.loads(log[0].filter(TIME >= LAST_DAY).write_json())


def test_a_months_losses_equal_a_sum_over_the_files(log, loaded_once, page):
    rows, reports = log[0].filter(TIME < LAST_DAY), log[1].filter(pl.col("reported_at") < LAST_DAY)
    payments = defaultdict(list)
    for row in rows.rows(named=True):
        payments[row["original_id"] or row["auth_id"]].append(row)
    reported, spend, lost = set(reports["reported_auth_id"]), Decimal(), Decimal()
    for steps in payments.values():
        total = defaultdict(Decimal)
        for step in steps:
            total[step["type"]] += step["amount"] * (step["response"] == "00")
        cost = (total["clearing"] or total["authorisation"] - total["reversal"]) - total["refund"]
        if steps[0]["authorised_at"].month == 2:
            spend += cost
            lost += cost * any(step["auth_id"] in reported for step in steps)

    months = loaded_once.query("from losses")
    assert months["is_complete"].to_list() == [False, True, False]
    february = months.row(1, named=True)
    assert (february["spend"], february["fraud_amount"]) == (spend, lost)
    assert february["basis_points"] == pytest.approx(float(10_000 * lost / spend))
    assert 0.85 < february["approval_rate"] < 0.99
    for total in ("sum(total_amount) from monitoring", "sum(spend) from payments"):
        assert loaded_once.value(f"select {total}") == months["spend"].sum()
    assert months["flagged_loss"].sum() > 0 == months["flagged_in_time_loss"].sum()

    page.goto((loaded_once.pages / "losses.html").as_uri())
    march, complete, _ = page.locator("#months tr").all_inner_texts()[1:]
    assert ("incomplete" in march, "incomplete" in complete) == (True, False)
    assert f"{february['basis_points']:,.1f}" in complete
    page.click("text=Overview")
    assert "<b>" in page.inner_text("#alerts")


def test_declines_are_scored_but_neither_learnt_from_nor_counted_without_a_label(loaded_once):
    counted = (
        "select count(*) from {} semi join (from payments where is_declined) using (transaction_id)"
    )
    tables = ("scores", "labels", "evaluation_scores", "(from training_set where awaits_reports)")
    scored, *others = (loaded_once.value(counted.format(table)) for table in tables)
    assert (scored > 100, others) == (True, [0, 0, 0])
    judged = loaded_once.query("from monitoring where caught is not null and scored > 0")
    assert judged.height > 3
    assert (
        judged["scored"].tail(1).item()
        == (judged["transactions"] - judged["declines"]).tail(1).item()
    )


def test_with_outcomes_reported_live_features_equal_the_nights(log, loaded):
    (scorer, client), day = served(loaded), last_day(log)
    early = next(at for at, row in enumerate(day) if at > 20 and row["type"] == "authorisation")
    # This clearing overtakes its authorisation, and that one has none.
    overtaking = day[early] | {
        "auth_id": "early",
        "type": "clearing",
        "original_id": day[early]["auth_id"],
    }
    day[early:early] = [overtaking]
    day[30:30] = [
        day[30] | {"auth_id": "A", "type": "clearing", "original_id": None, "amount": 1.23}
    ]
    for row in day[:70]:
        (answer,) = client.post(
            "/score", json=[{k: v for k, v in row.items() if k != "response"}]
        ).json()
        assert answer["transaction_id"] == row["auth_id"]
        assert (answer["score"] is None) == (row["type"] == "clearing")
        if row["type"] != "clearing":
            told = [{"transaction_id": row["auth_id"], "response": row["response"]}]
            assert client.post("/outcomes", json=told).json() == {"recorded": 1, "unchanged": 0}
    assert client.post("/score", json=day[70:]).status_code == 200
    (live,) = scorer.log.batches(after=0)
    live = live.features.filter(live.rows["type"] != "clearing")
    assert live["merchant_declines_1d"].sum() > 0

    assert launch("nightly", loaded, retrain=False).failure is None
    batch = live.select("transaction_id").join(
        loaded.query("from features"), on="transaction_id", maintain_order="left"
    )
    assert_frame_equal(live, batch.drop("occurred_at"), check_exact=True)
    assert loaded.value("select count(*) from scores where transaction_id = 'A'") == 1
    before = loaded.query("from payments order by all")
    declined = before.filter("is_declined", pl.col("occurred_at") >= LAST_DAY)
    assert declined.height == sum(row["response"] != "00" for row in day) > 0

    # The service lets go of what the warehouse has, and the day's export then doubles nothing.
    scorer.reload()
    assert (list(scorer.log.batches(after=0)), scorer.log.responses(after=0).height) == ([], 0)
    assert client.post("/score", json=day).status_code == 200
    pl.DataFrame(day, infer_schema_length=None).write_csv(loaded.inbox / "day.csv")
    assert launch("load", loaded).failure is None
    assert_frame_equal(loaded.query("from payments order by all"), before)


def test_outcomes_are_durable_idempotent_and_whole(log, loaded):
    scorer, client = served(loaded)
    rows = [row | {"response": None} for row in last_day(log) if row["type"] == "authorisation"][:3]
    client.post("/score", json=rows)
    first, second, unanswered = (row["auth_id"] for row in rows)

    def tell(*pairs):
        return client.post("/outcomes", json=[{"auth_id": a, "response": r} for a, r in pairs])

    for bad, field in (
        (("nobody", "00"), "transaction_id"),
        ((second, "hmm"), "response"),
        ((second, None), "response"),
    ):
        refusal = tell((first, "05"), bad)
        assert (refusal.status_code, refusal.json()["index"], refusal.json()["field"]) == (
            422,
            1,
            field,
        )
    assert tell((first, "05"), (second, "51")).json() == {"recorded": 2, "unchanged": 0}
    scorer, client = served(loaded)
    assert tell((first, 5)).json() == {"recorded": 0, "unchanged": 1}

    def stored():
        assert launch("load", loaded).failure is None
        scorer.reload()
        return loaded.query(f"from cleaned_transactions where occurred_at >= '{LAST_DAY}'")[
            "is_declined"
        ].to_list()

    assert stored() == [True, True, None]
    assert tell((first, "05"), (second, "00"), (unanswered, "00")).json()["recorded"] == 2
    assert stored() == [True, False, False]

    # A clearing is not taken for that of a declined attempt, and its own outcome can be told.
    later = {"authorised_at": "2024-03-10 23:00:00", "type": "clearing"}
    client.post("/score", json=[rows[0] | later | {"auth_id": own} for own in ("alone", "failed")])
    assert tell(("alone", "00"), ("failed", "05")).status_code == 200
    assert stored() == [True, False, False, False]


def test_a_feature_declared_while_rows_are_in_the_live_log_counts_them(log, loaded):
    scorer, client = served(loaded)
    first, second = [row for row in last_day(log) if row["type"] == "authorisation"][:2]
    client.post("/score", json=[first | {"merchant_country": "NZ"}])
    mine = '[features.in_country]\nper = "merchant_country"\naggregate = "count"'
    loaded.configure(f"{loaded.settings_file.read_text()}\n{mine}")
    scorer.reload()
    client.post("/score", json=[second | {"merchant_country": "NZ"}])
    assert list(scorer.log.batches(after=0))[-1].features["in_country"].to_list() == [2]


LOAD, CLEARING, WEEKS_AGO = None, {"type": "clearing", "response": "00"}, -20 * 86_400
SEQUENCES = {
    "late authorisation": [("c", 900, CLEARING), ("a", 0, {})],
    "through an advice": [
        ("a", 0, {}),
        ("b", 9, {"type": "authorization.advice", "original_id": "a"}),
        LOAD,
        ("c", 900, CLEARING | {"original_id": "b"}),
    ],
    "sent again": [("a", 0, {}), ("c", 900, CLEARING), LOAD, ("c", 900, CLEARING), ("c", "00")],
    "declined after all": [("a", 0, {}), ("c", 900, CLEARING), LOAD, ("a", "51")],
    "approved after all": [("a", 0, {"response": "51"}), ("c", 900, CLEARING), ("a", "00")],
    "outbid": [("a", 0, {}), ("b", 900, CLEARING), ("c", 999, CLEARING | {"original_id": "a"})],
    "alone and failed": [("c", 900, {"type": "clearing"}), LOAD, ("c", "51")],
    "failed and mended": [("c", 900, CLEARING | {"response": "51"}), ("c", "00")],
    "shared id": [("a", 900, CLEARING), LOAD, ("a", 0, {})],
    "increment": [("a", 0, {}), ("a", 9, {"type": "authorization.incremental"}), ("a", "51")],
    "silence": [("a", WEEKS_AGO, {}), ("a", "00")],
    "cleared in silence": [("a", WEEKS_AGO, {}), ("c", 0, CLEARING | {"original_id": "a"})],
    "no repeat": [("a", 0, {}), ("b", 9, {}), ("a", "51")],
    "late repeat": [("b", 9, {}), ("a", 0, {})],
    "filed first": [LOAD, ("filed", 0, {})],
}
"""Each step is a row, as its id, second and changes, or an outcome, or the night's load."""


def test_in_whatever_order_a_payments_steps_come_the_next_row_gets_the_nights_features(log, loaded):
    scorer, usual = Scorer(loaded), last_day(log)[0]

    def row(case, own, second, changes):
        named = (
            {"original_id": f"{case} {changes['original_id']}"} if "original_id" in changes else {}
        )
        return (
            usual
            | dict.fromkeys(("card", "merchant", "customer", "device"), case)
            | {
                "auth_id": f"{case} {own}",
                "authorised_at": str(LAST_DAY + timedelta(hours=12, seconds=second)),
            }
            | {"type": "authorisation", "amount": 50, "original_id": None, "response": None}
            | changes
            | named
        )

    filed = row("filed first", "filed", 0, {"response": "51"})
    pl.DataFrame([filed]).write_csv(loaded.inbox / "filed.csv")
    for is_after in (False, True):
        for case, steps in SEQUENCES.items():
            load = steps.index(LOAD) if LOAD in steps else -1
            for own, *step in steps[load + 1 :] if is_after else steps[: max(load, 0)]:
                if len(step) == 1:
                    scorer.record_outcomes([{"auth_id": f"{case} {own}", "response": step[0]}])
                else:
                    scorer.score([row(case, own, *step)])
        if not is_after:
            assert launch("load", loaded).failure is None
            scorer.reload()
    for second, name in ((5_000, "next"), (6_000, "restarted")):
        scorer.score([row(case, name, second, {"amount": 3}) for case in SEQUENCES])
        scorer.reload()

    live = pl.concat(one.features for one in scorer.log.batches(after=0)).tail(2 * len(SEQUENCES))
    assert launch("load", loaded).failure is None
    batch = live.select("transaction_id").join(
        loaded.query("from features"), on="transaction_id", maintain_order="left"
    )
    assert_frame_equal(live, batch.drop("occurred_at"), check_exact=True)
    declined = loaded.query("from cleaned_transactions where is_declined and card_id = 'increment'")
    assert declined["type"].to_list() == ["increment"]
