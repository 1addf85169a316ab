from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from fraud_assets.decisions.reasons import reasons
from fraud_assets.features.wording import Wording
from fraud_assets.modeling import growth, sampling
from fraud_assets.modeling.fitting import fit
from fraud_assets.modeling.id_columns import holds_ids, id_columns
from fraud_assets.modeling.known_rows import known_rows
from fraud_assets.modeling.model import Model
from fraud_assets.modeling.thresholds import operating_points, pick_threshold
from fraud_assets.modeling.windows import (
    TooLittleData,
    evaluation_window,
    label_at,
    usual_evaluation_window,
)
from fraud_assets.settings import Settings, ThresholdPolicy
from fraud_assets.settings.recipe import Recipe
from tests.support import day
from tests.training_sets import FEATURES, training_set

AS_OF = day(50)


@pytest.fixture(scope="module")
def rows():
    return training_set()


@pytest.fixture(scope="module")
def model(rows):
    return fit(rows, FEATURES, AS_OF, Settings())


@pytest.fixture(scope="module")
def later(rows):
    return rows.filter(pl.col("occurred_at") >= AS_OF)


def test_a_model_finds_the_signal_and_its_training_ends_one_delay_early(model, later):
    assert roc_auc_score(later["is_fraud"], model.score(later)["score"]) > 0.9
    assert day(42.9) < model.manifest.training.train_until < day(43)


def test_nothing_unknown_at_as_of_changes_the_model(rows, model):
    is_young, is_later = (pl.col("occurred_at") >= moment for moment in (day(43), AS_OF))
    spoiled = rows.with_columns(
        pl.col("is_fraud") ^ is_young,
        pl.when(is_later).then(0).otherwise("signal").alias("signal"),
        pl.when(is_later).then(pl.lit("new")).otherwise("category").alias("category"),
    )
    # Some old rows, believed genuine so far, are reported after as_of.
    is_late = ~pl.col("is_fraud") & (pl.col("noise") > 1) & ~is_young
    spoiled = spoiled.with_columns(
        earlier_labels=pl.when(is_late).then(pl.concat_list(pl.struct("is_fraud", "known_at"))),
        is_fraud=pl.col("is_fraud") | is_late,
        known_at=pl.when(is_late).then(day(55)).otherwise("known_at"),
    )
    assert spoiled.select(label_at(day(56)).sum()).item() > 2 * rows["is_fraud"].sum()
    assert fit(spoiled, FEATURES, AS_OF, Settings()).files() == model.files()


def test_shuffled_labels_score_at_chance(rows):
    shuffled = rows.with_columns(pl.col("is_fraud").shuffle(seed=1))
    model = fit(shuffled, FEATURES, AS_OF, Settings())
    later = shuffled.filter(pl.col("occurred_at") >= AS_OF)
    assert roc_auc_score(later["is_fraud"], model.score(later)["score"]) == pytest.approx(
        0.5, abs=0.07
    )


def test_a_row_scores_the_same_alone_in_a_batch_and_with_its_columns_reordered(model, later):
    batch = later.head(30).with_columns(category=pl.Series(["never seen", None, "travel"] * 10))
    expected = model.score(batch)
    assert_frame_equal(
        pl.concat(model.score(row) for row in batch.iter_slices(1)), expected, check_exact=True
    )
    assert_frame_equal(
        model.score(batch.select(reversed(batch.columns))), expected, check_exact=True
    )


def test_a_saved_model_scores_the_same(model, later, tmp_path):
    for name, content in model.files().items():
        (tmp_path / name).write_bytes(content)
    assert_frame_equal(Model.load(tmp_path).score(later), model.score(later), check_exact=True)


def test_scores_are_probabilities_even_when_most_genuine_rows_are_left_out(
    rows, later, monkeypatch
):
    sample = sampling.informative_sample(rows, list(FEATURES), 2_000)
    assert sample.height < rows.height / 5
    assert sample["is_fraud"].sum() == rows["is_fraud"].sum()
    assert sample["weight"].sum() == pytest.approx(rows.height, rel=0.1)
    scores = fit(rows, FEATURES, AS_OF, Settings()).score(later)["score"]
    assert scores.sum() == pytest.approx(later["is_fraud"].sum(), rel=0.15)


