"""Rules and lists as their users meet them: in fraud.toml, on the command line, and live."""

import io
import tomllib
from datetime import timedelta
from textwrap import wrap

import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.ingest.live_log import seal
from fraud_assets.records.records import Records
from fraud_assets.review.desk import Desk
from fraud_assets.service.app import create_app
from tests import logs
from tests.policy.test_actions import rule
from tests.support import HEADER, MAPPING, MASTERCARD, VISA, day, purchases, wait_for

pytestmark = pytest.mark.slow
BIG = rule("big", "amount > 500", "decline")


def served(home):
    scorer = Scorer(home)
    client = TestClient(create_app(scorer, None), "http://127.0.0.1:8000")
    client.scorer = scorer
    return client


def answer(client, row):
    return client.post("/score", json=[row]).raise_for_status().json()[0]


def bought(own, days=10, **changes):
    row = {
        "Id": own,
        "Time": str(day(days)),
        "Card": "c1",
        "Shop": "m1",
        "Amount": 20,
        "Type": "purchase",
    }
    return row | changes


@pytest.fixture
def young(home):
    """A new issuer's home, with too few frauds for a model."""
    home.configure(MAPPING)
    home.deliver("first.csv", HEADER, *purchases(100))
    home.accept()
    home.load()
    return home


def reloaded(home):
    seal(Records(home))
    home.accept()
    home.load()


def test_before_any_model_a_rule_holds_from_the_next_request_and_is_explained_as_it_was(
    young, fraud
):
    client = served(young)
    first = answer(client, bought("a", Amount=900))
    assert (first["action"], first["score"], first["policy_version"]) == ("approve", None, 0)
    young.configure(MAPPING + BIG + rule("odd", "card_count_1h > 2", "review"))
    second, third = answer(client, bought("b", Amount=900)), answer(client, bought("c"))
    assert (second["action"], second["rules"], second["policy_version"]) == ("decline", ["big"], 1)
    assert Desk(client.scorer).queue().alerts["reasons"].to_list() == [["the rule odd fired"]]
    assert third["action"] in client.get("/case?transaction=c").text

    young.configure(MAPPING + rule("big", "amount > 950", "decline"))
    assert answer(client, bought("b", Amount=900)) == second
    assert answer(client, bought("d", Amount=900))["action"] == "approve"
    metrics = client.get("/metrics").text
    for line in (
        'actions_total{action="decline"} 1',
        'hits_total{rule="big"} 1',
        "policy_version 2",
    ):
        assert line in metrics
    for _ in ("from the log", "from the records"):
        assert (
            "big fired (decline): amount > 500"
            in fraud("explain", "b", "--home", young.root).output
        )
        assert fraud("run", "--home", young.root).code == 0
    assert young.query("select transaction_id from alerts").to_series().to_list() == ["c"]
    assert young.value("select count(*) from scores where score is null") == 104
    assert "they cannot be known" in (young.pages / "losses.html").read_text()


def test_a_broken_edit_is_refused_with_its_line_and_the_last_good_policy_stays(
    young, serve, fraud, webhook
):
    settings = f'webhook_url = "{webhook.url}"\n{MAPPING}'
    young.configure(settings + BIG)
    client, line = serve(young), settings.count("\n") + 2
    young.configure(settings + rule("big", "amount >> ", "decline"))
    assert f"line {line}, at rules.big.when" in wait_for(lambda: webhook.heard)[0]["text"]
    assert "policy 1 stays in force" in client.process.stdout.readline()
    for number, broken in enumerate(
        (BIG.replace("rules", "rule"), BIG + '"', BIG.replace("dec", "d"))
    ):
        young.configure(settings + broken)
        assert answer(client, bought(f"a{number}", Amount=900))["action"] == "decline"
        assert client.get("/health").json()["policy_refused"]
    assert "line" in client.get("/rules").text

    young.deliver("next.csv", HEADER, f"z,{day(11)},c1,m1,900,purchase")
    for command in ("run", "rules"):
        result = fraud(command, "--home", young.root)
        assert (result.code, f"line {line + 1}" in result.output) == (1, True)
    assert young.value("select action from scores where transaction_id = 'z'") == "decline"


