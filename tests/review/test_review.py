import re
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest
from playwright.sync_api import expect

from fraud_assets.ingest.cards import masked_note
from fraud_assets.records import verdicts
from fraud_assets.records.records import Records
from fraud_assets.simulation.generated import generate
from tests.review.browsing import press, sign_in
from tests.support import HEADER, MAPPING, VISA, WARY, day, payment, theft, wait_for

SHOP = "<img src=x onerror=\"document.title='hacked'\">&amp;"


@pytest.mark.parametrize(
    ("column", "given", "reported", "expected"),
    [
        ("", [(2, True)], None, [(True, 2, "verdict")]),
        ("0", [(2, True)], None, [(True, 2, "verdict")]),
        ("0", [(9, True)], None, [(False, 7, "label column"), (True, 9, "verdict")]),
        ("1", [(2, False)], None, [(False, 2, "verdict"), (True, 7, "label column")]),
        ("1", [(9, False)], None, [(True, 7, "label column")]),
        ("", [(2, False)], 5, [(False, 2, "verdict"), (True, 5, "report")]),
        ("", [(6, False)], 5, [(True, 5, "report")]),
        ("", [(2, True), (3, False)], None, [(True, 2, "verdict"), (False, 3, "verdict")]),
        ("0", [(2, True), (3, "undo")], None, [(False, 7, "label column")]),
    ],
)
def test_a_verdict_is_a_label_from_its_moment_and_yields_to_the_issuer(
    home, monkeypatch, column, given, reported, expected
):
    home.configure(MAPPING)
    home.deliver("a.csv", f"{HEADER},Fraud", f"t,{day(0)},c,m,5,,{column}", f"u,{day(20)},c,m,5,,0")
    if reported:
        home.deliver("reports.csv", "Original,Reported,Upheld", f"t,{day(reported)},1")
    home.accept()
    for moment, verdict in given:
        monkeypatch.setattr(verdicts, "wall_clock", lambda moment=moment: day(moment))
        if verdict == "undo":
            Records(home).verdicts.undo(1, "analyst")
        else:
            Records(home).verdicts.add(["t"], verdict, "analyst", None)
    labels = home.table("labels").filter(transaction_id="t").drop("transaction_id")
    assert labels.rows() == [(is_fraud, day(at), source) for is_fraud, at, source in expected]
    for view in ("labels_now", "final_labels"):
        found = home.table(view).filter(transaction_id="t")
        assert found["is_fraud"].to_list() == [expected[-1][0]]


def test_the_later_word_counts_though_an_answer_is_dated_before_the_verdict(home):
    home.configure(MAPPING)
    home.deliver("a.csv", HEADER, f"t,{day(0)},c,m,5,")
    home.accept()
    Records(home).verdicts.add(["t"], False, "analyst", None)
    Records(home).verdicts.add_answers({"t": True}, day(1))
    assert home.table("labels").rows() == [("t", True, day(1), "challenge")]


@pytest.mark.parametrize(
    ("note", "kept"),
    [
        ("4012/8888/8888/1881, cvv is 123", "****1881, cvv is ***"),
        ("4012 - 8888 - 8888 - 1881 12/29", "****1881"),
        ("mistyped 4012888888881882", "mistyped ****"),
        ("called 2024-03-01 at 12:30 on 1,250.00", "called 2024-03-01 at 12:30 on 1,250.00"),
    ],
)
def test_a_note_keeps_no_card_number(note, kept):
    assert masked_note(note) == kept


@pytest.mark.slow
def test_a_gan_streams_new_rows_on_existing_cards_and_merchants(small_simulation):
    real = small_simulation.transactions.tail(5_000).select(
        "amount",
        "credit_limit",
        "entry_mode",
        transaction_id="auth_id",
        occurred_at="authorised_at",
        card_id="card",
        merchant_id="merchant",
    )
    made = generate(real, 1_500, start := day(40.5))
    assert made.height == 1_500
    assert made["occurred_at"].is_between(start, start + timedelta(days=5)).all()
    assert set(made["card_id", "credit_limit"].rows()) <= set(
        real["card_id", "credit_limit"].rows()
    )
    assert set(made["merchant_id"]) <= set(real["merchant_id"])
    assert made["amount"].median() == pytest.approx(real["amount"].median(), rel=0.25)
    assert made.join(real, on=["card_id", "merchant_id", "amount"]).height < 30