def test_calibration_makes_no_ties(model):
    assert (np.diff(model.manifest.calibration(np.linspace(-15, 15, 10_000))) > 0).all()


def test_reasons_name_the_features_that_raised_the_score_with_their_values(model, later):
    row = later.head(1).with_columns(signal=6.2, category=pl.lit("travel"))
    wordings = {name: Wording(f"{name} is {{}}") for name in FEATURES}
    wordings["signal"] = Wording("amount is {}× this card's usual")
    (given,) = reasons(model, row, wordings).to_list()
    assert given[:2] == ["amount is 6.2× this card's usual", "category is travel"]
    assert len(given) == 3


@pytest.mark.parametrize(
    ("policy", "flagged"),
    [
        ({}, 6),
        ({"f_beta": 0.5}, 2),
        ({"min_recall": 0.7}, 4),
        ({"min_precision": 0.9}, 2),
        ({"min_precision": 0.7}, 4),
        ({"alerts_per_day": 1}, 3),
        ({"review_cost": 30}, 4),
        ({"review_cost": 1}, 6),
        ({"score": 0.5}, 5),
    ],
)
def test_each_policy_picks_its_threshold(policy, flagged):
    # Over two days. The first two rows are one card's, and so one alert.
    rows = pl.DataFrame(
        {
            "score": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2],
            "is_fraud": [True, True, False, True, False, True, False, False],
            "amount": [100, 100, 5, 100, 5, 10, 5, 5],
            "card_id": list("aabcdefg"),
            "transaction_id": list("12345678"),
        }
    ).with_columns(day=1, weight=1.0, occurred_at=pl.Series([day(0)] * 7 + [day(2)]))
    threshold = pick_threshold(operating_points(rows, rows), ThresholdPolicy(**policy))
    assert (rows["score"] >= threshold).sum() == flagged


@pytest.mark.parametrize("alerts", [10, 100])
def test_a_saved_model_follows_a_new_policy(model, later, tmp_path, alerts):
    for name, content in model.files().items():
        (tmp_path / name).write_bytes(content)
    scores = Model.load(tmp_path, ThresholdPolicy(alerts_per_day=alerts)).score(later)
    assert scores["score"].equals(model.score(later)["score"])
    cases = later.filter(scores["is_alert"]).n_unique(["card_id", "day"])
    assert cases / 30 == pytest.approx(alerts, rel=0.2)


def test_too_few_frauds_says_how_many_are_needed(rows):
    with pytest.raises(TooLittleData, match="20 are needed"):
        fit(rows, FEATURES, day(7.5), Settings())


def test_the_night_evaluates_on_the_newest_week_whose_labels_are_in(rows):
    window = evaluation_window(rows, day(80), Settings())
    assert abs(window.end - day(73)) < timedelta(hours=1)
    assert round((window.end - window.start) / timedelta(days=1), 3) == 7
    stalled = rows.with_columns(
        pl.when(pl.col("known_at") < day(60)).then(pl.col("is_fraud", "known_at"))
    )
    assert abs(evaluation_window(stalled, day(80), Settings()).end - day(53)) < timedelta(hours=1)


def test_the_window_shrinks_for_short_data_and_widens_for_few_frauds(rows):
    common = rows.with_columns(is_fraud=pl.int_range(pl.len()) % 10 == 0)
    short = evaluation_window(common.filter(pl.col("occurred_at") < day(24)), day(24), Settings())
    assert (short.end - short.start) / timedelta(days=1) == pytest.approx(2, abs=0.05)
    rare = rows.with_columns(is_fraud=pl.int_range(pl.len()) % 250 == 0)
    assert rare.filter(evaluation_window(rare, day(80), Settings()).holds())["is_fraud"].sum() == 20


