import csv
import io

import numpy as np
import polars as pl
import pytest

from fraud_assets.base.spreadsheets import as_csv
from fraud_assets.review.attacks.finding import write_attacks
from fraud_assets.review.breaches.tables import to_reissue, write_breaches
from fraud_assets.review.ledger import Ledger
from fraud_assets.warehouse.draft import Draft
from tests.support import MAPPING, START, day

CARDS, SHOPS, DAYS = 1_500, 100, 120
DAY = pl.col("day")


def purchases(draw, shop_of=None):
    """Some cards are far busier than others, and some shops far more popular."""
    card = np.repeat(np.arange(CARDS), draw.poisson(draw.gamma(2, 10, CARDS)))
    shop = shop_of(card) if shop_of else (SHOPS * draw.random(len(card)) ** 2).astype(int)
    return pl.DataFrame({"card": card, "shop": shop, "day": draw.uniform(0, DAYS, len(card))})


def abused(draw, cards, share, first_day):
    """Each card is defrauded with this chance, at one of the shops that only thieves use."""
    cards = cards.unique().sort().filter(draw.random(cards.n_unique()) < share)
    shop, at = draw.integers(500, 530, len(cards)), draw.uniform(first_day, DAYS, len(cards))
    return pl.DataFrame({"card": cards, "shop": shop, "day": at})


def used_at(rows, shop, first, last):
    return rows.filter(DAY.is_between(first, last), shop=shop)["card"]


def searched(home, honest, *frauds):
    rows = pl.concat(
        [honest.with_columns(Fraud=0), pl.concat(frauds).with_columns(Fraud=1)], how="diagonal"
    )
    file = rows.sort("day").select(
        "Fraud",
        Id=pl.format("t{}", pl.int_range(pl.len())),
        Time=(START + pl.duration(seconds=DAY * 86_400)).dt.strftime("%F %T"),
        Card=pl.format("c{}", "card"),
        Shop=pl.format("m{}", "shop"),
        Amount=pl.col("^amount$").fill_null(30) if "amount" in rows.columns else 30,
        Type=pl.lit("purchase"),
        Response=pl.col("response").fill_null("00") if "response" in rows.columns else pl.lit("00"),
    )
    home.configure(MAPPING.replace('card_id = "Card"', 'card_id = "Card"\nresponse = "Response"'))
    home.deliver("all.csv", file.write_csv().encode())
    assert not home.accept().refused
    home.load()
    write_attacks(tables := (draft := Draft(home)).warehouse)
    write_breaches(tables)
    reissue = to_reissue(Ledger(tables))
    draft.publish()
    return home.query("from breached_merchants"), home.query("from exposed_cards"), reissue


def test_a_breach_is_found_with_its_period_and_its_cards_and_explains_its_neighbour_away(home):
    honest = purchases(draw := np.random.default_rng(1))
    exposed = used_at(honest, 10, 40, 60)
    # Most of those who shopped there also went next door.
    next_door = honest.filter(DAY.is_between(40, 60), pl.col("card") % 4 > 0, shop=10)
    honest = pl.concat([honest, next_door.with_columns(shop=pl.lit(400, pl.Int64))])
    victims = abused(draw, exposed, 0.5, 65)
    frauds = pl.concat([victims, abused(draw, honest["card"], 0.05, 0)])
    breaches, cards, reissue = searched(home, honest, frauds)

    ((merchant, first, last, probability),) = breaches[:, :4].rows()
    assert (merchant, probability > 0.99) == ("m10", True)
    assert day(35) <= first <= day(42)
    assert day(58) <= last <= day(66)
    names = {f"c{one}" for one in exposed}
    assert len(names & set(cards["card_id"])) > 0.9 * max(len(names), 0.8 * cards.height)
    assert {f"c{one}" for one in victims["card"]}.isdisjoint(reissue["card_id"])
    assert set(reissue["card_id"]) == set(cards.filter(~pl.col("has_fraud"))["card_id"])
    listed = list(csv.DictReader(io.StringIO(as_csv(reissue).removeprefix("\ufeff"))))
    risks = [float(one["risk"]) for one in listed]
    assert risks == sorted(risks, reverse=True)
    assert risks[0] > 0.99 > risks[-1]


