"""An older champion is kept only on evidence, and spoiled labels are such evidence."""

import numpy as np
import polars as pl
import pytest

from fraud_assets.evaluation.metrics import Ranking
from fraud_assets.modeling.fitting import fit
from fraud_assets.registry.gate import gate
from fraud_assets.registry.spoiled_labels import doubt_backdated_labels, doubt_newest_labels
from fraud_assets.settings import Settings
from tests.support import day
from tests.training_sets import FEATURES, reported, training_set

TIME, IS_FRAUD = pl.col("occurred_at"), pl.col("is_fraud")
IS_NEWEST = TIME.is_between(day(55), day(58))


def scored(frauds, skill, seed=0, largest_first=0):
    random = np.random.default_rng(seed)
    is_fraud = np.arange(3_000) < frauds
    return pl.DataFrame(
        {
            "transaction_id": np.arange(3_000).astype(str),
            "is_fraud": is_fraud,
            "score": random.normal(size=3_000) + skill * is_fraud,
            "amount": np.random.default_rng(9).normal(9, size=3_000) + largest_first * is_fraud,
        }
    ).with_columns(card_id="transaction_id", is_alert=False, control_weight=1.0)


def precision(rows):
    return Ranking(rows).measure().average_precision


def test_a_gap_that_may_be_chance_does_not_keep_the_older_champion():
    worse, *_, better = sorted((scored(29, 3, seed) for seed in (1, 2, 3, 4)), key=precision)
    assert precision(better) - precision(worse) > 0.02
    verdict = gate(worse, better, 0.01)
    assert (verdict.is_promoted, "within noise" in verdict.reason) == (True, True)


@pytest.mark.parametrize(
    ("candidate", "champion", "tolerance", "is_promoted"),
    [
        (scored(29, 1.5), scored(29, 3, 1), 0.01, False),
        (scored(29, 1.5), scored(29, 3, 1), 1, True),
        (scored(3, 0), scored(3, 5), 0.01, True),
        (scored(29, 1, largest_first=3), scored(29, 1), 0.01, False),
        (scored(3, 4), None, 0.01, True),
        (scored(0, 4), None, 0.01, False),
        (scored(29, 1, largest_first=2), None, 1, False),
    ],
)
def test_the_gate(candidate, champion, tolerance, is_promoted):
    assert gate(candidate, champion, tolerance).is_promoted == is_promoted


@pytest.fixture(scope="module")
def rows():
    return training_set()


@pytest.fixture(scope="module")
def twin(rows):
    return fit(reported(rows, 1), FEATURES, day(46), Settings())


@pytest.mark.parametrize(
    ("is_fraud", "doubt"),
    [
        (IS_FRAUD, None),
        # A real attack of a new kind, half as large as all the other fraud.
        (IS_FRAUD | IS_NEWEST & (pl.col("noise") > 1.8), None),
        (IS_FRAUD | IS_NEWEST & (pl.col("noise") > 1), "look like any other"),
        (IS_FRAUD | IS_NEWEST & (pl.col("category") == "food"), "look like any other"),
        (
            pl.when(day(46) < TIME).then(IS_FRAUD.shift(1)).otherwise(IS_FRAUD),
            "look like any other",
        ),
        (IS_FRAUD | (day(46) < TIME) & (pl.col("signal") > 0.9), "are usual"),
    ],
)
def test_the_newest_labels_are_doubted_if_they_are_unlike_fraud(rows, twin, is_fraud, doubt):
    delivered = reported(rows.with_columns(is_fraud=is_fraud), 1).filter(day(60) > TIME)
    found = doubt_newest_labels(delivered, twin, day(60), Settings())
    assert doubt in found if doubt else found is None


def test_so_is_a_withdrawal_of_most_frauds(rows, twin):
    is_withdrawn = IS_FRAUD & (day(30) > TIME)
    withdrawn = reported(rows, 1).with_columns(
        earlier_labels=pl.when(is_withdrawn).then(
            pl.concat_list(pl.struct("is_fraud", "known_at"))
        ),
        is_fraud=IS_FRAUD & ~is_withdrawn,
        known_at=pl.when(is_withdrawn).then(day(59)).otherwise("known_at"),
    )
    assert "were withdrawn" in doubt_newest_labels(withdrawn, twin, day(60), Settings())


@pytest.mark.parametrize("is_spoiled", [False, True])
def test_backdated_reports_are_held_against_the_champion(rows, twin, is_spoiled):
    champion, is_named = twin, pl.col("noise") > 2 if is_spoiled else IS_FRAUD
    is_named &= TIME.is_between(day(46), day(53))
    delivered = reported(rows.with_columns(IS_FRAUD | is_named), 0)
    unseen = rows.filter(is_named)["transaction_id"]
    assert len(unseen) > 20
    assert bool(doubt_backdated_labels(delivered, unseen, champion, day(54))) == is_spoiled
