from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from fraud_assets.base.errors import FraudError
from fraud_assets.evaluation import backtest
from fraud_assets.evaluation.cards import CardRanking, FirstFrauds, without_compromised_cards
from fraud_assets.evaluation.metrics import Ranking
from fraud_assets.modeling.fitting import fit
from fraud_assets.settings import Settings
from tests.support import day
from tests.training_sets import FEATURES, training_set


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_equal_scikit_learns_with_ties_and_weights(weighted):
    random = np.random.default_rng(3)
    truth = random.random(3_000) < 0.1
    score, amount = (random.normal(size=3_000) + 2 * truth).round(1), random.random(3_000)
    flag, weights = (
        score > 1.5,
        random.poisson(1, 3_000).astype(float) if weighted else np.ones(3_000),
    )
    rows = pl.DataFrame({"is_fraud": truth, "score": score, "is_alert": flag, "amount": amount})
    rows = rows.with_columns(control_weight=1.0 + 4 * (score > 3) * weighted)
    given = {"sample_weight": weights * rows["control_weight"].to_numpy()}
    false_rates, recalls, _ = metrics.roc_curve(truth, score, drop_intermediate=False, **given)
    (tn, fp), (fn, tp) = metrics.confusion_matrix(truth, flag, **given)
    assert Ranking(rows).measure(weights if weighted else 1)._asdict() == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(truth, score, **given),
            "average_precision": metrics.average_precision_score(truth, score, **given),
            "precision": metrics.precision_score(truth, flag, **given),
            "recall": metrics.recall_score(truth, flag, **given),
            "f1": metrics.f1_score(truth, flag, **given),
            "f2": metrics.fbeta_score(truth, flag, beta=2, **given),
            "macro_f1": metrics.f1_score(truth, flag, average="macro", **given),
            "recall_at_1pct_fpr": recalls[false_rates <= 0.01].max(),
            "money_caught_share": metrics.recall_score(
                truth, flag, sample_weight=given["sample_weight"] * amount
            ),
            "accuracy": metrics.accuracy_score(truth, flag, **given),
            "all_genuine_accuracy": metrics.accuracy_score(truth, truth & False, **given),
            "true_positives": tp,
            "false_positives": fp,
            "false_negatives": fn,
            "true_negatives": tn,
        }
    )


def test_card_precision_counts_a_caught_card_once():
    rows = pl.DataFrame(
        [
            (1, 0, 0.9, False),
            (1, 0, 0.1, True),
            (1, 1, 0.8, False),
            (1, 2, 0.7, True),
            (2, 0, 0.9, True),
            (2, 2, 0.8, True),
            (2, 1, 0.7, True),
        ],
        ["day", "card", "score", "is_fraud"],
        orient="row",
    )
    assert CardRanking(rows).precision_at(2, np.ones(3)) == (1 / 2 + 2 / 2) / 2


def test_a_card_is_left_out_from_eight_days_after_a_fraud_within_two_weeks_of_the_fold():
    times = [day(number) for number in (5.9, 6, 12.9, 13)]
    history = pl.DataFrame({"card_id": list("abcd"), "occurred_at": times}).with_columns(
        is_fraud=True, known_at=pl.col("occurred_at") + timedelta(days=7)
    )
    tested = pl.DataFrame(
        {"card_id": list("abcdd"), "day": [day(n).date() for n in (20, 20, 20, 20, 21)]}
    )
    kept = without_compromised_cards(tested, history, day(20), Settings())
    assert kept.rows() == [("a", day(20).date()), ("d", day(20).date())]


