"""Any declaration equals its definition, sees nothing of the future, and names its mistakes."""

import re
import tomllib
from statistics import fmean

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fraud_assets.base.errors import FraudError
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.features.history import history_features
from fraud_assets.features.probe import history_definitions, probe_history
from fraud_assets.settings import validate
from tests import logs
from tests.declarations import DECLARATIONS, OF, WHERE, with_parties
from tests.histories import DAY, EVENTS, features_of, tables

SEED = st.integers(0, 999)


def computed(rows, labels, declarations):
    """Without the card and the merchant as entities, only the declarations take time."""
    given = validate({"features": declarations})
    catalogue = Catalogue.of(given, rows.drop("customer_id").schema, ["card_id", "merchant_id"])
    return history_features(catalogue, rows, labels).select(list(declarations))


def by_definition(rows, place, declared):
    this, window = rows[place], {None: float("inf"), "1s": 1, "1h": 3_600, "7d": 7 * DAY}
    key = [this[name] for name in declared["per"]]
    if not any(key):
        return None
    kind, value, meets = declared["aggregate"], OF[declared.get("of")], WHERE[declared.get("where")]
    is_earlier_only = kind == "seconds_since" or "is_declined" in declared.get("where", "")
    found = [
        row
        for row in rows[: place + (not is_earlier_only)]
        if [row[name] for name in declared["per"]] == key
        and (this["occurred_at"] - row["occurred_at"]).total_seconds()
        < window[declared.get("window")]
        and meets(row)
        and value(row) is not None
    ]
    values = list(map(value, found))
    if kind == "seconds_since":
        return (this["occurred_at"] - found[-1]["occurred_at"]).total_seconds() if found else None
    if kind in ("count", "distinct", "sum"):
        return {"count": len, "distinct": lambda all_: len(set(all_)), "sum": sum}[kind](values)
    return {"mean": fmean, "max": max}[kind](values) if values else None


@settings(max_examples=60)
@given(EVENTS, SEED, DECLARATIONS)
def test_a_declaration_agrees_with_brute_force(events, seed, declarations):
    transactions, labels = tables(events)
    rows = with_parties(transactions, seed)
    features, plain = computed(rows, labels, declarations), rows.rows(named=True)
    for name, declared in declarations.items():
        expected = [by_definition(plain, place, declared) for place in range(rows.height)]
        assert features[name].to_list() == [
            one and pytest.approx(float(one)) for one in expected
        ], declared


@given(EVENTS, SEED, DECLARATIONS, st.integers(1, 7))
def test_no_feature_of_any_entity_sees_later_rows_its_own_response_or_unknown_labels(
    events, seed, declarations, place
):
    transactions, labels = tables(events)
    rows = with_parties(transactions, seed)
    given = validate({"features": declarations, "entities": {"pair": ["shop", "device_id"]}})
    own, now = rows.select("transaction_id", "occurred_at").row(place)
    is_own = pl.col("transaction_id") == own
    past = rows.head(place + 1).with_columns(pl.col("is_declined") ^ is_own)
    known = labels.filter(pl.col("known_at") <= now, ~is_own)
    catalogue = Catalogue.of(given, rows.schema)
    whole, alone = (history_features(catalogue, *one) for one in ((rows, labels), (past, known)))
    assert_frame_equal(whole.head(place + 1), alone, check_exact=True)


