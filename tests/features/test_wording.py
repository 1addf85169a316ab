"""Reasons are sentences that an analyst can read aloud."""

import pytest

from fraud_assets.features.build import build_features
from fraud_assets.features.probe import probe_history
from fraud_assets.features.wording import Wording
from fraud_assets.settings import Settings
from tests.histories import shipped_queries


@pytest.fixture(scope="module")
def built():
    return build_features(*probe_history(Settings()), shipped_queries(), Settings())


@pytest.mark.parametrize(
    ("name", "value", "others", "said"),
    [
        ("card_hours_since_last", 0.0022, {}, "this card was last used 8 seconds ago"),
        ("card_hours_since_last", 30.0, {}, "this card was last used 30 hours ago"),
        ("card_hours_since_last", None, {}, "this card has not been used before"),
        ("card_days_since_fraud", 0.01, {}, "this card's last known fraud was 14 minutes ago"),
        ("card_count_7d", 1, {}, "this card has 1 transaction in the last 7 days"),
        (
            "card_count_1h",
            4,
            {"card_count_30d": 9},
            "4 transactions in the last hour, and 9 in 30 days",
        ),
        ("card_known_frauds", 0, {}, "this card has no known frauds"),
        ("card_known_frauds", 1, {}, "this card has 1 known fraud"),
        (
            "merchant_fraud_rate_7d",
            1.0,
            {"merchant_known_count_7d": 7},
            "all 7 labels that this merchant got in the last 7 days say fraud",
        ),
        (
            "merchant_fraud_rate_1d",
            0.25,
            {"merchant_known_count_1d": 8},
            "2 of the 8 labels that this merchant got in the last day say fraud",
        ),
        (
            "merchant_fraud_rate_1d",
            0.25,
            {},
            "25% of the labels that this merchant got in the last day say fraud",
        ),
        (
            "merchant_fraud_rate_1d",
            1.0,
            {"merchant_known_count_1d": 1},
            "the only label that this merchant got in the last day says fraud",
        ),
        ("cvv_matches", False, {}, "the CVV does not match"),
        ("km_from_home", None, {}, "the merchant's place, or the cardholder's home, is not known"),
        (
            "amount",
            870.5,
            {"card_usual_amount": 23.4},
            "the amount is 870.50, where this card's usual is 23.40",
        ),
        ("amount", 870.5, {"card_usual_amount": None}, "the amount is 870.50"),
        ("amount_to_usual", 37.2, {"card_usual_amount": 23.4}, "37× this card's usual of 23.40"),
        ("amount_z_score", -1.25, {}, "1.2 deviations below this card's usual"),
        ("hour", 3, {}, "the time of day is 03:00–03:59"),
    ],
)
def test_a_value_is_said_in_plain_words(built, name, value, others, said):
    wordings = {one.name: one.wording for one in built.definitions}
    assert wordings[name].sentence(value, others, wordings).endswith(said)


def test_every_shipped_feature_has_a_short_title_a_unit_and_whole_sentences(built):
    wordings = {one.name: one.wording for one in built.definitions}
    for name, wording in wordings.items():
        column = built.table[name]
        assert 0 < len(wording.title) <= 45, name
        assert wording.unit or not column.dtype.is_numeric(), name
        for row in built.table.gather_every(37).rows(named=True):
            said = wording.sentence(row[name], row, wordings) + wording.comment()
            assert not any(
                odd in said for odd in ("…", "{", "[", "None", "not so that", " 1 days")
            ), said


def test_a_users_sentence_needs_nothing_more():
    wording = Wording("this address was used in {} countries").completed("mine_7d", is_count=True)
    assert wording.sentence(1, {}, {}) == "this address was used in 1 country"
    assert wording.sentence(None, {}, {}) == "there is no value for “Mine, 7 days”"


@pytest.mark.parametrize(
    ("says", "value", "said"),
    [
        ("risky adds up to {} for this card", 1, "risky adds up to 1 for this card"),
        ("{} of this card's payments were declined", 1, "1 of this card's payments was declined"),
        ("{} of its payments were declined", 0, "none of its payments were declined"),
        ("{} cards were used on this device", 1, "1 card was used on this device"),
        ("it has {} cookies", 1, "it has 1 cookie"),
        ("it has {} different IP addresses", 1, "it has 1 different IP address"),
    ],
)
def test_nouns_and_verbs_agree_with_a_count(says, value, said):
    assert Wording(says, unit="count").sentence(value, {}, {}) == said


def test_a_row_without_an_entity_says_only_that(built):
    wordings = {one.name: one.wording for one in built.definitions}
    row = {one.name: None for one in built.definitions if one.group == "ip_address"}
    said = {wordings[name].sentence(None, row, wordings) for name in row}
    assert said == {"the transaction names no IP address"}