def test_a_missing_file_or_a_card_number_in_a_name_changes_no_policy(young):
    young.configure(MAPPING + BIG)
    client = served(young)
    young.settings_file.unlink()
    assert answer(client, bought("a", Amount=900))["action"] == "decline"
    young.configure(MAPPING + rule(f"card_{VISA}", "true", "review"))
    assert answer(client, bought("b", Amount=900))["rules"] == ["big"]
    assert VISA not in client.scorer.state.policy.refusal


def test_an_entry_holds_for_the_very_next_request_until_it_is_removed(young, fraud, monkeypatch):
    young.configure(MAPPING + BIG)
    client, home = served(young), ("--home", young.root)
    assert answer(client, bought("a", 4.2, Shop="m2"))["action"] == "approve"
    shown = fraud("block", "merchant", "m2", "--why", "testing", "--dry-run", *home).output
    assert "would have hit 34 transactions of 5 cards" in shown
    assert answer(client, bought("b", Shop="m2"))["action"] == "approve"

    fraud("block", "Shop", "m2", "--why", "testing", "--by", "risk", *home)
    fraud("allow", "card_id", "c1", "--for", "14d", "--why", "travelling", *home)
    rows = bought("c", Shop="m2"), bought("d", Amount=900), bought("e", Amount=900, Card="c2")
    assert [answer(client, row)["action"] for row in rows] == ["decline", "approve", "decline"]
    assert "blocks the merchant m2; by risk" in fraud("explain", "c", *home).output
    assert "Remove that entry first" in fraud("allow", "merchant", "m2", "--why", "x", *home).output
    assert fraud("unlist", "1", *home).code == 0
    assert answer(client, bought("f", Shop="m2"))["action"] == "approve"
    block, allow = Records(young).lists.entries()
    assert (block.removed_at > block.added_at, allow.ends_at - allow.added_at) == (
        True,
        timedelta(14),
    )
    assert "m2" not in fraud("lists", *home).output

    monkeypatch.setattr("sys.stdin", io.StringIO("m7\r\nm8\n\n"))
    assert "had 2 of these" in fraud("block", "merchant", "-", "--why", "a list", *home).output
    assert answer(client, bought("g", Shop="m8"))["action"] == "decline"
    assert "no device_id" in fraud("block", "device", "d", "--why", "x", *home).output
    refused = fraud("block", "card", VISA, "--why", "x", *home)
    assert (refused.code, VISA in refused.output, young.holds(VISA)) == (1, False, [])


def test_a_card_is_blocked_by_its_number_from_a_page_and_that_is_nowhere_kept(
    home, serve, page, fraud
):
    home.configure(MAPPING.replace("card_id", "card_number"))
    home.deliver("first.csv", HEADER, f"t,{day(9)},{VISA},m1,10,purchase")
    home.accept()
    home.load()
    client, spaced = serve(home), " ".join(wrap(VISA, 4))
    page.goto(f"{client.base_url}/lists")
    page.fill("[name=value]", spaced)
    page.click("text=Add…")
    assert "would have hit 1 transaction of 1 card" in page.inner_text("#hits")
    assert (spaced in page.content(), VISA in page.content()) == (False, False)
    page.fill("[name=why]", f"<b>stolen</b>, as was {MASTERCARD}")
    page.click("button:text('Block')")
    page.get_by_label("Your name").fill("Reviewer 1")
    page.click("text=Go on")
    assert "<b>stolen</b>, as was ****4444" in page.inner_text("#entries")
    assert answer(client, bought("a", Card=VISA))["action"] == "decline"
    page.click("text=Remove")
    page.wait_for_selector("text=is removed")
    assert answer(client, bought("b", Card=VISA))["action"] == "approve"

    result = fraud("block", "card", *wrap(MASTERCARD, 4), "--why", "lost", "--home", home.root)
    assert answer(client, bought("c", Card=MASTERCARD))["action"] == "decline"
    assert (MASTERCARD in result.output, home.holds(VISA, MASTERCARD, spaced)) == (False, [])
    for wrong in ("4444", f"{MASTERCARD[:-1]}5"):
        assert fraud("block", "card", wrong, "--why", "lost", "--home", home.root).code == 1


