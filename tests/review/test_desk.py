"""The stories of the analysts' pages, in a browser."""

import json
import re
import subprocess
from itertools import takewhile
from textwrap import wrap

import polars as pl
import pytest
from playwright.sync_api import expect

from fraud_assets.records.records import Records
from tests.review.browsing import UNREADABLE, click, press, search, sign_in
from tests.review.test_attacks import MINUTE
from tests.support import MASTERCARD, VISA, WARY, day, payment, theft, wait_for

pytestmark = pytest.mark.slow
MAPPING = """
[transactions.columns]
transaction_id = "Id"
occurred_at = "Time"
card_number = "Card"
customer_id = "Customer"
merchant_id = "Shop"
merchant_name = "Name"
device_id = "Device"
amount = "Amount"
response = "Response"
entry_mode = "Mode"
merchant_country = "Country"

[labels.columns]
transaction_id = "Original"
known_at = "Reported"
"""
HEADER = "Id,Time,Card,Customer,Shop,Name,Device,Amount,Response,Mode,Country"


@pytest.fixture
def issuer(home, webhook):
    """A home without a model, in which no payment has ever been flagged."""
    home.configure(f'webhook_url = "{webhook.url}"\n{MAPPING}')
    rows = [
        f"t{n},{day(n)},{VISA},u1,m1,Corner Bakery,phone,{20 + n}.00,00,chip,US" for n in range(60)
    ]
    rows += [
        f"odd,{day(58.5)},{VISA},u1,m2,<b>Far</b> Games,laptop,1234.56,00,online,BR",
        f"other,{day(3)},{MASTERCARD},u1,m1,Corner Bakery,,9.00,00,chip,US",
    ]
    home.deliver("log.csv", HEADER, *rows)
    home.deliver("reports.csv", "Original,Reported", f"t57,{day(58)}")
    home.accept()
    home.load()
    return home


def verdicts(home):
    in_force = Records(home).verdicts.table().filter(pl.col("undone_at").is_null())
    return {
        own: tuple(rest) for own, *rest in in_force["transaction_id", "is_fraud", "analyst"].rows()
    }


def focus_of(page):
    return page.inner_text("#focus h3").split()[1]


def test_a_cardholder_phones(issuer, serve, page):
    client, addresses, spaced = serve(issuer), [], " ".join(wrap(VISA, 4))
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(str(client.base_url))
    for text, title in {
        "1881": "Card ••1881",
        "**** 4444": "Card ••4444",
        "ending 1881": "Card ••1881",
        f"card {MASTERCARD} 12/28": "Card ••4444",
        "U1": "Customer u1",
        "córner  BAKERY": "Merchant Corner Bakery",
        "laptop": "Device laptop",
        "t0": "Card ••1881",
        "4111 1111 1111 1111": "Not found",
        spaced: "Card ••1881",
    }.items():
        search(page, text)
        assert page.title() == title
    assert page.locator("#history tr").count() == 1 + 50
    expect(page.locator("#links")).to_contain_text("<b>Far</b> Games")

    # She does not know one payment, which nothing has flagged.
    search(page, "1,234.56")
    details = page.locator("#details tr.rare").all_inner_texts()
    assert "Entry mode online never chip (100%)" in [" ".join(one.split()) for one in details]
    page.keyboard.press("n")
    page.keyboard.type(f"she called about {spaced}\n")
    click(page, "Block the card")
    assert page.title().startswith("Block the card ••1881")
    page.go_back()
    expect(page.locator("[name=note]")).to_have_value("she called about ****1881")
    click(page, "Block the card")
    click(page, "Cancel")
    page.keyboard.press("f")
    page.get_by_label("Your name").fill("Reviewer 1")
    assert verdicts(issuer) == {}, "the name comes first"
    press(page, "Enter")
    assert (verdicts(issuer), focus_of(page)) == ({"odd": (True, "Reviewer 1")}, "odd")
    press(page, "u")
    expect(page.locator("#notice")).to_contain_text("Undone")
    assert (verdicts(issuer), page.input_value("[name=note]")) == ({}, "she called about ****1881")

    # A failed save keeps the note, and the keys go on working.
    page.route("**/verdicts", lambda route: route.abort(), times=1)
    page.keyboard.press("f")
    expect(page.locator("#failure")).to_contain_text("no answer")
    press(page, "f")
    click(page, "u1")
    expect(page.locator("#verdicts")).to_contain_text("she called about ****1881")

    page.go_back()
    expect(page.locator("#focus h3").first).to_contain_text("fraud by Reviewer 1")
    page.go_forward()

    # She knows another, but its fraud report outranks her word.
    page.check("[value=t57]")
    press(page, "g")
    expect(page.locator("#notice")).to_contain_text("does not count: a report says fraud")
    page.get_by_role("link", name="Judged").click()
    assert page.locator("#verdicts tr").count() == 1 + 3
    expect(page.locator("#verdicts")).to_contain_text("outranked by a report")

    assert not [one for one in addresses if re.search("4012|4111", re.sub(r"card_\w+", "", one))]
    client.process.terminate()
    assert (VISA in client.process.stdout.read(), issuer.holds(VISA, spaced)) == (False, [])


