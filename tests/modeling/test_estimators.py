"""Every estimator finds a planted signal, finds none in shuffled labels, and can be stored."""

from typing import get_args

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import ensemble, svm
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from fraud_assets.base.errors import FraudError
from fraud_assets.lab.sequences import fit_sequence_blend, with_sequences
from fraud_assets.modeling import fitting
from fraud_assets.modeling.blend import fit_blend
from fraud_assets.modeling.estimators import ESTIMATORS, classical
from fraud_assets.modeling.examples import Examples
from fraud_assets.modeling.model import Model
from fraud_assets.settings import Settings
from fraud_assets.settings.recipe import EstimatorName, Recipe
from tests.support import day
from tests.training_sets import FEATURES, quick, training_set

ROWS = training_set(9_000, boost=2)
LATER = pl.col("occurred_at") >= day(50)
NAMES = [
    pytest.param(name, marks=[pytest.mark.slow] if one.extra else [])
    for name, one in ESTIMATORS.items()
] + ["blending", "stacking"]


def auc(rows, odds):
    return roc_auc_score(rows["is_fraud"], odds)


def blend_of(rows, recipe):
    fitter = fit_sequence_blend if recipe.reads_sequences else fit_blend
    return fitter(rows.filter(~LATER), list(FEATURES), recipe)


def test_the_table_and_the_recipe_name_the_same_estimators():
    assert set(ESTIMATORS) == set(get_args(EstimatorName))


@pytest.mark.parametrize("name", NAMES)
def test_it_finds_the_signal_names_it_and_scores_the_same_once_stored(name, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "ENOUGH_HELD_OUT_FRAUDS", 1)
    rows = ROWS
    if name == "autoencoder":
        # It sees no frauds, so they have to be odd: in genuine rows, noise follows signal.
        rows = rows.with_columns(
            noise=pl.when("is_fraud").then(-pl.col("signal")).otherwise("signal")
        )
    model = fitting.fit(rows, FEATURES, day(50), Settings(model=quick(name)))
    later = rows.filter(LATER)
    scores = model.score(later)
    assert auc(later, scores["score"]) > (0.75 if name in ("svm", "autoencoder") else 0.85)
    assert scores["score"].sum() == pytest.approx(later["is_fraud"].sum(), rel=0.35)
    assert "signal" in list(model.manifest.importances)[: 2 if name == "autoencoder" else 1]

    for file, content in model.files().items():
        assert not content.startswith(b"\x80"), "a pickle"
        (tmp_path / file).write_bytes(content)
    loaded = Model.load(tmp_path)
    assert_frame_equal(loaded.score(later), scores, check_exact=True)
    odd = later.head(3).with_columns(category=pl.Series(["never seen", None, "food"]), noise=None)
    assert_frame_equal(pl.concat(map(loaded.score, odd.iter_slices(1))), model.score(odd))


@pytest.mark.parametrize("name", NAMES)
def test_it_finds_nothing_in_shuffled_labels(name):
    rows = ROWS.with_columns(pl.col("is_fraud").shuffle(seed=1))
    later = rows.filter(LATER)
    assert auc(later, blend_of(rows, quick(name)).log_odds(later)) == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_a_sequence_model_finds_a_signal_that_lies_in_the_cards_previous_row(name):
    after_a_large_amount = pl.col("amount").shift().over("card_id").fill_null(0) > 80
    rows = ROWS.with_columns(is_fraud=after_a_large_amount)
    rows = with_sequences(rows, rows, list(FEATURES))
    later = rows.filter(LATER)
    assert auc(later, blend_of(rows, quick("xgboost")).log_odds(later)) < 0.6
    assert auc(later, blend_of(rows, quick(name)).log_odds(later)) > 0.95
    shuffled = rows.with_columns(pl.col("is_fraud").shuffle(seed=1))
    odds = blend_of(shuffled, quick(name)).log_odds(later)
    assert auc(shuffled.filter(LATER), odds) == pytest.approx(0.5, abs=0.07)


