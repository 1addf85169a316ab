import sqlite3
import tomllib
from contextlib import closing

import polars as pl
import pytest

from fraud_assets.base import extras
from fraud_assets.base.errors import FraudError
from fraud_assets.lab.leaderboard import Leaderboard
from fraud_assets.lab.plans import options, plan
from fraud_assets.lab.trials import TrialRunner
from fraud_assets.modeling.windows import Window
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import load_model
from fraud_assets.settings import Settings, validate
from fraud_assets.settings.recipe import Recipe
from tests.support import day
from tests.training_sets import FEATURES, quick, training_set

FOLDS = [Window(day(50), day(60)), Window(day(60), day(70))]
ONE_FOLD = ("--folds", "1", "--test-days", "14")


def names(choices, everything=False, **budget):
    return [one.name() for one in plan(Recipe(), FEATURES, choices, budget, everything)]


def test_each_model_is_tried_plain_and_treated_and_tuned_beside_untuned():
    choices = {"estimator": ["lda"], "imbalance": ["smote"], "search": ["grid"]}
    assert names(choices, trials=5) == [
        "xgboost",
        "lda",
        "lda + smote",
        "lda + smote + grid search + trials=5",
    ]


def test_all_holds_every_choice_and_each_recipe_can_be_pasted():
    recipes = plan(Recipe(), FEATURES, {}, {}, everything=True)
    for part, values in options(FEATURES).items():
        found = [getattr(recipe, part) for recipe in recipes]
        assert all(value in found or [value] in found for value in values), part
    assert len({recipe.name() for recipe in recipes}) == len(recipes)
    for recipe in recipes:
        if recipe.reads_sequences:
            with pytest.raises(FraudError, match="for `fraud compare` only"):
                validate(tomllib.loads(recipe.toml()))
        else:
            assert validate(tomllib.loads(recipe.toml())).model == recipe


def test_a_misspelt_choice_or_a_missing_library_is_refused_before_any_work(monkeypatch):
    with pytest.raises(FraudError, match='did you mean "catboost"'):
        names({"estimator": ["catbost"]})
    monkeypatch.setitem(extras.MODULES, "catboost", ("a_library_that_is_not_there",))
    with pytest.raises(FraudError, match=r"Install it: `make -C .* install EXTRAS=catboost"):
        names({"estimator": ["catboost"]})


def test_a_real_gap_is_told_from_noise_and_tested_rows_keep_their_balance():
    rows = training_set(12_000, boost=2)
    runner = TrialRunner(rows, FEATURES, FOLDS, Settings(), top_k=10)
    linear = Recipe(estimator="logistic_regression")
    current = linear.but(without=["category"])
    others = [linear, linear.but(without=["noise"]), linear.but(without=["card"])]
    trials = [runner.run(one) for one in (current, *others, linear.but(imbalance="smote"))]
    board = Leaderboard(trials, [], current, FOLDS, "time").table()
    tested = rows.filter(Window(day(50), day(70)).holds())
    assert board["transactions", "frauds"].unique().rows() == [
        (tested.height, tested["is_fraud"].sum())
    ]
    found = {row["recipe"]: row for row in board.rows(named=True)}
    assert [
        (found[one.toml()]["versus_current"], found[one.toml()]["is_tied_with_best"])
        for one in (current, *others)
    ] == [(None, False), ("better", True), ("better", True), ("worse", False)]


def test_a_split_by_card_tests_each_row_once_with_a_model_that_never_saw_its_card():
    # Only knowing the card gives fraud away.
    rows = training_set(8_000).with_columns(
        pl.col("card_id").cast(int).mod(100).cast(str),
    )
    rows = rows.with_columns(category="card_id", is_fraud=pl.col("card_id").str.ends_with("7"))
    by_time, by_card = (
        TrialRunner(rows, FEATURES, FOLDS, Settings(), 10, flag) for flag in (False, True)
    )
    for _, sample, tested in by_card.splits:
        assert not set(sample.rows["card_id"]) & set(tested["card_id"])
        assert sample.rows["occurred_at"].max() < tested["occurred_at"].min()
        assert tested.filter("is_fraud")["card_id"].n_unique() in (2, 3)
    seen, unseen = (runner.run(quick("xgboost")) for runner in (by_time, by_card))
    assert seen.transactions == unseen.transactions
    assert unseen.precisions[0] < 0.2 < 0.99 < seen.precisions[0]


@pytest.mark.slow
@pytest.mark.whole_runs
def test_a_comparison_matches_the_backtest_resumes_and_its_winner_goes_to_production(
    fraud, trained, page, monkeypatch
):
    def compare(*arguments):
        return fraud("compare", "--home", trained.root, *ONE_FOLD, *arguments)

    trained.configure("[model]\nparameters.n_estimators = 60")
    page.goto((trained.pages / "leaderboard.html").as_uri())
    assert "Nothing has been compared yet" in page.inner_text("main")

    def fail(*_, **__):
        raise ZeroDivisionError("out of luck")

    with monkeypatch.context() as patch:
        patch.setattr("fraud_assets.modeling.estimators.classical.lda", fail)
        result = compare("--model", "lda,decision_tree")
    assert result.code == 1
    assert "lda: out of luck" in result.output
    board = trained.query("from leaderboard")
    assert board["name", "rank", "failure"].rows() == [
        ("xgboost + n_estimators=60", 1, None),
        ("decision_tree", 2, None),
        ("lda", None, "out of luck"),
    ]
    assert fraud("backtest", "--home", trained.root, *ONE_FOLD).code == 0
    backtest = "from backtest where fold is null and population = 'all rows' and scorer = 'model'"
    for metric, *figures in trained.query(backtest)["metric", "value", "low", "high"].rows():
        assert board[metric, f"{metric}_low", f"{metric}_high"].row(0) == pytest.approx(figures)

    assert compare("--model", "lda", "--search", "random", "--trials", "2").code == 0
    result = compare("--model", "lda", "--imbalance", "gan")
    assert (result.code, result.output.count("kept from before")) == (0, 2)
    assert trained.value("select count(rank) from leaderboard") == 5
    with closing(sqlite3.connect(trained.mlflow / "mlflow.db")) as mlflow:
        runs = "select count(*) from runs join experiments e using (experiment_id) where e.name = ?"
        assert mlflow.execute(runs, ["leaderboard"]).fetchone() == (5 + 3,)

    page.goto((trained.pages / "leaderboard.html").as_uri())
    assert page.locator("svg").count() == 2
    assert page.locator(".tree li").count() > 5
    page.click("text=How like real frauds")
    page.wait_for_load_state()
    assert page.locator("svg").count() > 50
    assert "near copies" in page.inner_text("main")

    recipe = trained.value("select recipe from leaderboard where name = 'decision_tree'")
    trained.configure(f"promotion_tolerance = 1\n{recipe}")
    result = fraud("run", "--home", trained.root)
    assert (result.code, "Model 3 was promoted" in result.output) == (0, True), result.output
    assert "decision_tree" in (trained.pages / "model.html").read_text()

    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{trained.mlflow}/mlflow.db")
    served = mlflow.pyfunc.load_model("models:/fraud@champion")
    rows = trained.query("from training_set where is_fraud order by occurred_at limit 50")
    assert served.predict(rows.drop("earlier_labels").to_pandas()) == pytest.approx(
        load_model(Records(trained), 3).score(rows)["score"].to_numpy()
    )