def test_two_analysts_share_the_queue(trained, serve, page, fraud):
    trained.configure(WARY)
    tokens = {
        name: fraud("tokens", "add", name, "--role", role, "--home", trained.root).output.split()[0]
        for name, role in {"Ann": "analyst", "Bo": "analyst", "switch": "scoring"}.items()
    }
    client = serve(trained)
    client.headers["Authorization"] = f"Bearer {tokens['switch']}"
    client.post("/score", json=theft("first", 0)).raise_for_status()

    def browser_of(name):
        signed_in = {"username": "anyone", "password": tokens[name]}
        own = page.context.browser.new_context(http_credentials=signed_in).new_page()
        own.goto(str(client.base_url))
        return own

    def queue():
        """Returns each case's riskiest alert, in order, as a colleague who holds none sees it."""
        text = client.get("/", headers={"Authorization": f"Bearer {tokens['Bo']}"}).text
        return re.findall(r"/case\?transaction=(\w+)", text.partition('id="cases"')[2])

    ann, bo = browser_of("Ann"), browser_of("Bo")
    riskiest = queue()
    for one in (ann, bo):
        press(one, "r")
    assert [focus_of(ann), focus_of(bo)] == riskiest[:2]

    # Bo opens Ann's case all the same, and both judge it.
    bo.goto(ann.url)
    expect(bo.locator("#holder")).to_contain_text("Ann is reviewing")
    press(ann, "f")
    bo.keyboard.press("g")
    expect(bo.locator("dialog")).to_contain_text("Ann")
    assert verdicts(trained) == {riskiest[0]: (True, "Ann")}
    click(bo, "Replace with genuine")
    assert verdicts(trained) == {riskiest[0]: (False, "Bo")}
    assert ann.title() != bo.title()
    refused = client.post("/verdicts/2/undo", headers={"Authorization": f"Bearer {tokens['Ann']}"})
    assert (refused.status_code, "Only Bo" in refused.text) == (422, True)

    # Next is always the riskiest, also once its card has had a verdict, or if it has just come.
    for _ in range(5):
        queue()
        press(ann, "f")
        assert focus_of(ann) == queue()[0]
    client.post("/score", json=theft("late", 20)).raise_for_status()
    is_earlier = re.compile(r"(?!L2\d)").match
    while riskier := set(takewhile(is_earlier, queue())):
        form = {"verdict": "genuine", "transaction": sorted(riskier), "back": "/"}
        assert client.post("/verdicts", data=form, auth=("", tokens["Bo"])).status_code == 303
    press(ann, "g")
    assert not is_earlier(focus_of(ann))
    press(ann, "s")
    assert focus_of(ann) == queue()[1]

    # No token opens another's doors, and a revoked one opens none.
    assert [client.get(path).status_code for path in ("/", "/metrics", "/docs")] == [403] * 3
    client.headers["Authorization"] = f"Bearer {tokens['Ann']}"
    assert client.post("/score", json=[payment(99)]).status_code == 403
    assert fraud("tokens", "revoke", "Ann", "--home", trained.root).code == 0
    assert (client.get("/").status_code, trained.holds(*tokens.values())) == (401, [])


