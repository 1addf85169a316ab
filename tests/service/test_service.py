import base64
import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import polars as pl
import pytest
from fastapi.testclient import TestClient

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.ingest.live_log import seal
from fraud_assets.records.records import Records
from fraud_assets.review.desk import Desk
from fraud_assets.service.app import create_app
from tests.support import VISA, WARY, TestHome, copy_home, payment, theft, wait_for

pytestmark = pytest.mark.slow
TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="module")
def scorer(trained_once, tmp_path_factory):
    home = copy_home(trained_once, tmp_path_factory.mktemp("served") / "home")
    home.configure(WARY)
    return Scorer(home)


@pytest.fixture(scope="module")
def client(scorer):
    return TestClient(create_app(scorer, None), "http://127.0.0.1:8000")


def logged(scorer, name):
    """A feature of each transaction in the log."""
    features = pl.concat(one.features for one in scorer.log.batches(after=0))
    return dict(features["transaction_id", name].rows())


def test_a_retry_gets_the_first_answer_and_counts_once(client, scorer, fraud):
    rows = theft("new card", 0, merchant="new shop")
    first = client.post("/score", json=[*rows, rows[0]]).json()
    assert set(first[0]) == {
        *("transaction_id", "score", "is_alert", "reasons", "model_version"),
        *("action", "rules", "policy_version"),
    }
    assert (first[-1], first[5]["is_alert"], len(first[5]["reasons"])) == (first[0], True, 3)
    assert client.post("/score", json=[rows[5] | {"amount": 1}]).json() == [first[5]]
    last = client.post("/score", json=[payment(6, card="new card")]).json()
    assert logged(scorer, "card_count_1h")["L6"] == 7
    assert first[5]["reasons"][0] in fraud("explain", "--home", scorer.home.root, "L5").output
    metrics = client.get("/metrics").text
    assert 'fraud_transactions_total{outcome="retry"} 2.0' in metrics
    assert "fraud_request_seconds_count 3.0" in metrics
    assert f"fraud_alert_rate {sum(one['is_alert'] for one in first[:6] + last) / 7}" in metrics


def test_a_row_that_the_night_scored_gets_the_nights_answer(client, scorer):
    known = scorer.home.query("from scores where is_alert limit 1").row(0, named=True)
    filed = pl.read_csv(scorer.home.inbox / "transactions.csv", infer_schema=False)
    row = filed.filter(auth_id=known["transaction_id"]).to_dicts()
    (answer,) = client.post("/score", json=row).json()
    assert answer == {name: known[name] for name in answer}


def test_a_delivered_row_without_a_score_keeps_its_id(client, scorer):
    filed = pl.read_csv(scorer.home.inbox / "transactions.csv", infer_schema=False)
    response = client.post("/score", json=[filed.row(1, named=True) | {"amount": 1}])
    assert (response.status_code, "another, delivered" in response.text) == (422, True)


def test_an_id_on_another_card_is_another_transaction_live_and_by_night(trained, fraud):
    trained.configure(WARY)
    client = TestClient(create_app(Scorer(trained), None), "http://127.0.0.1:8000")
    nights = trained.value("select transaction_id from scores where is_alert limit 1")
    stolen = theft("stolen", 0)
    rows = [*stolen, payment(5, card="C000003"), payment(6, auth_id=nights, card="C000004")]
    answers = [client.post("/score", json=[row]).json()[0] for row in rows]
    assert [(one["transaction_id"], one["is_alert"]) for one in answers[5:]] == [
        ("L5", True),
        ("L5", False),
        (nights, False),
    ]
    assert client.post("/score", json=rows).json() == answers

    before = trained.value("select count(*) from features")
    pl.DataFrame(rows[::-1]).write_csv(trained.inbox / "the same as a file.csv")
    assert fraud("run", "--home", trained.root).code == 0
    assert trained.value("select count(*) from features") == before + len(rows)
    scores = (
        "from transaction_details where occurred_at >= '2024-03-31' order by card_id, occurred_at"
    )
    assert trained.query(scores)["score"].to_list() == [
        one["score"] for one in (*answers[6:], *answers[:6])
    ]
    assert "Same id L5~" in fraud("explain", "L5", "--home", trained.root).output