def test_first_frauds_and_the_money_lost_until_an_alert_follow_a_card_across_folds():
    columns = ["fold", "card", "amount", "is_fraud", "is_first_fraud", "is_alert"]
    rows = pl.DataFrame(
        [
            (1, 0, 5.0, False, False, True),
            (1, 0, 10.0, True, True, False),
            (1, 0, 20.0, True, False, True),
            (1, 1, 40.0, True, True, True),
            (2, 0, 80.0, True, False, False),
            (2, 2, 160.0, True, False, False),
            (2, 2, 320.0, True, False, False),
        ],
        columns,
        orient="row",
    ).with_columns(occurred_at=pl.int_range(7), transaction_id=pl.int_range(7), control_weight=1.0)
    first, second, both = FirstFrauds.by_fold(rows.partition_by("fold"))
    once = np.ones(3)
    assert (first.recall(once), first.money_lost(once), second.money_lost(once)) == (0.5, 10, 480)
    assert np.isnan(second.recall(once))
    assert (both.recall(once), both.money_lost(once)) == (0.5, 490)


@pytest.fixture(scope="module")
def rows():
    return training_set()


@pytest.mark.parametrize(
    ("options", "starts"),
    [
        ({}, [52, 59, 66, 73]),
        ({"test_from": day(60)}, [60]),
        ({"test_from": day(60), "folds": 2}, [60, 70]),
        ({"test_from": day(60), "test_days": 8}, [60, 68, 76]),
        ({"test_days": 10, "folds": 2}, [60, 70]),
    ],
)
def test_folds_follow_one_another_to_the_end_of_the_labels(rows, options, starts):
    folds = backtest.lay_out_folds(rows, Settings(), **options)
    assert [round((fold.start - day(0)) / timedelta(days=1)) for fold in folds] == starts
    assert (
        sum(rows.filter(fold.holds()).height for fold in folds)
        == (rows["occurred_at"] >= folds[0].start).sum()
    )


def test_a_withdrawn_report_on_a_young_row_does_not_stretch_the_folds(rows):
    is_in, is_withdrawn = pl.col("known_at") <= day(80), pl.col("transaction_id") == "t23990"
    silent = rows.with_columns(
        pl.when(is_in).then(pl.col("is_fraud", "known_at")), is_covered=is_in
    )
    withdrawn = silent.with_columns(
        is_fraud=pl.when(is_withdrawn).then(False).otherwise("is_fraud"),
        known_at=pl.when(is_withdrawn).then(day(80)).otherwise("known_at"),
    )
    assert backtest.lay_out_folds(withdrawn, Settings())[-1].end < day(73.1)


@pytest.mark.parametrize(
    "options", [{"test_from": day(90)}, {"test_from": day(70), "test_days": 7, "folds": 3}]
)
def test_folds_past_the_labels_are_refused(rows, options):
    with pytest.raises(FraudError):
        backtest.lay_out_folds(rows, Settings(), **options)


def test_each_fold_is_scored_by_the_nightly_fit_and_summed_up_with_intervals(rows):
    folds = backtest.lay_out_folds(rows, Settings(), day(60), folds=2)
    scored = pl.concat(backtest.score_folds(rows, FEATURES, folds, Settings()))
    second = rows.filter(folds[1].holds())
    expected = fit(rows, FEATURES, folds[1].start, Settings()).score(second)["score"]
    assert scored.filter(fold=2)["score"].equals(expected)

    summary = backtest.summarise(scored, folds, top_k=10)
    assert summary.height == 2 * 2 * 3 * 11
    model, rule = summary.filter(metric="average_precision", population="all rows").partition_by(
        "scorer"
    )
    assert model["value"][1] == pytest.approx(
        metrics.average_precision_score(second["is_fraud"], expected)
    )
    assert model["value"][2] == pytest.approx(model["value"].head(2).mean())
    assert (model["low"] < model["value"]).all()
    assert (model["value"] < model["high"]).all()
    assert (rule["high"] < model["low"]).all()


def test_a_fold_can_be_fitted_anew_as_often_as_the_nights_are(rows):
    (fold,) = backtest.lay_out_folds(rows, Settings(), day(70), test_days=4, folds=1)
    (scored,) = backtest.score_folds(rows, FEATURES, [fold], Settings(), refit_days=3)
    last_day = rows.filter(fold.holds(), pl.col("occurred_at") >= day(73))
    expected = fit(rows, FEATURES, day(73), Settings()).score(last_day)["score"]
    assert scored.height == rows.filter(fold.holds()).height
    assert scored["score"].tail(last_day.height).equals(expected)
