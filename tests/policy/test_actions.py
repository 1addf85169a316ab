"""The order in which lists, rules and the score decide, and what a rule may be."""

import tomllib
from datetime import timedelta
from itertools import product

import polars as pl
import pytest

from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import IS_REVERSAL, reverses
from fraud_assets.decisions.policy.actions import Decider
from fraud_assets.decisions.policy.lists import Lists
from fraud_assets.decisions.policy.rules import Rules
from fraud_assets.ingest.cards import masked_note
from fraud_assets.records.lists import ListEntry
from fraud_assets.settings import read_policy
from fraud_assets.settings.policy import Rule
from tests.support import VISA, day

ROW = {
    "transaction_id": "t",
    "card_id": "c1",
    "merchant_id": "m1",
    "merchant_country": "us",
    "ip_address": "ip_0",
    "type": "purchase",
    "amount": 20.0,
    "ratio": 1.0,
    "score": 0.01,
    "is_alert": False,
}
COLUMNS = pl.DataFrame([ROW]).schema
MID = "701874220424816"
BANDS = "[actions]\nchallenge = 0.5\ndecline = 0.9\n"


def rule(name, when, action, more=""):
    return f'[rules.{name}]\nwhen = "{when}"\naction = "{action}"\n{more}\n'


def entry(number, kind, column, value, ends_at=None):
    return ListEntry(number, kind, column, value, "a", "why", day(0), ends_at, None, None)


def rulings(settings, *changes, entries=()):
    policy = read_policy(tomllib.loads(settings))
    decider = Decider(policy, Rules(policy.rules, COLUMNS), COLUMNS, 1, Lists(entries))
    rows = [ROW | one for one in changes]
    live, by_night = (decider.rulings(one, day(1)) for one in (rows, pl.DataFrame(rows, COLUMNS)))
    assert live == by_night
    return live


def actions(*given, **more):
    return [one.action for one in rulings(*given, **more)]


def alert(score, **changes):
    return {"score": score, "is_alert": True, **changes}


def test_with_nothing_configured_an_alert_is_reviewed_and_nothing_is_declined():
    assert actions("", {}, alert(1.0), {"score": None}) == ["approve", "review", "approve"]


def test_each_band_begins_at_its_score():
    assert actions(BANDS, alert(0.49), alert(0.5), alert(0.9)) == ["review", "challenge", "decline"]


def test_a_list_outranks_a_rule_and_a_rule_the_score():
    settings = (
        BANDS + rule("small", "amount < 5", "approve") + rule("big", "amount > 99", "decline")
    )
    entries = [entry(1, "allow", "card_id", "trusted"), entry(2, "block", "merchant_id", "bad")]
    found = rulings(
        settings,
        alert(0.99, amount=1),
        alert(0.99, amount=100, card_id="trusted"),
        {"amount": 1, "merchant_id": "bad"},
        {"card_id": "trusted", "merchant_id": "bad"},
        entries=entries,
    )
    assert [(one.action, one.decided_by, one.list_entry, one.rules) for one in found] == [
        ("approve", "rule", None, ("small",)),
        ("approve", "list", 1, ("big",)),
        ("decline", "list", 2, ("small",)),
        ("decline", "list", 2, ()),
    ]
    assert not any(one.needs_review for one in found)


def test_the_strictest_rule_decides_and_a_shadow_rule_is_only_recorded():
    settings = rule("a", "true", "approve") + rule("b", "amount > 1", "challenge")
    (found,) = rulings(settings + rule("c", "true", "decline", "shadow = true"), {})
    assert (found.action, found.rules) == ("challenge", ("a", "b", "c"))


def test_an_entry_ends_at_its_time_and_a_country_has_any_letter_case():
    ended, holding = (
        entry(1, "block", "merchant_country", "US", day(1) + timedelta(n)) for n in (0, 1)
    )
    assert (actions("", {}, entries=[ended]), actions("", {}, entries=[holding])) == (
        ["approve"],
        ["decline"],
    )


@pytest.mark.parametrize("count", [1, 300], ids=["a request", "a night"])
def test_a_missing_or_odd_value_fires_no_rule(count):
    settings = rule("a", "ratio > 5", "decline") + rule(
        "b", "not (merchant_id::int < 5)", "decline"
    )
    odd = [{"ratio": one} for one in (None, float("nan"), float("inf"))]
    assert set(actions(settings, *odd * count)) == {"approve"}
    assert actions(settings, {"ratio": 6}, {"merchant_id": "7"}) == ["decline"] * 2


def test_a_merchant_id_may_pass_for_a_card_number():
    assert masked_note(MID) != MID
    assert actions(rule("a", f"merchant_id = '{MID}'", "review"), {"merchant_id": MID}) == [
        "review"
    ]


def test_python_and_sql_agree_on_what_a_reversal_is():
    rows = list(product((None, "purchase", "reversal", "refund"), (-1, 0, 1)))
    in_sql = pl.DataFrame(rows, ["type", "amount"], orient="row").select(pl.sql_expr(IS_REVERSAL))
    assert in_sql.to_series().to_list() == [reverses(*row) for row in rows]


def test_a_reversal_is_never_held_up():
    blocked = [entry(1, "block", "card_id", "c1")]
    given = {"type": "reversal"}, alert(0.99, type="reversal"), {"type": "refund", "amount": -5}
    assert actions(BANDS, *given, entries=blocked) == ["approve", "review", "decline"]


def test_the_control_group_takes_its_share_of_small_declines_by_score_only():
    settings = BANDS + "control_share = 0.2\ncontrol_max_amount = 50\n"
    settings += rule("r", "merchant_id = 'ruled'", "decline")

    def many(**changes):
        rows = (alert(0.95, transaction_id=f"t{n}", **changes) for n in range(2_000))
        return rulings(settings, *rows, entries=[entry(1, "block", "card_id", "blocked")])

    drawn = many(amount=50)
    assert {one.control_chance for one in drawn} == {0.2}
    assert sum(one.action == "approve" for one in drawn) == pytest.approx(400, abs=50)
    for others in (many(amount=50.01), many(card_id="blocked"), many(merchant_id="ruled")):
        assert {(one.action, one.control_chance) for one in others} == {("decline", None)}


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("amount >", "not SQL"),
        ("amount", "true or false"),
        ("amount = 'many'", "convert"),
        ("amont > 5", 'did you mean "amount"'),
        ("response = '05'", "not known yet"),
        ("is_fraud", "not known yet"),
        ("(select count(*) from read_csv('fraud.toml')) > 0", "one row"),
        ("exists (from given)", "one row"),
        ("count(*) over () > 1", "one row"),
        ("sum(amount) > 1", "one row"),
        ("unnest([true, false])", "one row"),
        ("amount > $1", "one row"),
        ("true) from given; select (true", "not SQL"),
        ("true) where (false", "syntax"),
        (f"merchant_id = '{VISA}'", "card number"),
        ("ago(interval 1 day) > '2024-01-01'", "another value"),
        ("random() < 0.5", "another value"),
        ("ip_address = '10.0.0.1'", "tokens"),
        (f"card_id = '{VISA}'", "card number"),
        (f"card_id '{VISA}' '{VISA}'", "not SQL"),
    ],
)
def test_a_rule_that_is_no_condition_on_one_row_is_refused(when, cause):
    with pytest.raises(FraudError, match=cause) as refusal:
        Rules({"mine": Rule(when=when, action="review")}, COLUMNS)
    assert "rules.mine.when" in str(refusal.value)
    assert VISA not in str(refusal.value)