def test_a_file_that_took_a_live_rows_id_meanwhile_erases_nothing(trained):
    Scorer(trained).score([payment(1, card="live")])
    pl.DataFrame([payment(1, card="filed")]).write_csv(trained.inbox / "today.csv")
    trained.accept()
    seal(Records(trained))
    ids = dict(trained.table("cleaned_transactions").tail(2)["card_id", "transaction_id"].rows())
    decided = Records(trained).decisions.scores(set())["transaction_id"]
    assert (ids["filed"], "L1" in decided, ids["live"] in decided) == ("L1", False, True)


def test_one_request_with_a_stray_date_does_not_empty_the_queue(trained):
    scorer = Scorer(trained)
    before = Desk(scorer).queue()
    scorer.score([payment(1, authorised_at="2026-01-01 00:00:00")])
    after = Desk(scorer).queue()
    assert (after.now, before.alerts.height > 0) == (before.now, True)
    assert set(after.alerts["transaction_id"]) >= set(before.alerts["transaction_id"])


def test_a_remapped_card_retires_the_model_so_that_the_service_makes_no_tokens(trained):
    trained.configure('[transactions.columns]\ncard_number = "card"')
    with pytest.raises(FraudError, match="has since been redefined"):
        Scorer(trained)


def test_health_fails_while_nothing_can_be_recorded(trained):
    client = TestClient(create_app(scorer := Scorer(trained), None), "http://127.0.0.1:8000")
    batch = [payment(number) for number in range(50)]
    # SQLite treats its own limit on pages as a full disk.
    scorer.log.database.execute("pragma max_page_count = 1")
    response = client.post("/score", json=batch)
    assert (response.status_code, "disk space" in response.text) == (503, True)
    assert client.get("/health").status_code == 503
    scorer.log.database.execute("pragma max_page_count = 100000")
    assert client.get("/health").status_code == 200
    # What was refused counts for no later row.
    assert client.post("/score", json=batch[-1:]).status_code == 200
    assert logged(scorer, "card_count_1h") == {"L49": 1}


def test_a_stalled_client_does_not_keep_the_service_from_stopping(trained, serve):
    client = serve(trained)
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as stalled:
        stalled.sendall(b"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n[")
        assert client.get("/health").is_success
        client.process.terminate()
        client.process.wait(60)
    assert serve(trained).get("/health").is_success


def test_a_late_arrival_sees_only_earlier_rows_and_later_ones_see_it(client, scorer):
    for number in (110, 100, 120):
        client.post("/score", json=[payment(number, card="late")])
    counts, swipes = (logged(scorer, name) for name in ("card_count_1h", "is_multi_swipe"))
    assert [(counts[one], swipes[one]) for one in ("L110", "L100", "L120")] == [
        (1, False),
        (1, False),
        (3, True),
    ]
    assert client.post("/score", json=[payment(125, card=None, merchant="")]).json()[0]["score"] > 0
    assert logged(scorer, "card_count_1h")["L125"] is None
    ancient = payment(130, authorised_at="2024-01-02 00:00:00")
    (answer,) = client.post("/score", json=[ancient]).json()
    assert (answer["score"], answer["is_alert"], answer["model_version"]) == (None, False, None)


def test_concurrent_requests_for_one_card_each_see_those_before(client, scorer):
    rows = [payment(200, auth_id=f"same second {n}", card="busy") for n in range(12)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda row: client.post("/score", json=[row]).json(), rows * 2))
    assert answers[:12] == answers[12:]
    client.post("/score", json=[payment(201, card="busy")])
    assert logged(scorer, "card_count_1h")["L201"] == 13