def test_a_card_whose_thief_was_only_declined_is_still_to_be_reissued(home):
    honest = purchases(draw := np.random.default_rng(1))
    victims = abused(draw, used_at(honest, 10, 40, 60), 0.5, 65)
    declined = victims[:10].with_columns(response=pl.lit("05"))
    *_, reissue = searched(home, honest, pl.concat([declined, victims[10:]], how="diagonal"))
    listed = {f"c{one}" for one in victims["card"]} & set(reissue["card_id"])
    assert listed == {f"c{one}" for one in declined["card"]}


def test_two_breaches_are_both_found_and_twin_merchants_share_the_blame(home):
    honest = purchases(draw := np.random.default_rng(2))
    twin = honest.filter(shop=20).with_columns(shop=pl.lit(400, pl.Int64))
    first, second = used_at(honest, 5, 10, 25), used_at(honest, 20, 50, 75)
    frauds = abused(draw, first, 0.5, 30), abused(draw, second, 0.5, 80)
    breaches, _, _ = searched(home, pl.concat([honest, twin]), *frauds)
    assert dict(breaches["merchant_id", "probability"].rows()) == pytest.approx(
        {"m5": 1, "m20": 0.5, "m400": 0.5}, abs=0.01
    )


@pytest.mark.parametrize("seed", range(3))
def test_busy_cards_at_popular_merchants_are_no_breach(home, seed):
    honest = purchases(draw := np.random.default_rng(seed))
    # A card's risk is in proportion to its use.
    frauds = abused(draw, honest["card"].sample(400, seed=seed), 1, 0)
    assert [one.height for one in searched(home, honest, frauds)] == [0, 0, 0]


def test_the_neighbours_of_a_terminal_that_defrauds_its_own_customers_are_no_breach(home):
    draw = np.random.default_rng(4)
    honest = purchases(draw, lambda card: card // 50 * 5 + draw.integers(5, size=len(card)))
    is_fraud = (pl.col("shop") == 7) & DAY.is_between(60, 90)
    assert searched(home, honest.filter(~is_fraud), honest.filter(is_fraud))[0].is_empty()


def test_the_merchant_of_a_card_test_is_no_breach(home):
    honest = purchases(draw := np.random.default_rng(5)).with_columns(amount=pl.lit(30, pl.Int64))
    tests = pl.DataFrame(
        {
            "card": range(60),
            "shop": [400] * 60,
            "day": 50 + np.arange(60) / 2_000,
            "amount": [1] * 60,
        }
    )
    frauds = pl.concat(
        [abused(draw, tests["card"], 0.7, 52), abused(draw, honest["card"], 0.05, 0)]
    )
    breaches, _, _ = searched(home, pl.concat([honest, tests]), frauds)
    assert (breaches.height, home.value("select merchant_id from attacks")) == (0, "m400")


def test_a_wave_of_fraud_in_one_town_is_not_blamed_on_its_favourite_shop(home):
    draw = np.random.default_rng(6)
    honest = purchases(draw, lambda card: card % 6 * 20 + (20 * draw.random(len(card)) ** 2) // 1)
    honest = honest.cast({"shop": int})
    town = honest.filter(pl.col("card") % 6 == 0)["card"]
    frauds = abused(draw, town, 0.3, 80), abused(draw, honest["card"], 0.03, 0)
    assert searched(home, honest, *frauds)[0].is_empty()


def test_a_thiefs_small_payment_just_before_the_fraud_is_no_exposure(home):
    honest = purchases(draw := np.random.default_rng(7))
    frauds = abused(draw, honest["card"], 0.08, 5)
    probes = frauds.head(60).with_columns(DAY - 1, shop=pl.lit(400, pl.Int64))
    assert searched(home, pl.concat([honest, probes]), frauds)[0].is_empty()


def test_a_merchant_can_be_breached_twice(home):
    honest = purchases(draw := np.random.default_rng(8))
    frauds = [
        abused(draw, used_at(honest, 2, at, at + 8), share, at + 12)
        for at, share in ((5, 0.9), (90, 0.4))
    ]
    breaches, _, _ = searched(home, honest, *frauds, abused(draw, honest["card"], 0.05, 0))
    assert breaches["merchant_id"].to_list() == ["m2", "m2"]