def test_an_attack_from_its_first_attempt_to_its_block(issuer, serve, page, webhook, fraud):
    client = serve(issuer)

    def try_card(number, device="bot", response="05"):
        row = dict.fromkeys(HEADER.split(",")) | {
            "Id": f"a{number}",
            "Time": str(day(60 + number * MINUTE / 6)),
            "Card": f"9999{number:012}",
            "Shop": "m9",
            "Name": "Tiny Charity",
            "Device": device,
            "Amount": 1,
        }
        (answer,) = client.post("/score", json=[row]).raise_for_status().json()
        outcome = {"transaction_id": row["Id"], "Response": response}
        client.post("/outcomes", json=[outcome]).raise_for_status()
        return answer["action"]

    page.goto(str(client.base_url))
    sign_in(page, "Reviewer 1")
    assert page.locator("#attacks").count() == 0
    for number in range(20):
        assert try_card(number, response="00" if number in (4, 9) else "05") == "approve"
    try_card(20, device="phone")
    wait_for(lambda: webhook.heard, seconds=60)
    assert "Card testing at merchant Tiny Charity from device bot" in webhook.heard[0]["text"]

    def shows(cards):
        page.reload()
        return page.locator("#cards tr").count() == 1 + cards

    page.reload()
    click(page, "Card testing at Tiny Charity")
    wait_for(lambda: shows(21), seconds=60, pause=0.5)
    assert page.locator("svg").count() == 1
    assert page.locator("#cards tr.rare td:first-child a").all_inner_texts() == ["••0004", "••0009"]
    page.locator("tr", has_text="••0007").locator("input").uncheck()
    page.keyboard.press("Enter")

    # Meanwhile another card works, and goes above the unticked one.
    address = page.url
    click(page, "••0003")
    try_card(21, response="00")
    wait_for(lambda: "••0021" in client.get(address).text, seconds=60, pause=0.5)
    page.go_back()
    assert verdicts(issuer) == {}, "Enter on a checkbox is no verdict"
    wait_for(lambda: shows(22))
    press(page, "f")
    assert set(verdicts(issuer)) == {f"a{n}" for n in range(22)} - {"a7", "a20"}

    assert page.locator("#cards :checked").count() == 0, "a spared card stays unticked"
    page.get_by_role("link", name="Judged").click()
    page.wait_for_url("**/judged")
    press(page, "u")
    assert (verdicts(issuer), page.locator("#history tr").count()) == ({}, 1 + 20)
    press(page, "f")
    page.goto(address)

    click(page, "Block the device")
    hits = re.findall(r"\d+", page.inner_text("#hits"))
    assert hits == ["7", "21", "21", "21", "00", "20", "18", "0"], "20 frauds, and 18 declines"
    page.get_by_label("Why").fill("card testing")
    press(page, "Enter")
    click(page, "Block the cards")
    page.get_by_label("Why").fill("they work")
    press(page, "Enter")
    assert page.locator("#actions .tag.block").count() == 2
    assert try_card(22) == "decline"
    assert len(Records(issuer).lists.in_force()) == 1 + 3
    assert "••0009" in client.get("/lists").text
    page.goto(str(client.base_url))
    assert page.locator("#attacks").count() == 0, "it is judged and blocked"

    # The night finds the same attack, and does not tell of it again.
    assert fraud("run", "--home", issuer.root).code == 0
    assert issuer.query("select merchant_id, device_id, cards from attacks").rows() == [
        ("m9", "bot", 23)
    ]
    assert webhook.events().count("attack") == 1


@pytest.mark.whole_runs
def test_every_page_is_on_one_site_and_fits_a_phone(trained, serve, page, fraud):
    assert fraud("run", "--home", trained.root).code == 0
    client = serve(trained)
    page.set_viewport_size({"width": 380, "height": 800})
    waiting, seen = ["/", "/search?q=12.5", "/case?transaction=none", "/nowhere", "/?page=x"], set()
    while waiting:
        if (kind := (address := waiting.pop()).partition("=")[0]) in seen:
            continue
        seen.add(kind)
        page.goto(f"{client.base_url}{address}")
        assert page.locator("nav a").count() == 13, address
        assert page.evaluate(UNREADABLE) == [], address
        links = page.locator("a").evaluate_all("all => all.map(a => a.pathname + a.search)")
        waiting += [one for one in links if not one.endswith((".csv", ".json"))]
    assert {"/reports/model.html", "/card?id", "/merchant?id", "/breaches"} < seen
    assert client.get("/reports/exposed_cards.csv").text.startswith('\ufeff"card_id"')
    assert client.get("/reports/..%2Ffraud.toml").status_code == 404

    page.goto(f"{client.base_url}/docs")
    answers = [
        json.loads(subprocess.run(one, shell=True, capture_output=True, check=True).stdout)
        for one in page.locator(".example").all_inner_texts()
    ]
    assert (0 <= answers[0][0]["score"] <= 1, answers[1]) == (True, {"checked": 1})
    assert client.get("/case?transaction=example-1").status_code == 404