@pytest.mark.parametrize(
    ("changes", "field", "cause"),
    [
        ({"amount": "twelve"}, "amount", "is not an amount"),
        ({"amount": None}, "amount", "is empty"),
        ({"amount": float("inf")}, "amount", "is not an amount"),
        ({"amount": VISA}, "amount", "is not an amount"),
        ({"amount": [VISA]}, "amount", "must be text"),
        ({"authorised_at": VISA}, "authorised_at", "is not a time"),
        ({"authorised_at": "2999-01-01 00:00:00"}, "authorised_at", "in the future"),
        ({"merchant": VISA * 100}, "merchant", "longer than"),
        ({"cvv_ok": VISA}, "cvv_ok", "yes or no"),
        ({"auth_id": "a\0"}, "auth_id", "NUL"),
        ({"card": f"{VISA}/1229"}, "card", "looks like card numbers"),
        ({"amount": 1e11}, "amount", "is not between"),
        ({"merchant": ...}, "merchant", "is missing"),
    ],
)
def test_a_bad_request_names_its_field_and_records_nothing(client, scorer, changes, field, cause):
    bad = {name: value for name, value in payment(301, **changes).items() if value is not ...}
    body = json.dumps([payment(300), bad | {VISA: VISA}])
    response = client.post("/score", content=body)
    assert (response.status_code, response.json()["field"], response.json()["index"]) == (
        422,
        field,
        1,
    )
    assert cause in response.text
    assert VISA not in response.text
    assert scorer.log.answers(["L300"]) == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"[]", 200),
        (VISA.encode(), 422),
        (f'[{{"a": {VISA}'.encode(), 400),
        (b"[" * 100_000, 400),
        (b'["\\ud800"]', 400),
        (b"[{}" + b",{}" * 5_000 + b"]", 413),
        (b" " * 5_000_001, 413),
        ([b" " * 1_000_000] * 6, 413),
    ],
    ids=range(8),
)
def test_odd_bodies_and_limits(client, body, status):
    response = client.post("/score", content=body)
    assert (response.status_code, VISA in response.text) == (status, False)


def test_a_card_number_is_refused_as_an_id_and_masked_in_a_name(client, scorer):
    for field in ("auth_id", "card", "merchant"):
        response = client.post("/score", json=[payment(400, **{field: VISA})])
        assert (response.status_code, f'"{field}"' in response.json()["detail"]) == (422, True)
    assert client.post("/score", json=[payment(400, merchant=f"shop {VISA}")]).is_success
    assert scorer.home.holds(VISA) == []


def test_a_drill_and_a_simulated_stream_leave_a_real_home_alone(client, scorer):
    row = {
        "transaction_id": "d",
        "occurred_at": "2024-03-31 00:08:00",
        "card_id": "x",
        "amount": "5",
    }
    assert client.post("/drill", json=[row]).json()[0]["score"] > 0
    assert client.post("/score?simulated", json=[payment(500, card="x")]).status_code == 409
    client.post("/score", json=[payment(501, card="x")])
    counts = logged(scorer, "card_count_1h")
    assert (counts["L501"], {"L500", "d", "drill-d"} & counts.keys()) == (1, set())