def test_a_device_links_cards_and_a_customer_outlasts_a_card():
    events = [
        (0, "old", "m", 5, {DAY: True}),
        (2 * DAY, "other", "m", 5, {}),
        (3 * DAY, "old", "m", 5, {}),
    ]
    transactions, labels = tables([*events, (4 * DAY, "reissued", "n", 20, {})])
    rows = transactions.with_columns(
        customer_id=pl.Series(["ada", "bob", "ada", "ada"]),
        device_id=pl.Series(["d", "d", "d", None]),
        wallet=pl.Series(["x", "x", "x", "y"]),
    )
    expected = {
        "device_frauds_on_other_cards": [0, 1, 0, None],
        "device_known_frauds": [0, 1, 1, None],
        "device_distinct_customers_30d": [1, 2, 2, None],
        "is_new_device_for_customer": [True, True, False, None],
        "is_new_wallet_for_customer": [True, True, False, True],
        "customer_count_7d": [1, 1, 2, 3],
        "customer_days_since_fraud": [None, None, 3, 4],
        "amount_to_customer_usual": [None, None, 1, 4],
        "amount_to_usual": [None, None, 1, None],
        "device_fraud_rate": [pytest.approx(one) for one in (0.01, 0.1, 0.1)] + [None],
    }
    assert features_of(rows, labels).select(list(expected)).to_dict(as_series=False) == expected


def digests(text):
    rows = with_parties(tables([(0, "c", "m", 5, {})])[0], 0)
    given = validate(tomllib.loads(text))
    found = history_definitions(Catalogue.of(given, rows.schema), given)
    return {name: one.digest for name, one in found.items()}


def test_only_a_change_of_meaning_retires_the_models_that_read_a_feature():
    text = '[entities]\npair = ["shop", "device_id"]\n'
    text += '[features.f]\nper = "pair"\naggregate = "count"\n'
    first = digests(text + 'where = "amount < 5"')
    assert digests(text + 'where = "AMOUNT<5"\nsays = "so {}"') == first
    assert digests("").items() <= first.items()
    other = digests(text + 'where = "amount < 6"')
    assert [name for name in first if other[name] != first[name]] == ["f"]
    other = digests(text.replace("device_id", "category") + 'where = "amount < 5"')
    assert {name for name in first if other[name] != first[name]} == first.keys() - digests(
        ""
    ).keys()


@pytest.mark.parametrize(
    ("lines", "wrong", "cause"),
    [
        ('per = "crad_id"', "per", 'did you mean "card_id"'),
        ('per = "response"', "per", "not known yet"),
        ('aggregate = "median"', "aggregate", "seconds_since"),
        ('aggregate = "sum"', "[features.mine]", 'of = "amount"'),
        ('aggregate = "sum"\nof = "type"', "of", "needs a number"),
        ('window = "7 weeks"', "window", '"7d"'),
        ('windw = "7d"', "windw", 'did you mean "window"'),
        ('says = "many"', "says", "{}"),
        ('where = "amount <"', "where", "not SQL"),
        ('where = "amount"', "where", "true or false"),
        ('where = "amout < 5"', "where", 'did you mean "amount"'),
        ("where = \"shop = 'm1'\"", "where", "merchant_id"),
        ('where = "is_fraud"', "where", "label"),
        ('where = "settled_amount > 0"', "where", "future"),
        ('where = "amount > avg(amount) over ()"', "where", "one row only"),
        ('where = "amount > (select 1)"', "where", "one row only"),
        ('where = "max(amount) > 5"', "where", "one row only"),
        ('where = "random() < 0.5"', "where", "another value each time"),
        ('[features.card_count_1d]\nper = "card"\naggregate = "count"', "[features.card", "taken"),
        ('[features.hour]\nper = "card"\naggregate = "count"', "[features.hour", "taken"),
        ('[features.amount]\nper = "card"\naggregate = "count"', "[features.amount", "taken"),
        ("[feature.other]", "[feature.other", 'did you mean "features"'),
        ('per = "device"', "per", "map device_id"),
        ('where = ""', "where", "at least 1"),
        ('where = "age(occurred_at) > interval 1 day"', "where", "another value each time"),
        ('[entities]\npair = ["Card", "Shopp"]', "pair", "no column"),
        ('[entities]\nplastic = "Card"', "plastic", "the entity card already"),
    ],
)
def test_a_mistake_is_named_with_its_line(home, lines, wrong, cause):
    logs.configure(home)
    home.deliver("a.csv", logs.HEADER, logs.auth("a", 0, 5))
    home.accept()
    usual = [
        one for one in ('per = "card"', 'aggregate = "count"') if not lines.startswith(one[:3])
    ]
    text = "\n".join([home.settings_file.read_text(), "[features.mine]", *usual, lines])
    home.configure(text)
    with pytest.raises(FraudError) as mistake:
        home.load()
    number = max(n for n, line in enumerate(text.splitlines(), 1) if line.startswith(wrong))
    assert re.search(rf"fraud.toml, line {number}\b", str(mistake.value))
    assert cause in str(mistake.value)


