"""What the control group and a rule's hits tell, against made-up truths."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from fraud_assets.decisions.policy.backtest import policy_figures
from fraud_assets.decisions.policy.suggestions import suggested_conditions
from fraud_assets.decisions.policy.trial import trial_of
from fraud_assets.evaluation.metrics import Ranking
from fraud_assets.modeling.fitting import draw_sample
from fraud_assets.modeling.windows import Window
from fraud_assets.monitoring.control import flags_of, prevented_losses
from fraud_assets.settings import Settings
from tests.support import day
from tests.training_sets import FEATURES, training_set


def declines(seed, count=600, chance=0.05, overridden=0.0):
    """Returns would-be declines as they are known afterwards, and the truth."""
    random = np.random.default_rng(seed)
    amount, is_fraud = random.uniform(1, 100, count), random.random(count) < 0.85
    is_control = random.random(count) < chance
    is_stopped = ~is_control & (random.random(count) >= overridden)
    rows = pl.DataFrame({"amount": amount, "is_fraud": is_fraud, "is_stopped": is_stopped})
    known = rows.with_columns(
        is_fraud=pl.when(~pl.col("is_stopped")).then("is_fraud"),
        loss=amount * is_fraud * ~is_stopped,
        control_chance=chance,
        control_weight=is_control / chance,
        day=date(2024, 3, 1),
        score=0.9,
        is_alert=True,
    )
    return known, is_fraud.mean(), amount @ (is_fraud & is_stopped)


def test_the_intervals_cover_the_truth_about_as_often_as_they_say():
    covered, errors = [], []
    for seed in range(150):
        known, precision, prevented = declines(seed)
        flags, losses = flags_of(known), prevented_losses(known)
        low, high = flags.precision
        covered.append(
            [low <= precision <= high, losses.prevented_low <= prevented <= losses.prevented_high]
        )
        errors.append(
            [Ranking(flags.rows).measure().precision - precision, losses.prevented / prevented - 1]
        )
    assert (np.mean(covered, axis=0) >= 0.92).all()
    assert np.mean(errors, axis=0) == pytest.approx([0, 0], abs=0.02)


def test_declines_that_were_all_approved_after_all_have_prevented_nothing():
    losses = prevented_losses(declines(0, overridden=1)[0])
    assert (losses.stopped, losses.prevented, losses.control_payments > 0) == (0, None, True)


def test_without_a_control_group_nothing_is_claimed():
    known = declines(0, chance=1e-9)[0].with_columns(control_chance=None, control_weight=1.0)
    losses, flags = prevented_losses(known), flags_of(known)
    assert (losses.prevented, losses.unseen, flags.precision) == (None, 600, (0, 1))


def test_a_backtest_takes_a_control_payment_for_the_declines_that_it_stands_for():
    rows = pl.DataFrame(
        [("approve", 0.1, 10.0, True), ("decline", None, 1.0, True), ("decline", None, 1.0, False)],
        ["action", "control_chance", "control_weight", "is_fraud"],
        orient="row",
    ).with_columns(
        transaction_id=pl.lit("t"), card_id=pl.lit("c"), day=1, amount=50, needs_review=True
    )
    figures = dict(policy_figures(rows, [Window(day(0), day(2))])["metric", "value"].rows())
    names = "losses_prevented", "control_group_cost", "genuine_spend_declined", "declines_per_day"
    assert [figures[name] for name in names] == pytest.approx([500, 50, 50, 5.5])


def test_training_weighs_a_control_payment_by_its_chance():
    rows = training_set().with_columns(
        control_weight=pl.when(pl.col("signal") > 2).then(50).otherwise(1)
    )
    sample = draw_sample(rows, FEATURES, day(80), Settings()).rows
    assert dict(sample["control_weight", "weight"].unique().rows()) == {1: 1, 50: 50}


def test_a_trial_counts_labelled_hits_by_their_weight_and_a_card_once():
    rows = pl.DataFrame(
        [
            ("c1", True, True, 10, 100.0),
            ("c2", True, False, 1, 5.0),
            ("c2", True, False, 1, 7.0),
            ("c3", True, None, 1, 9.0),
            ("c4", False, True, 1, 50.0),
        ],
        ["card_id", "is_hit", "is_fraud", "control_weight", "amount"],
        orient="row",
    ).with_columns(
        transaction_id="card_id",
        occurred_at=pl.Series(map(day, range(5))),
        is_declined=False,
        is_stopped=False,
    )
    trial = trial_of(rows)
    assert (trial.hits_a_day, trial.labelled_hits, trial.cardholders, trial.genuine_money) == (
        1,
        3,
        1,
        12,
    )
    values = trial.precision.value, trial.frauds.value, trial.money.value, trial.genuine.value
    assert values == pytest.approx((10 / 12, 10, 1_000, 2))
    assert trial.precision.low < 0.3


def test_the_search_finds_a_planted_pattern_and_none_in_noise():
    rows, names = training_set(), ["amount", "noise", "category"]
    is_planted = (pl.col("category") == "fuel") & (pl.col("amount") >= 150)
    first = next(suggested_conditions(rows.with_columns(is_fraud=is_planted), names))
    assert ("category = 'fuel'" in first, "amount >= 1" in first, "noise" in first) == (
        True,
        True,
        False,
    )
    at_random = pl.Series(np.random.default_rng(1).random(rows.height) < 0.005)
    assert list(suggested_conditions(rows.with_columns(is_fraud=at_random), names)) == []