def test_other_websites_can_neither_read_nor_post(client):
    assert client.get("/", headers={"Host": "elsewhere.example:8000"}).status_code == 403
    page = client.get("/", headers={"Origin": "https://elsewhere.example"})
    assert "access-control-allow-origin" not in page.headers
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    for headers in (
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        for path in ("/verdicts", "/score"):
            assert client.post(path, content="[]", headers=headers).status_code == 403


def test_a_token_guards_all_but_health_and_is_needed_off_loopback(scorer, fraud):
    guarded = TestClient(create_app(scorer, TOKEN), "http://fraud.example")
    basic = base64.b64encode(f"Reviewer 7:{TOKEN}".encode()).decode()
    for path in ("/", "/metrics", "/docs", "/openapi.json"):
        assert guarded.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert guarded.get(path, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert "Reviewer 7" in guarded.get("/", headers={"Authorization": f"Basic {basic}"}).text
    assert guarded.post("/score", json=[]).status_code == 401
    assert guarded.get("/health").status_code == 200
    result = fraud("serve", "--home", scorer.home.root, "--host", "0.0.0.0")
    assert (result.code, "needs a token" in result.output) == (1, True)


def test_the_api_is_described_in_the_homes_own_columns(client):
    body = client.get("/openapi.json").json()["paths"]["/score"]["post"]["requestBody"]
    assert set(body["content"]["application/json"]["schema"]["items"]["required"]) == set(
        payment(0)
    )


def test_sealing_twice_or_after_a_crash_adds_nothing(client, scorer, tmp_path):
    client.post("/score", json=[payment(600)])
    home = copy_home(scorer.home, tmp_path / "home")
    before = Records(home).decisions.scores(set()).height

    def crash(*_):
        raise KeyboardInterrupt

    records = Records(home)
    records.deliveries.accepted.append = crash
    with pytest.raises(KeyboardInterrupt):
        seal(records)
    for _ in range(2):
        seal(Records(home))
    (delivery,) = (one for one in Records(home).deliveries.in_force() if one.live)
    decisions = pl.concat(one.decisions for one in scorer.log.batches(after=0))
    assert delivery.rows_accepted == decisions.height
    assert Records(home).decisions.scores(set()).height == before + decisions["action"].count()


def test_every_answered_transaction_outlives_a_kill_under_load(trained, serve, fraud):
    client, answered, numbers = serve(trained), {}, count()
    assert "already being served" in fraud("serve", "--home", trained.root).output

    def load():
        with suppress(httpx.TransportError):
            while True:
                rows = [payment(n := next(numbers), card=f"C{n % 9:06}")]
                answered[f"L{n}"] = (rows, client.post("/score", json=rows).json())

    threads = [threading.Thread(target=load) for _ in range(6)]
    for thread in threads:
        thread.start()
    wait_for(lambda: len(answered) > 100)
    os.kill(client.process.pid, signal.SIGKILL)
    for thread in threads:
        thread.join()

    again = serve(trained)
    rows, answers = ([one[0] for one in part] for part in zip(*answered.values(), strict=True))
    assert again.post("/score", json=rows).json() == answers
    assert 'outcome="scored"} 0.0' in again.get("/metrics").text
    assert (
        fraud("backup", "--home", trained.root, backup := trained.root.with_name("copy")).code == 0
    )
    assert {one.name for one in backup.iterdir()} == {"format-version", "records"}
    assert fraud("load", "--home", backup).code == 0
    assert set(TestHome(backup).query("from features")["transaction_id"]) >= answered.keys()
    generation = again.get("/health").json()["warehouse"]
    assert fraud("run", "--home", trained.root).code == 0
    scores = dict(trained.query("select transaction_id, score from scores").rows())
    assert all(scores[one["transaction_id"]] == one["score"] for one in answers)
    wait_for(lambda: again.get("/health").json()["warehouse"] != generation)
    assert again.post("/score", json=rows).json() == answers
    assert "by model version 2" in fraud("explain", "--home", trained.root, "L5").output

    # Drills, from the simulator and from a GAN.
    for options in ((), ("--gan",)):
        url = ("--url", again.base_url, "--home", trained.root)
        result = fraud("replay", *url, "--limit", 300, "--speed", 0, *options)
        assert (result.code, "300 of 300" in result.output) == (0, True), result.output
    assert 'outcome="drill"} 600.0' in again.get("/metrics").text
    seal(records := Records(trained))
    assert sum(one.live is not None for one in records.deliveries.in_force()) == 1
