"""Sampling, encoding, selection and search: each does its job, on training rows only."""

from typing import get_args

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from fraud_assets.base.errors import FraudError
from fraud_assets.lab.fidelity import compare
from fraud_assets.modeling import fitting, tuning
from fraud_assets.modeling.blend import fit_blend, time_ordered_folds
from fraud_assets.modeling.encoding import Encoder
from fraud_assets.modeling.examples import Examples
from fraud_assets.modeling.imbalance import TREATMENTS
from fraud_assets.settings import Settings
from fraud_assets.settings import recipe as parts
from fraud_assets.settings.recipe import Recipe
from tests.support import day
from tests.training_sets import FEATURES, quick, training_set

ROWS = training_set(6_000, boost=2)
RANDOM = np.random.default_rng(0)
IS_FRAUD = np.arange(4_000) % 20 == 0
EXAMPLES = Examples(
    np.c_[RANDOM.normal(2 * IS_FRAUD), np.arange(4_000) / 4_000].astype("f"),
    IS_FRAUD,
    np.where(IS_FRAUD, 1.0, 9.0),
)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def treated(name):
    return TREATMENTS[name].apply(EXAMPLES, 0.5)


def test_the_table_and_the_recipe_name_the_same_treatments():
    assert set(TREATMENTS) == set(get_args(parts.Imbalance))


@pytest.mark.parametrize(
    ("name", "frauds", "genuine"),
    [
        ("none", 200, 3_800 * 9),
        ("softened", 200, 3_800 * 3),
        ("class_weights", 2_000, 2_000),
        ("undersample", 200, 400),
        ("undersample_recent", 200, 400),
        ("smote", 1_900, 3_800),
        ("smote_undersample", 616, 1_233),
        ("adasyn", 1_900, 3_800),
        slow("gan", 1_900, 3_800),
        slow("vae", 1_900, 3_800),
    ],
)
def test_each_treatment_gives_its_balance_and_frauds_stay_fraud_like(name, frauds, genuine):
    x, is_fraud, weight = treated(name)
    assert weight[is_fraud].sum() == pytest.approx(frauds, rel=0.03 if name == "adasyn" else 1e-9)
    assert weight[~is_fraud].sum() == pytest.approx(genuine)
    # ADASYN favours the frauds that lie near genuine rows.
    assert x[is_fraud, 0].mean() == pytest.approx(1.5 if name == "adasyn" else 2, abs=0.3)
    assert x[is_fraud, 0].std() == pytest.approx(0.9, abs=0.25)


def test_recent_undersampling_favours_new_rows():
    ages = {name: treated(name) for name in ("undersample", "undersample_recent")}
    even, recent = (one.x[~one.is_fraud, 1].mean() for one in ages.values())
    assert even == pytest.approx(0.5, abs=0.04)
    assert recent == pytest.approx(0.7, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["gan", "vae"])
def test_a_generator_learns_skew_flags_and_correlations_without_copying(kind):
    from fraud_assets.modeling import generators

    z = RANDOM.normal(size=(4, 1_600))
    real = np.c_[z[0], z[0] + z[1] / 3, np.exp(z[2]), z[3] > 1].astype("f")
    made = getattr(generators, f"fit_{kind}")(real[:1_200]).draw(2_000)
    assert set(made[:, 3]) == {0, 1}
    assert made[:, 3].mean() == pytest.approx(0.16, abs=0.06)
    assert np.median(made[:, 2]) == pytest.approx(1, abs=0.2)
    assert np.corrcoef(made.T)[0, 1] > 0.65
    assert compare(real[:1_200], real[1_200:], made, {}).copied_share < 0.05
    assert compare(real[:1_200], real[1_200:], real[:500], {}).copied_share == 1


def encoded(rows, features, **options):
    encoder, x = Encoder.fit(rows, features, **options)
    return encoder, x, [name for _, name in encoder.columns() or []]


def test_one_hot_gives_each_category_a_column_and_an_unseen_one_none():
    rows = pl.DataFrame({"kind": ["a", "b", "a"], "is_fraud": [True, False, False]})
    encoder, x, names = encoded(rows, ["kind"], encoding="one_hot")
    assert (names, x.tolist()) == (["kind is a", "kind is b"], [[1, 0], [0, 1], [1, 0]])
    assert encoder.transform(pl.DataFrame({"kind": ["c", "b"]})).tolist() == [[0, 0], [0, 1]]