def test_the_window_widens_until_it_holds_frauds_on_several_cards(rows):
    burst = rows.with_columns(card_id=pl.col("occurred_at").dt.ordinal_day() // 2)
    frauds = burst.filter(evaluation_window(burst, day(80), Settings()).holds(), "is_fraud")
    assert frauds["card_id"].n_unique() == 8


def test_the_newest_weeks_give_the_window_only_if_older_ones_cannot_move_it(rows):
    def of_newest(rows, first_day):
        newest = rows.filter(pl.col("occurred_at") >= day(first_day))
        return usual_evaluation_window(newest, day(80), Settings())

    common = rows.with_columns(is_fraud=pl.int_range(pl.len()) % 10 == 0)
    assert of_newest(common, 24) == evaluation_window(common, day(80), Settings())
    assert of_newest(common, 40) is None
    assert of_newest(common.with_columns(card_id=pl.lit("one")), 24) is None
    assert of_newest(rows.with_columns(is_fraud=pl.int_range(pl.len()) % 250 == 0), 24) is None


def test_reviewed_rows_do_not_pass_for_labels_that_are_in_when_the_feed_has_stalled(rows):
    is_covered, is_reviewed = pl.col("occurred_at") < day(53), pl.int_range(pl.len()) % 200 == 0
    stalled = rows.with_columns(
        pl.when(is_covered | is_reviewed).then(pl.col("is_fraud", "known_at")),
        is_covered=is_covered,
    )
    assert abs(evaluation_window(stalled, day(80), Settings()).end - day(53)) < timedelta(hours=1)


def test_frauds_from_before_the_reports_begin_are_not_trained_on(rows):
    is_covered = pl.col("occurred_at") >= day(30)
    late_feed = rows.with_columns(
        pl.when(is_covered | pl.col("is_fraud")).then(pl.col("is_fraud", "known_at")),
        is_covered=is_covered,
    )
    trained_on = known_rows(late_feed, day(70), Settings())
    assert trained_on.equals(known_rows(rows.filter(is_covered), day(70), Settings()))


@pytest.mark.parametrize(
    ("values", "are_ids"),
    [
        ([f"customer {n % 300}" for n in range(3_000)], True),
        (["guest"] * 2_000 + [f"dev_{n:08x}" for n in range(2**28, 2**28 + 300)], True),
        (["ada@example.org", "bob@example.org"] * 50, True),
        (["none"] * 2_000 + [f"Payee {'abc'[n % 3]}{n % 145}" for n in range(1_500)], True),
        (["unknown"] * 2_000 + [f"+44 7700 9009{n:02}" for n in range(30)], True),
        (["Windows"] * 2_000 + [f"Phone {n} Build" for n in range(300)], False),
        ([f"state {n % 50}" for n in range(3_000)], False),
    ],
)
def test_ids_are_told_from_kinds(values, are_ids):
    assert holds_ids(pl.Series("mine", values)) == are_ids


def test_a_column_of_ids_is_in_no_file_of_the_model(rows):
    named = rows.with_columns(owner="person-" + pl.col("card_id"))
    model = fit(named, FEATURES | {"owner": "extra"}, AS_OF, Settings())
    assert (model.features, model.manifest.training.id_columns) == (list(FEATURES), ["owner"])
    assert not any(b"person-" in content for content in model.files().values())


def test_the_model_grows_with_the_evidence_within_bounds(rows, monkeypatch):
    little, some, much, wide = (
        growth.Growth.of(*one) for one in ((9_000, 80), (9_000, 200), (10**6, 200), (10**6, 800))
    )
    assert little.sized(Recipe()) == Recipe()
    assert [one.genuine_rows for one in (little, much, wide)] == [60_000, 200_000, 75_000]
    depths = [one.sized(Recipe()).parameters["max_depth"] for one in (some, much)]
    assert 6 < depths[0] < depths[1] == growth.FULL_GROWN["max_depth"]

    monkeypatch.setattr(growth, "LITTLE_EVIDENCE", 10)
    monkeypatch.setattr(growth, "MUCH_EVIDENCE", 100)
    recipe = Recipe(parameters={"max_depth": 2})
    model = fit(rows, FEATURES, AS_OF, Settings(model=recipe))
    trees = model.blend.members[0].predictor.booster.get_dump()
    assert (len(trees), model.manifest.recipe) == (growth.FULL_GROWN["n_estimators"], recipe)
    assert not any("\t\t\t" in tree for tree in trees)


def test_text_that_is_declared_an_entity_is_an_id_however_few_its_values():
    rows = pl.DataFrame({"payee": ["Ada", "Bob"], "shade": ["red", "blue"]})
    settings = Settings(entities={"payee": ["Payee"], "pair": ["Payee", "Shade"]})
    assert id_columns(rows, settings) == ["payee"]
