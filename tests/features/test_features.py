import math
from statistics import fmean, pstdev

import polars as pl
import pytest
from hypothesis import given, settings

from fraud_assets.base.errors import FraudError
from fraud_assets.features.build import build_features
from fraud_assets.features.card import WINDOWS
from fraud_assets.features.rows import parse_queries
from fraud_assets.quality.schemas import check_features, check_scores
from fraud_assets.settings import Settings
from tests.histories import DAY, EVENTS, features_of, shipped_queries, tables


class BruteForce:
    """The history features by their definitions, one row at a time."""

    def __init__(self, events):
        self.rows = []
        for second, card, merchant, amount, beliefs in sorted(events, key=lambda event: event[0]):
            row = {"time": second, "card": card, "merchant": merchant, "amount": amount}
            self.rows.append(row | {"beliefs": beliefs, "category": amount > 6})
            self.rows[-1]["expected"] = self.of_card() | self.of_merchant()

    def history(self, key):
        return [row for row in self.rows if row[key] == self.rows[-1][key]]

    def labelled(self, key):
        """The rows with a label in force, each with the label and its age."""
        now = self.rows[-1]["time"]
        for row in self.history(key):
            if known := [delay for delay in row["beliefs"] if row["time"] + max(delay, 1) <= now]:
                age = now - row["time"] - max(*known, 1)
                yield row | {"is_fraud": row["beliefs"][max(known)], "age": age}

    def days_since(self, rows):
        return min(((self.rows[-1]["time"] - row["time"]) / DAY for row in rows), default=None)

    def against(self, amounts):
        mean, amount = fmean(amounts) if amounts else None, self.rows[-1]["amount"]
        spread = max(pstdev(amounts), mean / 10) if len(amounts) > 1 else None
        return amount / mean if mean else None, (amount - mean) / spread if spread else None

    def of_card(self):
        this, rows = self.rows[-1], self.history("card")
        this["is_outlier"] = False
        if this["card"] is None:
            return {}
        labelled, earlier = list(self.labelled("card")), rows[:-1]
        frauds = [row for row in labelled if row["is_fraud"]]
        to_genuine, genuine_z = self.against(
            [row["amount"] for row in labelled if not row["is_fraud"]]
        )
        this["is_outlier"] = (genuine_z or 0) > 3
        to_usual, z_score = self.against([row["amount"] for row in earlier])
        alike = [row["amount"] for row in earlier if row["category"] == this["category"]]
        expected = {
            "amount_to_usual": to_usual,
            "amount_z_score": z_score,
            "amount_to_genuine": to_genuine,
            "amount_genuine_z_score": genuine_z,
            "amount_to_usual_in_category": self.against(alike)[0],
            "card_known_frauds": len(frauds),
            "card_days_since_fraud": self.days_since(frauds),
            "card_days_since_outlier": self.days_since(row for row in earlier if row["is_outlier"]),
            "card_outliers_7d": sum(
                row["is_outlier"] for row in rows if this["time"] - row["time"] < 7 * DAY
            ),
            "card_previous_amount_2": rows[-3]["amount"] if len(rows) > 2 else None,
            "card_hours_since_last": self.days_since(earlier) * 24 if earlier else None,
            "is_first_time_at_merchant": all(
                row["merchant"] != this["merchant"] for row in earlier
            ),
        }
        this["is_new"] = expected["is_first_time_at_merchant"]
        windows = {"1h": 3_600, "6h": DAY / 4, "1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY}
        for name, window in windows.items():
            recent = [row for row in rows if this["time"] - row["time"] < window]
            amounts = [row["amount"] for row in recent]
            if name == "6h":
                expected["card_new_merchants_6h"] = sum(row["is_new"] for row in recent)
                has_spread = len(amounts) > 1 and any(amounts)
                variation = pstdev(amounts) / fmean(amounts) if has_spread else None
                expected["card_amount_variation_6h"] = variation
            expected[f"card_count_{name}"] = len(amounts)
            expected[f"card_mean_amount_{name}"] = fmean(amounts)
            expected[f"card_max_amount_{name}"] = max(amounts)
        expected["card_last_day_share"] = expected["card_count_1d"] / expected["card_count_30d"]
        expected["amount_to_previous"] = self.against([row["amount"] for row in earlier[-1:]])[0]
        return expected

    def of_merchant(self):
        labelled = list(self.labelled("merchant"))
        frauds = [row for row in labelled if row["is_fraud"]]
        normal = [row for row in frauds if not row["is_outlier"]]
        expected = {
            "merchant_days_since_fraud": self.days_since(frauds),
            "merchant_days_since_genuine": self.days_since(
                row for row in labelled if not row["is_fraud"]
            ),
            "merchant_days_since_normal_fraud": self.days_since(normal),
            "merchant_normal_frauds_7d": sum(row["age"] < 7 * DAY for row in normal),
        }
        for days in (1, 7, 30):
            labels = [row["is_fraud"] for row in labelled if row["age"] < days * DAY]
            expected[f"merchant_known_count_{days}d"] = len(labels)
            expected[f"merchant_fraud_rate_{days}d"] = fmean(labels or [0])
        return expected


@settings(max_examples=60)
@given(EVENTS)
def test_the_fast_features_agree_with_brute_force(events):
    features = features_of(*tables(events))
    for row, found in zip(BruteForce(events).rows, features.rows(named=True), strict=True):
        for name, value in row["expected"].items():
            assert found[name] == (value and pytest.approx(value, rel=1e-5, abs=1e-6)), name


def test_the_usual_hour_is_a_mean_around_the_clock():
    events = [(hours * 3_600, "c", "m", 5, {}) for hours in (23, 25, 27 + 24)]
    apart = features_of(*tables(events))["hours_from_usual_hour"]
    assert apart.to_list() == [None, pytest.approx(2, abs=0.01), pytest.approx(3, abs=0.01)]


def test_a_fraud_reported_after_forty_days_counts_from_day_forty():
    events = [(0, "c", "m", 5, {7 * DAY: False, 40 * DAY: True})]
    events += [(days * DAY, "d", "m", 5, {}) for days in (6, 8, 39, 40, 71)]
    features = features_of(*tables(events)).slice(1)
    assert features["merchant_known_count_30d"].to_list() == [0, 1, 0, 1, 0]
    assert features["merchant_fraud_rate_30d"].to_list() == [0, 0, 0, 1, 0]
    assert features["merchant_days_since_fraud"].to_list() == [None, None, None, 40, 71]
    assert features["merchant_days_since_genuine"].to_list() == [None, 8, 39, None, None]


def test_a_run_of_frauds_starts_after_a_genuine_label_and_ends_with_one():
    labels = [True, False, True, True, False, None]
    events = [
        (n * DAY, "c", "m", 5, {} if label is None else {DAY: label})
        for n, label in enumerate(labels)
    ]
    features = features_of(*tables([*events, (9 * DAY, "c", "n", 5, {})]))
    assert features["merchant_fraud_run_length"].to_list() == [0, 1, 0, 1, 2, 0, 0]
    assert features["merchant_days_into_fraud_run"].to_list() == [None, 1, None, 1, 2, None, None]


def test_places_are_measured_in_kilometres():
    transactions, labels = tables([(n, "c", "m", 5, {}) for n in range(3)])
    places = transactions.with_columns(
        merchant_latitude=0.0,
        merchant_longitude=pl.Series([179.5, -179.5, 178.0]),
        home_latitude=0.0,
        home_longitude=178.0,
    )
    last, degree = features_of(places, labels).row(-1, named=True), 6_371 * math.pi / 180
    assert last["km_from_home"] == 0
    assert last["km_from_usual_place"] == pytest.approx(2 * degree, rel=0.01)
    assert last["card_place_deviation_km"] == pytest.approx(degree / 2, rel=0.01)


def test_rows_without_a_card_have_no_card_history():
    features = features_of(
        *tables([(0, None, "m", 5, {}), (1, None, "m", 5, {}), (2, "c", "m", 5, {})])
    )
    assert features["card_count_1d"].to_list() == [None, None, 1]


def test_a_feature_exists_when_its_inputs_do_and_each_is_described():
    transactions, labels = tables([(0, "c", "m", 5, {})])
    built = build_features(transactions, labels, shipped_queries(), Settings())
    assert all(one.wording.says != one.name.replace("_", " ") for one in built.definitions)
    fewer = features_of(transactions.drop("credit_limit", "home_latitude"), labels)
    assert set(built.table.columns) - set(fewer.columns) == {
        "amount_to_credit_limit",
        "credit_in_use",
        "km_from_home",
    }


def with_query(text):
    events = [(n * 60, "c", "m", n + 1, {}) for n in range(20)]
    return build_features(*tables(events), parse_queries({"mine": text}), Settings())


def select(columns):
    return f"select transaction_id,\n{columns}\nfrom cleaned_transactions"


def test_one_sql_column_is_a_feature_whose_meaning_ignores_layout_and_comments():
    built = with_query(select("-- a round amount\namount % 10 = 0 as is_round"))
    assert built.table["is_round"].sum() == 2
    assert built.leaks == []
    first = built.definitions[0]
    assert first.wording.says == "a round amount"
    assert (
        with_query(select("1 as one, amount%10=0 AS is_round")).definitions[1].digest
        == first.digest
    )
    assert with_query(select("amount % 5 = 0 as is_round")).definitions[0].digest != first.digest


def test_a_sql_features_digest_is_of_its_own_words_and_so_outlives_duckdbs_versions():
    def digest_of(columns):
        return {one.name: one.digest for one in with_query(select(columns)).definitions}["x"]

    plain = digest_of("category is distinct from 'a, b' as x")
    assert plain == "44bb5b0651e84ced"
    assert (
        digest_of("[1, 2][1] as y, CATEGORY /* , */ is distinct from 'a, b' as x, 2 as z") == plain
    )
    assert digest_of("category is distinct from 'A, b' as x") != plain
    assert digest_of("1 as y, y + 1 as x") != digest_of("2 as y, y + 1 as x")


def test_a_meaning_changes_with_the_code_or_the_setting_behind_it(monkeypatch):
    def meanings(**given):
        built = build_features(
            *tables([(0, "c", "m", 5, {})]), shipped_queries(), Settings(**given)
        )
        return {(one.name, one.digest) for one in built.definitions}

    def changed(**given):
        return {name for name, _ in meanings(**given) - before}

    before = meanings()
    assert changed(train_days=3) == set()
    assert "amount" in changed(transactions={"minor_units": 2})
    assert changed(transactions={"columns": {"category": "Other"}}) == {
        name for name, _ in before if "category" in name
    }
    for column in ("card_id", "card_number"):
        remapped = changed(transactions={"columns": {column: "Other"}})
        assert {"card_count_1h", "merchant_normal_frauds_7d"} <= remapped
        assert remapped.isdisjoint({"amount", "merchant_count_1d"})
    remapped = changed(transactions={"columns": {"merchant_id": "Other"}})
    assert {"merchant_count_1d", "is_first_time_at_merchant"} <= remapped
    assert "card_count_1h" not in remapped
    assert changed(multi_swipe_window="1m") == {"is_multi_swipe"}
    assert {"is_night", "card_previous_hour_1"} <= changed(timezone="Asia/Tokyo")
    assert "merchant_days_since_genuine" in changed(label_delay="30d")
    monkeypatch.setitem(WINDOWS, "7d", 8 * DAY)
    assert changed() == {"card_count_7d", "card_mean_amount_7d", "card_max_amount_7d"}


@pytest.mark.parametrize(
    "query",
    [
        select("avg(amount) over () as x"),
        select("count(*) over (partition by occurred_at) as x"),
        select("(select max(amount) from cleaned_transactions) as x"),
        select("random() as x"),
        "with t as (select *, lead(amount) over (order by occurred_at) as x "
        "from cleaned_transactions) select transaction_id, x from t",
        "select a.transaction_id, count(*) as x from cleaned_transactions a "
        "join cleaned_transactions b using (occurred_at) group by all",
    ],
)
def test_a_column_that_looks_at_other_rows_is_caught(query):
    (leak,) = with_query(query).leaks
    assert "sql/features/mine.sql" in leak


@pytest.mark.parametrize(
    "query",
    [
        select("amuont as x"),
        select("is_fraud as x"),
        select("reverses_id is null as x"),
        select("(select count(*) from labels) as x"),
        select("1 as card_count_1d"),
        select("occurred_at as x"),
        select("1 as x") + " where amount > 3",
        "selct 1",
    ],
)
def test_a_wrong_query_is_an_error_that_names_its_file(query):
    with pytest.raises(FraudError, match="Fix sql/features/"):
        with_query(query)


@pytest.mark.parametrize(
    "damage",
    [
        {"card_count_1d": 0},
        {"merchant_fraud_rate_7d": 1.5},
        {"amount_to_usual": math.inf},
        {"transaction_id": pl.lit("a")},
        {"is_fraud": True},
    ],
)
def test_the_schema_of_features_catches_damage(damage):
    features = features_of(*tables([(0, "c", "m", 5, {}), (1, "c", "m", 5, {})]))
    assert check_features(features) == []
    assert next(iter(damage)) in " ".join(check_features(features.with_columns(**damage)))


@pytest.mark.parametrize("score", [1.2, math.nan, None])
def test_the_schema_of_scores_wants_probabilities(score):
    scores = pl.select(transaction_id=pl.lit("a"), score=0.5, is_alert=True, model_version=1)
    scores = scores.with_columns(action=pl.lit("approve"))
    assert check_scores(scores) == []
    assert check_scores(scores.with_columns(score=pl.lit(score, float))) != []