def test_target_encoding_gives_fraud_rates_but_never_a_rows_own_label():
    encoder, _, _ = encoded(ROWS, ["category"], encoding="target")
    rates = encoder.transform(pl.DataFrame({"category": ["travel", "new"]}))[:, 0]
    expected = ROWS.filter(category="travel")["is_fraud"].mean(), ROWS["is_fraud"].mean()
    assert rates == pytest.approx(expected, abs=0.002)
    # Each row is alone in its category, so an encoding with its own label would be the label.
    rows = ROWS.head(200).with_columns(is_fraud=pl.col("noise") > 0)
    encoder, crossed, _ = encoded(rows.with_columns(id="transaction_id"), ["id"], encoding="target")
    assert roc_auc_score(rows["is_fraud"], crossed[:, 0]) < 0.6


def test_scaling_clips_outliers_flags_gaps_and_keeps_a_rare_flag():
    values = [1e12, None, *range(4_998)]
    rows = pl.DataFrame({"a": pl.Series(values, dtype=float), "rare": np.arange(5_000) == 7})
    rows = rows.with_columns(is_fraud=False)
    encoder, x, names = encoded(rows, ["a", "rare"], scaling="min_max")
    assert names == ["a", "rare", "a is missing"]
    assert x[[0, 1, 7]] == pytest.approx(np.array([[1, 0, 0], [0.5, 0, 1], [0, 1, 0]]), abs=0.002)
    assert encoder.transform(rows.head(1).with_columns(a=-1e30))[0, 0] == 0
    _, x, _ = encoded(rows, ["a", "rare"], scaling="standard")
    assert (x[:, 0].mean(), x[:, 0].std(), x[:, 0].max()) == pytest.approx((0, 1, 1.73), abs=0.01)


PLANTED = ROWS.with_columns(
    copy=pl.col("signal") * 3, total=pl.col("signal") + pl.col("noise"), flat=1.0
)


def selected(selection, *features):
    return encoded(PLANTED, features, scaling="standard", selection=selection)


def test_correlation_drops_a_copy_and_vif_also_a_sum():
    features = ("signal", "copy", "noise", "total", "amount", "flat")
    assert selected("uncorrelated", *features)[2] == ["signal", "noise", "total", "amount"]
    kept = selected("vif", *features)[2]
    assert len(kept) == 3
    assert "amount" in kept
    assert not {"signal", "copy"} <= set(kept)


def test_pca_folds_dependent_columns_into_uncorrelated_ones():
    _, x, _ = selected("pca", "signal", "copy", "noise", "total")
    assert x.shape[1] == 2
    assert np.corrcoef(x.T)[0, 1] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("selection", ["l1_logistic", "l1_svm"])
def test_an_l1_penalty_keeps_the_signal_and_drops_most_noise(selection):
    noise = pl.DataFrame(RANDOM.normal(size=(ROWS.height, 10)))
    features = ["signal", *noise.columns]
    _, _, kept = encoded(ROWS.hstack(noise), features, scaling="standard", selection=selection)
    assert kept[0] == "signal"
    assert len(kept) <= 6


def test_leaving_out_a_group_shows_what_it_is_worth():
    later = ROWS.filter(pl.col("occurred_at") >= day(50))

    def auc(*without):
        recipe = quick("xgboost").but(without=list(without))
        model = fitting.fit(ROWS, FEATURES, day(50), Settings(model=recipe))
        return roc_auc_score(later["is_fraud"], model.score(later)["score"])

    assert auc("card") < 0.65 < 0.85 < auc("merchant", "amount")
    with pytest.raises(FraudError, match='did you mean "card"'):
        auc("cards")


@pytest.mark.parametrize(
    ("drop", "kept"), [([], 6_000), ("reversals", 5_000), (["reversals", "multi_swipes"], 4_500)]
)
def test_reversals_and_multi_swipes_can_be_left_out_of_training(drop, kept):
    place = pl.int_range(pl.len())
    rows = ROWS.with_columns(is_reversal=place < 1_000, is_multi_swipe=place >= 5_500)
    blend = fit_blend(rows, list(FEATURES), quick("xgboost").but(drop=drop))
    assert blend.members[0].fitted_rows == kept


