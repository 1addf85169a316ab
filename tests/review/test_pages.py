"""The rules of the desk, without a browser."""

import json
from datetime import datetime
from decimal import Decimal
from textwrap import wrap

import polars as pl
import pytest

from fraud_assets.records.journal import wall_clock
from fraud_assets.review import team
from fraud_assets.review.attacks.cases import read_attack
from fraud_assets.review.search import amount_in
from fraud_assets.service.examples import transaction_like
from tests.layout_files import in_layout
from tests.policy.test_actions import rule
from tests.policy.test_in_force import bought, served
from tests.support import HEADER, MAPPING, VISA, day, purchases


@pytest.fixture
def client(home):
    home.configure(MAPPING + rule("all", "amount > 100", "review"))
    home.deliver("first.csv", HEADER, *purchases(20))
    home.accept()
    home.load()
    return served(home)


def post(client, name, path="/verdicts", **form):
    return client.post(path, data=form, auth=(name, ""), follow_redirects=False)


def in_force(client):
    verdicts = client.scorer.state.history.verdicts.unique("transaction_id", keep="last")
    return dict(verdicts["transaction_id", "analyst"].rows())


@pytest.mark.parametrize(
    "form",
    [
        {"verdict": "fraud", "transactions": json.dumps(["t1", "t2"])},
        {"verdict": "suggested", "suggested": ["t1", "t2"], "transaction": "t9"},
    ],
    ids=["an attack's page", "accept suggested"],
)
def test_no_way_of_judging_replaces_a_colleagues_verdict_unasked(client, form):
    post(client, "Ann", transaction="t1", verdict="genuine")
    assert (post(client, "Bo", **form).status_code, in_force(client)) == (409, {"t1": "Ann"})
    post(client, "Cy", transaction="t1", verdict="genuine")
    assert post(client, "Bo", replaces_until=1, **form).status_code == 409, "Bo has not seen Cy's"
    post(client, "Bo", kept='["t1"]', **form)
    assert in_force(client) == {"t1": "Cy", "t2": "Bo"}


@pytest.mark.parametrize(
    "form",
    [
        {"verdict": "fraud"},
        {"verdict": "maybe", "transaction": "t1"},
        {"verdict": "fraud", "transaction": ["t1", VISA]},
        {"verdict": "fraud", "transactions": VISA},
        {"verdict": "fraud", "transaction": "t1", "note": "n" * 2_001},
    ],
)
def test_a_bad_verdict_is_refused_whole_and_not_quoted(client, form):
    response = post(client, "Ann", **form)
    assert (response.status_code, VISA in response.text, in_force(client)) == (422, False, {})


@pytest.mark.parametrize("back", ["//elsewhere.example", "/\\elsewhere", "https://x", "/a\nb"])
def test_a_form_leads_back_only_to_this_site(client, back):
    response = post(client, "Ann", transaction="t1", verdict="fraud", back=back)
    assert response.headers["location"] == "/"


def test_a_verdict_on_many_does_not_replace_ones_own_unasked(client):
    post(client, "Ann", transaction="t1", verdict="genuine")
    assert post(client, "Ann", transaction=["t1", "t2"], verdict="fraud").status_code == 409
    assert post(client, "Ann", transaction="t1", verdict="fraud").status_code == 303


def test_a_suggestion_lapses_with_the_fraud_that_it_rests_on(client):
    client.post("/score", json=[bought(one, 10, Card="k", Amount=500) for one in ("a", "b")])
    post(client, "Ann", transaction="a", verdict="fraud")
    post(client, "Ann", "/verdicts/1/undo")
    response = post(client, "Bo", suggested="b", verdict="suggested")
    assert (response.status_code, "b" in in_force(client)) == (422, False)
    post(client, "Ann", transaction="a", verdict="fraud")
    post(client, "Bo", suggested="b", verdict="suggested")
    assert in_force(client) == {"a": "Ann", "b": "Bo"}


def test_a_verdict_that_a_label_column_will_outrank_says_so(home):
    home.configure(MAPPING)
    home.deliver("first.csv", f"{HEADER},Fraud", f"t,{wall_clock():%F} 00:00,c,m,5,purchase,1")
    home.accept()
    home.load()
    post(client := served(home), "Ann", transaction="t", verdict="genuine")
    assert "does not count: the export says fraud" in client.get("/", auth=("Ann", "")).text


def test_an_attack_that_is_found_genuine_leaves_the_queue(client):
    rows = [bought(f"n{n}", 10 + n / 9_000, Card=f"k{n}", Shop="till", Amount=1) for n in range(20)]
    client.post("/score", json=rows)
    assert "Card testing at till" in client.get("/").text
    post(client, "Ann", transaction=[one["Id"] for one in rows], verdict="genuine")
    assert "Card testing at till" not in client.get("/").text
    assert "found genuine" in client.get("/attacks").text


def test_a_card_that_works_after_the_verdict_keeps_a_blocked_attack_in_the_queue(client):
    rows = [bought(f"n{n}", 10 + n / 9_000, Card=f"k{n}", Shop="till", Amount=1) for n in range(20)]
    client.post("/score", json=rows)
    post(client, "Ann", "/lists", column="merchant", value="till", why="a test", confirm=1)
    post(client, "Ann", transaction=[one["Id"] for one in rows[:-1]], verdict="fraud")
    assert "Card testing at till" in client.get("/").text
    post(client, "Ann", transaction=rows[-1]["Id"], verdict="fraud")
    assert "Card testing at till" not in client.get("/").text