def test_a_sequence_holds_the_cards_own_rows_up_to_this_one():
    rows = pl.DataFrame(
        {
            "transaction_id": list("12345"),
            "card_id": ["a", None, "a", None, "a"],
            "weight": 1.0,
            "amount": np.expm1([1, 2, 3, 4, 5]),
        }
    )
    amounts = with_sequences(rows[2:4], rows, ["amount"])["sequence"].to_numpy()[:, -3:, 0]
    assert amounts.round(3).tolist() == [[0, 1, 3], [0, 0, 4]]


def test_stored_arrays_predict_as_scikit_learn_does():
    x = ROWS.select("signal", "noise", "amount").head(1_500).to_numpy().astype("f")
    y = ROWS["is_fraud"].head(1_500).to_numpy()
    examples, ones = Examples(x, y, np.ones(len(y))), np.ones(len(y))

    def shares(predictor):
        return 1 / (1 + np.exp(-predictor.log_odds(x)))

    forest = ensemble.RandomForestClassifier(5, random_state=0).fit(x, y, ones)
    ours = classical.random_forest(examples, None, n_estimators=5)
    assert shares(ours) == pytest.approx(forest.predict_proba(x)[:, 1], abs=2e-4)

    tree = DecisionTreeClassifier(max_depth=4, min_samples_leaf=3)
    bag = ensemble.BaggingClassifier(tree, max_features=2, random_state=0).fit(x, y, ones)
    ours = classical.bagging(examples, None, max_depth=4, max_features=2)
    assert shares(ours) == pytest.approx(bag.predict_proba(x)[:, 1], abs=2e-4)

    tree = DecisionTreeClassifier(max_depth=2, max_features=0.3)
    boosted = ensemble.AdaBoostClassifier(tree, random_state=0).fit(x, y, ones)
    ours = classical.adaboost(examples, None, max_depth=2)
    assert ours.log_odds(x) == pytest.approx(boosted.decision_function(x))

    machine = svm.SVC().fit(x, y)
    ours = classical.svm(examples, None, C=1, gamma=1)
    assert ours.log_odds(x) == pytest.approx(machine.decision_function(x), abs=1e-3)


def test_feature_weights_steer_xgboost():
    def splits_on_noise(weights):
        recipe = quick("xgboost").but(feature_weights=weights)
        counts = blend_of(ROWS, recipe).members[0].predictor.booster.get_score()
        return counts.get("f2", 0) / sum(counts.values())

    assert splits_on_noise({"noise": 0.001}) < 0.02 < 0.15 < splits_on_noise({"noise": 100})


def test_an_ensemble_trusts_the_member_that_can_see_the_pattern():
    rows = ROWS.with_columns(is_fraud=pl.col("signal").abs() > 1.8)
    for name in ("blending", "stacking"):
        recipe = Recipe(estimator=name, members=["logistic_regression", "decision_tree"])
        blend, later = blend_of(rows, recipe), rows.filter(LATER)
        assert auc(later, blend.members[0].log_odds(later)) < 0.6
        assert auc(later, blend.log_odds(later)) > 0.99


def test_a_slow_method_takes_a_sample_in_which_each_class_keeps_its_weight():
    many = Examples(np.zeros((1_000, 1), "f"), np.arange(1_000) < 100, np.full(1_000, 2.0))
    few = many.at_most(200)
    assert (len(few.x), few.is_fraud.sum()) == (200, 50)
    assert (few.weight[few.is_fraud].sum(), few.weight.sum()) == pytest.approx((200, 2_000))


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost", "random_forest", "svm"])
def test_a_misspelt_parameter_is_named(name):
    with pytest.raises(FraudError, match=f"{name} has no parameter 'max_dept'"):
        blend_of(ROWS, Recipe(estimator=name, parameters={"max_dept": 3}))