def test_validation_folds_look_forward_only():
    folds = list(time_ordered_folds(ROWS))
    assert len(folds) == 3
    for past, later in folds:
        assert past["occurred_at"].max() < later["occurred_at"].min()
        assert later["is_fraud"].sum() == pytest.approx(ROWS["is_fraud"].sum() / 4, abs=1)


@pytest.mark.parametrize("search", ["grid", "random", "bayesian"])
def test_a_search_keeps_to_its_budget_and_beats_bad_parameters(search, monkeypatch):
    entry = tuning.ESTIMATORS["decision_tree"]
    stump = entry._replace(parameters=entry.parameters | {"max_depth": 1})
    monkeypatch.setitem(tuning.ESTIMATORS, "decision_tree", stump)
    recipe = Recipe(estimator="decision_tree", search=search, trials=6)
    best, tried = tuning.tune(ROWS, list(FEATURES), recipe)
    assert len({one.recipe.toml() for one in tried}) == 1 + 6
    assert (best.search, best.parameters["max_depth"] > 1) == ("none", True)
    if search == "grid":
        assert {one.recipe.parameters["max_depth"] for one in tried[1:]} <= {3, 12, 20}
    assert len(tuning.tune(ROWS, list(FEATURES), recipe.but(time_budget="0s"))[1]) == 1


@pytest.mark.parametrize("name", ["xgboost", slow("lightgbm"), slow("catboost")])
def test_a_search_over_boosted_trees_tunes_all_but_what_is_set(name):
    recipe = Recipe(estimator=name, search="random", trials=1, parameters={"n_estimators": 5})
    _, (_, trial) = tuning.tune(ROWS, list(FEATURES), recipe)
    tuned = {"max_depth", "learning_rate", "subsample", "reg_lambda", "scale_pos_weight"}
    tuned |= {"gamma", "reg_alpha"} if name == "xgboost" else set()
    assert tuned <= trial.recipe.parameters.keys()
    assert trial.recipe.parameters["n_estimators"] == 5


def test_auto_picks_what_suits_the_data_within_its_time(monkeypatch):
    monkeypatch.setattr(tuning, "AUTO_ESTIMATORS", ("logistic_regression", "decision_tree"))
    auto, features = Recipe(estimator="auto"), list(FEATURES)
    curved = ROWS.with_columns(is_fraud=pl.col("signal").abs() > 1.8)
    assert tuning.tune(ROWS, features, auto)[0].estimator == "logistic_regression"
    assert tuning.tune(curved, features, auto)[0].estimator == "decision_tree"
    assert len(tuning.tune(curved, features, auto.but(time_budget="0s"))[1]) == 1


EVERY_TREATMENT = [
    *({"imbalance": name} for name, one in TREATMENTS.items() if not one.extra),
    *(slow({"imbalance": name}) for name, one in TREATMENTS.items() if one.extra),
    *({"encoding": name} for name in get_args(parts.Encoding)),
    *({"scaling": name} for name in get_args(parts.Scaling)),
    *({"selection": name} for name in get_args(parts.Selection)[1:]),
    *({"search": name, "trials": 2} for name in get_args(parts.Search)[1:]),
    {"estimator": "auto", "time_budget": "0s"},
]


@pytest.mark.parametrize("treatment", EVERY_TREATMENT, ids=lambda one: Recipe(**one).name())
def test_shuffled_labels_score_at_chance_and_later_rows_change_nothing(treatment, monkeypatch):
    """A tree this deep would recall any tested row, or copy of one, that it had seen."""
    monkeypatch.setattr(fitting, "ENOUGH_HELD_OUT_FRAUDS", 1)
    monkeypatch.setattr(tuning, "AUTO_ESTIMATORS", ("decision_tree",))
    deep = {"estimator": "decision_tree", "parameters": {"max_depth": 30, "criterion": "gini"}}
    settings = Settings(model=Recipe(**({} if "estimator" in treatment else deep), **treatment))
    rows = ROWS.with_columns(pl.col("is_fraud").shuffle(seed=2))
    model = fitting.fit(rows, FEATURES, day(50), settings)
    later = rows.filter(pl.col("occurred_at") >= day(50))
    scores = model.score(later)["score"]
    assert roc_auc_score(later["is_fraud"], scores) == pytest.approx(0.5, abs=0.07)
    if not TREATMENTS[settings.model.imbalance].extra:
        blind = fitting.fit(
            rows.filter(pl.col("occurred_at") < day(43)), FEATURES, day(50), settings
        )
        assert blind.score(later)["score"].equals(scores)