def test_what_we_hold_up_has_no_label_until_an_outcome_or_the_cardholder_speaks(home):
    logs.configure(home, columns=logs.COLUMNS + BIG + rule("ask", "amount = 99", "challenge"))
    home.deliver("log.csv", logs.HEADER, logs.auth("first", 0, 10))
    reloaded(home)
    client = served(home)
    amounts = {"silent": 900, "overridden": 900, "confirmed": 99, "denied": 99, "abandoned": 99}
    for own, amount in amounts.items():
        answer(client, bought(own, 1, Amount=amount, Card=own))
    outcomes = [
        {"transaction_id": "overridden", "Response": "00"},
        {"transaction_id": "confirmed", "challenge_answer": "confirmed", "Response": "00"},
        {"transaction_id": "denied", "challenge_answer": "Denied"},
    ]
    assert [client.post("/outcomes", json=outcomes).json()["recorded"] for _ in "12"] == [3, 0]
    unclear = client.post("/outcomes", json=[outcomes[0] | {"challenge_answer": "failed"}])
    assert (unclear.status_code, unclear.json()["field"]) == (422, "challenge_answer")
    answer(client, bought("later", 9))
    home.deliver("reports.csv", logs.REPORTS, f"first,{day(8)}")
    reloaded(home)
    labels = home.query("select transaction_id, is_fraud, source from labels_now").rows()
    assert sorted(labels) == [
        ("confirmed", False, "challenge"),
        ("denied", True, "challenge"),
        ("first", True, "report"),
        ("overridden", False, "silence"),
    ]
    assert home.value("select sum(spend) from payments") == 10 + 900 + 99 + 20


@pytest.mark.parametrize(("thieves_say", "counted"), [(None, 1), ("denied", 40)])
def test_answers_to_challenges_are_learnt_from_only_if_the_frauds_get_them_too(
    young, thieves_say, counted
):
    young.configure(MAPPING + rule("ask", "amount = 99", "challenge"))
    client, rows = served(young), [bought(f"a{n:02}", 10 + n / 100, Amount=99) for n in range(40)]
    client.post("/score", json=[*rows, bought("later", 11)])
    said = zip(rows, ["confirmed", thieves_say] * 20, strict=True)
    client.post(
        "/outcomes", json=[{"Id": row["Id"], "challenge_answer": one} for row, one in said if one]
    )
    reloaded(young)
    assert young.value("select count(*) from labels where source = 'challenge'") >= 20
    assert (
        young.value("select count(*) from training_set where is_covered and amount = 99") == counted
    )


def test_without_responses_a_decline_stays_unknown_live_and_by_night_even_if_exported(young):
    young.configure(f'label_delay = "1d"\n{MAPPING}{BIG}')
    young.deliver("reports.csv", "Original,Reported,Upheld", f"t1,{day(1)},1", f"t2,{day(30)},1")
    reloaded(young)
    client = served(young)
    for own, amount in (("stopped", 900), ("paid", 20)):
        answer(client, bought(own, 4.5, Shop="new", Amount=amount))
    answer(client, bought("later", 6, Shop="new"))
    answer(served(young), bought("later, after a restart", 6.1, Shop="new"))
    live = pl.concat(one.features for one in client.scorer.log.batches(after=0)).tail(2)
    young.deliver("day.csv", f"{HEADER},Fraud", f"stopped,{day(4.5)},c1,new,900,purchase,0")
    reloaded(young)
    assert young.query("from labels where transaction_id = 'stopped'").is_empty()
    assert live["merchant_known_count_1d"].to_list() == [1, 1]
    by_night = young.query("from features where transaction_id like 'later%'")
    assert_frame_equal(by_night.drop("occurred_at"), live, check_exact=True)