def test_patterns_take_unmapped_columns_and_an_entity_waits_for_its_own(home):
    declared = '[entities]\npair = ["V1", "Card"]\nlater = ["Vast"]'
    logs.configure(home, 'extra = ["v*", "*d"]', f"{logs.COLUMNS}\n{declared}")
    rows = (f"{logs.auth(f't{n}', n, 5)},{value},7,0,x" for n, value in enumerate(("", "1", "")))
    home.deliver("a.csv", f"{logs.HEADER},V1,V_2,Fraud,Other", *rows)
    home.accept()
    home.load()
    extras = home.query("""select name from feature_definitions where "group" = 'extra'""")
    assert extras["name"].to_list() == ["v1", "v_2"]
    assert home.query("from features")["pair_count_7d"].to_list() == [1, 1, 2]
    assert "later_count_7d" not in home.query("from features")


def test_a_feature_without_its_column_is_noted_as_waiting():
    given = {"mine": {"per": "card", "aggregate": "max", "of": "V11"}}
    settings = validate({"features": given, "transactions": {"extra": ["V*"]}})
    assert Catalogue.of(settings, probe_history(settings)[0].schema).waiting == {"mine": "V11"}


def test_no_text_can_be_compared_with_a_token():
    rows, labels = probe_history(validate({}))
    mine = {"per": ["device_id"], "aggregate": "count"}
    with pytest.raises(FraudError, match="tokens"):
        computed(rows, labels, {"mine": mine | {"where": "ip_address like '10.%'"}})
    where = "ip_address is not null and amount > 0"
    assert computed(rows, labels, {"mine": mine | {"where": where}})["mine"].min() == 1


def test_a_value_that_the_sql_cannot_convert_counts_as_missing():
    rows, labels = probe_history(validate({}))
    rows = rows.head(3).with_columns(device_id=pl.lit("d"), category=pl.Series(["7", "SW1A", "9"]))
    mine = {"per": ["device_id"], "aggregate": "count", "where": "category::int > 5"}
    assert computed(rows, labels.head(3), {"mine": mine})["mine"].to_list() == [1, 1, 2]


def test_long_ids_stay_apart_and_zero_has_one_sign(home):
    declared = '[entities]\naccount = "Acct"\nlevel = "Level"'
    logs.configure(home, 'extra = ["Acct", "Level"]', f"{logs.COLUMNS}\n{declared}")
    rows = (f"{logs.auth(f't{n}', n, 5)},91000000000000000{n},{'-' * n}0.0" for n in range(2))
    home.deliver("a.csv", f"{logs.HEADER},Acct,Level", *rows)
    home.accept()
    home.load()
    counts = home.query("select account_count_7d, level_count_7d from features")
    assert counts.rows() == [(1, 1), (1, 2)]


@pytest.mark.parametrize(
    ("header", "value", "cause"),
    [
        ("chargeback_amount", "5", "looks like a label"),
        ("contact", "ada@example.org", "holds addresses"),
        ("client", "10.0.0.1", "holds addresses"),
        ("client", "2001:db8::1", "holds addresses"),
    ],
)
def test_a_pattern_takes_neither_labels_nor_addresses(home, header, value, cause):
    logs.configure(home, 'extra = ["c*"]')
    home.deliver("a.csv", f"{logs.HEADER},{header}", f"{logs.auth('a', 0, 5)},{value}")
    assert cause in home.refusal()