@pytest.mark.slow
def test_an_analyst_works_the_queue_with_keys(trained, serve, page):
    trained.configure(WARY)
    client = serve(trained)
    rows = [*theft("first", 0, merchant=SHOP), *theft("second", 10, merchant=SHOP)]
    rows += theft("third", 20, merchant=SHOP)
    flagged = {
        one["transaction_id"] for one in client.post("/score", json=rows).json() if one["is_alert"]
    }

    def recorded():
        table = Records(trained).verdicts.table().filter(pl.col("undone_at").is_null())
        return dict(table["transaction_id", "is_fraud"].rows())

    page.goto(str(client.base_url))
    cards = page.locator("#cases td:first-child a").all_inner_texts()
    scores = [float(text) for text in page.locator("#cases td:nth-child(4)").all_inner_texts()]
    assert len(cards) == len(set(cards)) > 5
    assert scores == sorted(scores, reverse=True)
    assert {"first", "second"} < set(cards)
    assert any(card.startswith("C0") for card in cards), "the night's alerts are there too"
    sign_in(page, "Reviewer 1")

    page.get_by_role("link", name="first", exact=True).click()
    expect(page.locator("#focus")).to_contain_text(SHOP)
    assert (page.title(), page.locator("main img").count()) == ("Card first", 0)
    assert (page.locator("#focus li").count(), page.locator("svg").count()) == (3, 1)
    assert page.locator("#history tr").count() == 1 + 6
    judged = re.search(r"L\d+", page.inner_text("#focus h3"))[0]
    press(page, "g")
    assert recorded() == {judged: False}
    assert judged not in page.inner_text("#focus h3")
    press(page, "u")
    assert (recorded(), judged in page.inner_text("#focus h3")) == ({}, True)

    page.keyboard.press("n")
    page.keyboard.type(f"forged, card {VISA}\n")
    press(page, "f")
    assert Records(trained).verdicts.table()["analyst", "note"].row(-1) == (
        "Reviewer 1",
        "forged, card ****1881",
    )
    page.goto(str(client.base_url))
    page.get_by_role("link", name="first", exact=True).click()
    expect(page.locator("#focus")).to_contain_text("suggested: fraud")
    assert recorded() == {judged: True}, "a suggestion counts only when accepted"
    press(page, "a")
    assert recorded() == {one: True for one in flagged if int(one[1:]) < 10}

    # Another site, open in the same browser.
    class Elsewhere(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            fields = "<input name=transaction value=L15><input name=verdict value=genuine>"
            form = f"<form method=post action={client.base_url}/verdicts>{fields}<button>Go"
            self.wfile.write(form.encode())

    with HTTPServer(("127.0.0.1", 0), Elsewhere) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        read = "url => fetch(url).then(response => response.text(), () => 'blocked')"
        assert page.evaluate(read, str(client.base_url)) == "blocked"
        page.click("button")
        expect(page.locator("body")).to_contain_text("Other websites may not post here")
        site.shutdown()


@pytest.mark.slow
def test_the_whole_loop_on_the_built_in_data(home, fraud, serve, page):
    home.configure("promotion_tolerance = 1")
    assert fraud("run", "--home", home.root).code == 0
    client = serve(home)
    rows = home.value("select count(*) from raw_transactions")
    result = fraud(
        "replay", "--home", home.root, "--url", client.base_url, "--limit", 4_000, "--speed", 0
    )
    assert (result.code, "4,000 of 4,000" in result.output) == (0, True), result.output

    page.goto(str(client.base_url))
    sign_in(page, "Reviewer 1")
    page.locator("#cases a[href*='transaction=S']").last.click()
    judged = re.search(r"S\w+", page.inner_text("#focus h3"))[0]
    press(page, "f")

    # Requests go on through the run, the promotion and the new warehouse.
    versions, is_done = [], threading.Event()

    def ask():
        while not is_done.wait(0.3):
            moment = datetime(2024, 5, 4, 12) + timedelta(seconds=len(versions))
            row = payment(len(versions), authorised_at=str(moment), card="steady")
            versions.append(client.post("/score", json=[row]).json()[0]["model_version"])

    generation = client.get("/health").json()["warehouse"]
    (asking := threading.Thread(target=ask)).start()
    try:
        result = fraud("run", "--home", home.root)
        assert "Model 3 was promoted" in result.output
        wait_for(lambda: client.get("/health").json()["warehouse"] != generation)
        asked = len(versions)
        wait_for(lambda: len(versions) > asked + 1 or not asking.is_alive())
        assert asking.is_alive(), "a request failed"
    finally:
        is_done.set()
        asking.join()
    assert (versions[0], versions[-1], versions) == (2, 3, sorted(versions))
    assert (
        home.value("select count(*) from raw_transactions where transaction_id not like 'L%'")
        == rows + 4_000
    )
    of_it = f"where transaction_id = '{judged}'"
    assert home.query(f"select is_fraud from training_set {of_it}").item() is True
    assert home.value(f"select count(*) from verdicts {of_it}") == 1

    assert fraud("rollback", "--home", home.root).code == 0
    row = payment(10**6, authorised_at="2024-05-04 13:00:00")
    assert client.post("/score", json=[row]).json()[0]["model_version"] == 2
    assert not home.has_own_data
