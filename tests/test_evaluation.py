from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from fraud_assets.errors import FraudError
from fraud_assets.evaluation import backtest
from fraud_assets.evaluation.cards import CardRanking, without_compromised_cards
from fraud_assets.evaluation.metrics import RULE, Ranking
from fraud_assets.evaluation.nightly import gate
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
    given = {"sample_weight": weights}
    false_rates, recalls, _ = metrics.roc_curve(truth, score, drop_intermediate=False, **given)
    (tn, fp), (fn, tp) = metrics.confusion_matrix(truth, flag, **given)
    assert Ranking(rows).measure(weights if weighted else None)._asdict() == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(truth, score, **given),
            "average_precision": metrics.average_precision_score(truth, score, **given),
            "precision": metrics.precision_score(truth, flag, **given),
            "recall": metrics.recall_score(truth, flag, **given),
            "f1": metrics.f1_score(truth, flag, **given),
            "f2": metrics.fbeta_score(truth, flag, beta=2, **given),
            "macro_f1": metrics.f1_score(truth, flag, average="macro", **given),
            "recall_at_1pct_fpr": recalls[false_rates <= 0.01].max(),
            "money_caught_share": metrics.recall_score(truth, flag, sample_weight=weights * amount),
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


@pytest.mark.parametrize(
    ("candidate", "champion", "frauds", "is_promoted"),
    [
        (0.5, None, 5, True),
        (0.1, None, 50, False),
        (0.495, 0.5, 50, True),
        (0.48, 0.5, 50, False),
        (0.9, 0.5, 19, False),
        (0.15, 0.1, 50, False),
    ],
)
def test_the_gate(candidate, champion, frauds, is_promoted):
    summary = pl.DataFrame(
        {"role": ["candidate", "champion", RULE], "average_precision": [candidate, champion, 0.2]}
    )
    verdict = gate(summary.with_columns(frauds=frauds), 0.01, has_champion=champion is not None)
    assert verdict.is_promoted == is_promoted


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
    assert summary.height == 2 * 2 * 3 * 9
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