def test_a_condition_is_tried_on_unseen_scores_only_and_beside_the_policy(trained, fraud):
    def figure(output, name):
        line = next(one for one in output.splitlines() if one.strip().startswith(name))
        return [word for word in line.replace(",", "").split() if word.isdigit()]

    trained.configure(rule("large", "amount > 300", "review"))
    output = fraud("rules", "test", "amount > 100", "--home", trained.root).output
    added = "amount > 100 and amount <= 300 and not is_alert"
    assert figure(output, "hits  ") == [
        str(trained.value(f"select count(*) from transaction_details where {one}"))
        for one in ("amount > 100", added)
    ]
    frauds = "select count(*) from training_set where amount > 100 and is_fraud and is_covered"
    assert figure(output, "frauds caught")[0] == str(trained.value(frauds))
    output = fraud("rules", "--home", trained.root, "test", "score >= 0").output
    assert figure(output, "hits  ")[0] == str(trained.value("select count(*) from scores"))
    assert "Fix the condition" in fraud("rules", "test", "amount >", "--home", trained.root).output


def test_the_backtest_judges_the_policy_and_suggested_rules_can_be_pasted(trained, fraud):
    settings = "[threshold]\nscore = 1\n" + rule("large", "amount > 300", "decline")
    trained.configure(settings)
    assert "losses prevented" in fraud("backtest", "--folds", 3, "--home", trained.root).output
    figures = dict(trained.query("select metric, value from backtest_policy").rows())
    declined = """
        select sum(amount) from backtest_scores semi join (from features where not is_reversal)
        using (transaction_id) where amount > 300 and is_fraud = """
    assert figures["losses_prevented"] == pytest.approx(trained.value(f"{declined}true"))
    assert figures["genuine_spend_declined"] == pytest.approx(trained.value(f"{declined}false"))

    pasted = fraud("rules", "suggest", "--home", trained.root).output.partition("fraud.toml:")[2]
    assert tomllib.loads(pasted)["rules"]
    trained.configure(settings + pasted)
    result = fraud("rules", "--home", trained.root)
    assert (result.code, "suggested_1: shadow review" in result.output) == (0, True)


def test_the_record_points_out_rules_that_never_fire_add_nothing_or_have_decayed(home, fraud):
    rules = [
        rule("never", "amount > 1000", "decline"),
        rule("wide", "merchant_id = 'm0'", "review"),
        rule("twin", "merchant_id = 'm0' and amount > 50", "review", "shadow = true"),
        rule("gone", "occurred_at < '2024-03-03'", "challenge", "shadow = true"),
    ]
    home.configure(MAPPING + "".join(rules))
    rows = [
        f"t{n},{day(n / 24)},c{n},m{n % 3},{n % 90},purchase,{int(n % 3 == 0 and n < 45)}"
        for n in range(1_200)
    ]
    home.deliver("all.csv", f"{HEADER},Fraud", *rows)
    assert fraud("run", "--home", home.root).code == 0
    said = dict(
        zip(
            ("never", "wide", "twin", "gone"),
            fraud("rules", "--home", home.root).output.split("\n\n")[1:],
            strict=True,
        )
    )
    assert "never fired, in 1,200 decisions" in said["never"]
    assert ("400 in 1,200" in said["wide"], "frauds: 15," in said["wide"]) == (True, True)
    assert "adds nothing: each of its hits" in said["twin"]
    assert "decayed: it has not fired since 2024-03-02" in said["gone"]
    assert "precision has fallen" in said["wide"]
    assert "precision has fallen" in served(home).get("/rules").text