def test_an_attacks_page_has_every_card_that_works_at_its_top(home):
    columns = 'card_id = "Card"\ndevice_id = "Device"\nip_address = "Ip"\nresponse = "Response"'
    home.configure(MAPPING.replace('card_id = "Card"', columns))
    tried = [f"t{n},{day(9 + n / 9_000)},k{n},till,5,purchase,bot,192.0.2.7,05" for n in range(30)]
    tried += [
        f"a,{day(9.001)},same-address,till,5,purchase,new,192.0.2.7,00",
        f"b,{day(9.002)},stranger,till,5,purchase,phone,192.0.2.8,00",
    ]
    home.deliver("first.csv", f"{HEADER},Device,Ip,Response", *tried)
    home.accept()
    home.load()
    desk = (client := served(home)).app.state.desk
    attack, _, cards = read_attack(desk, "t0")
    assert attack["approved_cards"] == 2
    assert cards["card_id", "is_suspect"][:2].rows() == [
        ("same-address", True),
        ("stranger", False),
    ]
    assert "1 more with an approval" in client.get("/attack?transaction=t0").text


def test_a_block_never_shortens_an_earlier_one(client):
    def block(name, *values, period=""):
        form = {"column": "merchant", "value": values, "why": "x", "period": period}
        post(client, name, "/lists", confirm=1, **form)
        entries = client.scorer.snapshot.records.lists.in_force()
        return {one.value: one.added_by for one in entries}

    block("Bo", "m1")
    assert block("Ann", "m1", "m2", period="1h") == {"m1": "Bo", "m2": "Ann"}
    assert "Entry 1, by Bo, lasts longer" in client.get("/", auth=("Ann", "")).text
    assert block("Cy", "m2", period="2h") == {"m1": "Bo", "m2": "Cy"}


@pytest.mark.parametrize(
    ("typed", "page"),
    [
        ("ip 192.0.2.7/32", "/ip_address?id=ip_"),
        *((form, "/ip_address?id=ip_") for form in ("IP:192.0.2.7", "src=192.0.2.7:443,")),
        *((form, "/email?id=email_") for form in ("mailto:pat@example.org", "e='pat@example.org'")),
        *((form, "/card?id=card_") for form in ("card ending in 1881", "Visa ••1881")),
        ("last 4: 1881", "/card?id=card_"),
        *((form, None) for form in ("ip:2001:db8::7", "2001:db8::")),
        ("Pat <Pat@example.org>,", "/email?id=email_"),
        (".".join(wrap(VISA, 4)), "/card?id=card_"),
        ("O’Malley", "/merchant?id=m1"),
        ("from 192.0.2.8", None),
    ],
)
def test_a_search_reads_what_is_pasted_and_puts_no_address_in_a_url(home, typed, page):
    columns = 'card_number = "Card"\nip_address = "Ip"\nemail = "Mail"\nmerchant_name = "Name"'
    home.configure(MAPPING.replace('card_id = "Card"', columns))
    row = f"t,2024-01-01 00:00,{VISA},m1,5,purchase,192.0.2.7,pat@example.org,O'Malley's"
    home.deliver("first.csv", f"{HEADER},Ip,Mail,Name", row)
    home.accept()
    home.load()
    response = served(home).post("/search", data={"q": typed})
    assert page in str(response.url) if page else response.status_code == 404
    assert not [one for one in (*response.history, response) if "192.0" in str(one.url)]


def test_the_queue_has_pages(client):
    client.post("/score", json=[bought(f"n{n}", Card=f"k{n}", Amount=101) for n in range(230)])
    pages = [client.get("/", params={"page": number}).text for number in (1, 2, 9)]
    assert [text.count("/case?transaction=") for text in pages] == [200, 30, 30]


def test_a_case_goes_back_to_the_others_when_its_analyst_has_left(monkeypatch):
    alerts, crew = pl.DataFrame({"transaction_id": ["a", "b"], "case": ["c", "c"]}), team.Team()
    assert [crew.hand_out(name, alerts) for name in ("Ann", "Bo")] == ["a", None]
    monkeypatch.setattr(team, "HOLD_SECONDS", 0)
    assert [crew.hand_out(name, alerts) for name in ("Ann", "Bo")] == ["a", "a"]


@pytest.mark.parametrize(
    ("typed", "amount"),
    [
        ("12", "12"),
        ("$12.5", "12.5"),
        ("12,50 €", "12.5"),
        ("1,234", "1234"),
        ("1.234,56", "1234.56"),
        ("R$ 1.234,56", "1234.56"),
        ("USD 1234.56", "1234.56"),
        ("US$1,234.56", "1234.56"),
    ],
)
def test_an_amount_is_read_as_a_caller_says_it(typed, amount):
    assert amount_in(typed) == Decimal(amount)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["handbook", "sparkov", "capitalone", "ieee_cis", "ulb"])
def test_every_page_opens_and_the_example_works_in_each_layout(home, small_simulation, layout):
    rows = in_layout(layout, small_simulation).drop("authorised_at").head(600)
    home.deliver("first.csv", rows.write_csv().encode())
    assert not home.accept().refused
    home.load()
    client = served(home)
    stored = home.query("from cleaned_transactions where amount > 0").row(-1, named=True)
    case = client.get("/case", params={"transaction": stored["transaction_id"]})
    others = ["/", "/attacks", "/breaches", "/judged", "/docs", "/search?q=1", "/search?q=shop"]
    assert {case.status_code, *(client.get(path).status_code for path in others)} == {200}
    example = transaction_like(stored, datetime(2024, 4, 1), client.scorer.snapshot.reader)
    body = json.dumps([example], default=str)
    assert client.post("/drill/score", content=body).status_code == 200
