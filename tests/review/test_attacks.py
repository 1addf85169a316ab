import random
from datetime import timedelta

import polars as pl
import pytest

from fraud_assets.review.attacks.finding import write_attacks
from fraud_assets.warehouse.draft import Draft
from tests.support import day

MAPPING = """
[transactions.columns]
transaction_id = "Id"
occurred_at = "Time"
card_id = "Card"
merchant_id = "Shop"
device_id = "Device"
amount = "Amount"
response = "Response"
"""
HEADER = "Id,Time,Card,Shop,Device,Amount,Response"
MINUTE = 1 / 1440


def attempt(at, card, shop, amount=30, declined=False, device=""):
    time = day(at).replace(microsecond=0)
    return (
        time,
        f"{card}-{shop}-{time:%j%H%M%S},{time},c{card},{shop},{device},{amount},{5 * declined:02}",
    )


def everyday(days=40):
    """A hundred payments a day at twenty shops, of which one in twelve is declined."""
    draw = random.Random(0)
    return [
        attempt(n / 100, draw.randrange(500), f"m{n % 20}", declined=n % 12 == 0)
        for n in range(100 * days)
    ]


def burst(at, shop="victim", cards=40, gap=MINUTE / 2, declined=0.9, amount=30, device=""):
    return [
        attempt(at + n * gap, n, shop, amount, n % 10 < 10 * declined, device) for n in range(cards)
    ]


def night(home, *rows):
    home.configure(MAPPING)
    home.deliver(
        f"{len(list(home.inbox.iterdir()))}.csv", HEADER, *(one for _, one in sorted(rows))
    )
    assert not home.accept().refused
    home.load()
    write_attacks((draft := Draft(home)).warehouse)
    draft.publish()
    return home.query("from attacks")


def test_a_burst_of_declines_is_one_attack_though_merchant_and_device_both_see_it(home):
    stray = attempt(20 - 45 * MINUTE, 400, "victim", declined=True)
    found = night(home, *everyday(), stray, *burst(20, device="d"))
    shown = ["kind", "merchant_id", "device_id", "started_at", "cards", "approved_cards"]
    assert found[shown].rows() == [("card testing", "victim", "d", day(20), 40, 4)]


@pytest.mark.parametrize(("honest", "cards"), [(0, 41), (200, 40)], ids=["own", "shared"])
def test_a_card_that_works_after_a_pause_is_the_thiefs_unless_the_device_is_shared(
    home, honest, cards
):
    earlier = [attempt(n / 11, n % 4, "m1", device="d") for n in range(honest)]
    later = [attempt(20 + at * MINUTE, at, "victim", device="d") for at in (45, 300)]
    found = night(home, *everyday(), *earlier, *burst(20, device="d"), *later)
    assert found["cards"].to_list() == [cards]


def test_each_kind_of_card_test_is_found_at_its_own_merchant_or_device(home):
    busy = [attempt(n / 600, n % 450, "busy", declined=n % 11 == 0) for n in range(600 * 12)]
    spread = [attempt(7 + n * MINUTE, n, f"m{n % 20}", 30, True, "bot") for n in range(30)]
    found = night(
        home,
        *everyday(),
        *busy,
        *spread,
        *burst(10, "busy", cards=20, amount=1),
        *burst(13, "approves", declined=0, amount=1),
        *burst(16, "slow", gap=20 * MINUTE),
        *(one for at in range(20, 26) for one in burst(at, "again")),
    )
    assert found.select(pl.coalesce("merchant_id", "device_id")).to_series().to_list() == [
        *("bot", "busy", "approves", "slow"),
        *["again"] * 6,
    ]
    assert found["approved_cards"].to_list() == [0, 2, 40, 4, *[4] * 6]


def test_what_is_normal_for_a_merchant_or_the_issuers_own_fault_is_no_attack(home):
    fares = [one for at in range(40) for one in burst(at + 0.3, "bus", 30, amount=2, declined=0.1)]
    billing = [one for at in (5, 35) for one in burst(at, "streaming", 300, declined=0.3)]
    busy = [(20 + n * MINUTE, n % 450, f"b{n % 6}") for n in range(8 * 1440)]
    outage = [attempt(*one, declined=27 < one[0] < 27.1) for one in busy]
    one_card = [attempt(12 + n * MINUTE, 1, "retries", 1, True) for n in range(60)]
    assert night(home, *everyday(), *fares, *billing, *outage, *one_card).is_empty()


def test_a_monthly_run_of_retries_is_taken_for_an_attack_only_at_first(home):
    retries = [one for at in (5, 35) for one in burst(at, "gym")]
    assert night(home, *everyday(), *retries)["started_at"].to_list() == [day(5)]


def test_a_script_that_takes_turns_at_a_few_merchants_is_no_outage(home):
    rows = [attempt(9 + n * MINUTE / 20, n, f"w{n % 5}", declined=True) for n in range(150)]
    assert night(home, *everyday(), *rows)["attempts"].sum() == 150


def test_one_device_on_many_customers_is_a_takeover_unless_it_always_was(home):
    thief = [attempt(20 + n / 2, n, f"m{n}", 200, device="thief") for n in range(6)]
    family = [attempt(20 + n / 2, n % 4, "m1", device="tablet") for n in range(30)]
    kiosk = [attempt(n / 3, n, "m2", device="kiosk") for n in range(120)]
    found = night(home, *everyday(), *thief, *family, *kiosk)
    assert found["kind", "device_id", "merchant_id", "cards"].rows() == [
        ("account takeover", "thief", None, 6)
    ]


@pytest.mark.parametrize("cut", [20 + 3 * MINUTE, 20 + 12 * MINUTE, 26.2, 60])
def test_a_night_finds_what_a_search_of_all_history_does(home, tmp_path, cut):
    thief = [attempt(22 + n, n, f"m{n}", 200, device="thief") for n in range(9)]
    rows = [*everyday(70), *burst(3), *burst(20, device="d"), *thief]
    night(home, *(one for one in rows if one[0] < day(cut) - timedelta(seconds=1)))
    found = night(home, *(one for one in rows if one[0] >= day(cut) - timedelta(seconds=1)))
    assert found["cards"].to_list() == [40, 40, 9]
    assert found.equals(night(type(home)(tmp_path / "whole"), *rows))
