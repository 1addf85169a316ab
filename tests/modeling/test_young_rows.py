"""Rows whose reports may still come are learnt from, without bias."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from fraud_assets.modeling.fitting import fit
from fraud_assets.modeling.known_rows import known_rows
from fraud_assets.modeling.report_delays import ReportDelays
from fraud_assets.settings import Settings
from tests.support import day
from tests.training_sets import FEATURES, reported, training_set

AS_OF, TIME, IS_FRAUD = day(50), pl.col("occurred_at"), pl.col("is_fraud")
IS_YOUNG = TIME.is_between(day(43), AS_OF)


@pytest.fixture(scope="module")
def labelled():
    return training_set(boost=1)


@pytest.fixture(scope="module")
def rows(labelled):
    """Reports take from no time to 20 days."""
    return reported(labelled, pl.Series(np.random.default_rng(0).uniform(0, 20, labelled.height)))


def shares(times, reports, ages):
    frauds = pl.DataFrame(
        {"occurred_at": list(map(day, times)), "fraud_reported_at": list(map(day, reports))}
    )
    delays = ReportDelays.of(frauds)
    moments = pl.Series([delays.newest_report - timedelta(days=age) for age in ages])
    return delays.share_reported(moments).tolist()


def fraud_rate(known):
    return np.average(known["is_fraud"], weights=known["label_certainty"])


def test_slow_reports_count_though_most_of_them_are_still_to_come():
    random = np.random.default_rng(0)
    times = random.uniform(0, 60, 4_000)
    reports = times + random.uniform(0, 40, 4_000)
    is_in = reports < 60
    # Of those that are in, 62% took under 20 days.
    found = shares(times[is_in], reports[is_in], [-1, 10, 20, 30, 50])
    assert found == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.03)


def test_a_batch_of_old_reports_is_not_taken_for_slow_ones():
    assert shares(np.linspace(0, 300, 200), [301] * 200, [0.5, 100]) == [1, 1]


def test_young_rows_have_the_true_fraud_rate_once_they_are_weighed():
    many = training_set(count=200_000)
    rows = reported(many, pl.Series(np.random.default_rng(0).uniform(0, 20, many.height)))
    known = known_rows(rows, AS_OF, Settings()).filter(day(35) < TIME)
    assert known["is_fraud"].mean() < many["is_fraud"].mean() / 2
    assert fraud_rate(known) == pytest.approx(many["is_fraud"].mean(), rel=0.1)


def test_scores_stay_calibrated_though_most_reports_outlast_the_label_delay(rows):
    later = rows.filter(TIME >= AS_OF)
    scores = fit(rows, FEATURES, AS_OF, Settings()).score(later)["score"]
    assert scores.sum() == pytest.approx(later["is_fraud"].sum(), rel=0.1)


def test_a_pattern_of_the_last_days_is_learnt(labelled):
    is_new = (day(45) < TIME) & (pl.col("noise") > 1.9)
    rows = reported(labelled.with_columns(IS_FRAUD | is_new), 1)
    later = rows.filter(TIME >= AS_OF, is_new)
    usual = rows.filter(TIME >= AS_OF, ~IS_FRAUD)
    model = fit(rows, FEATURES, AS_OF, Settings())
    assert model.score(later)["score"].median() > model.score(usual)["score"].quantile(0.8)


def test_reports_that_come_after_as_of_change_nothing(rows):
    is_late = pl.col("fraud_reported_at") > AS_OF
    never = rows.with_columns(
        is_fraud=IS_FRAUD & is_late.not_(),
        known_at=pl.when(is_late).then(TIME + timedelta(days=7)).otherwise("known_at"),
        fraud_reported_at=pl.when(~is_late).then("fraud_reported_at"),
    )
    assert known_rows(never, AS_OF, Settings()).equals(known_rows(rows, AS_OF, Settings()))


def test_verdicts_on_young_alerts_add_no_weight_to_either_class(rows):
    is_unreported = (pl.col("fraud_reported_at") > AS_OF).fill_null(True)
    is_reviewed = IS_YOUNG & is_unreported & (pl.col("signal") > 1.5)
    judged = rows.with_columns(known_at=pl.when(is_reviewed).then(TIME).otherwise("known_at"))
    before, after = (known_rows(one, AS_OF, Settings()) for one in (rows, judged))
    confirmed = rows.filter(is_reviewed, IS_FRAUD)
    assert confirmed.height > 20
    assert after.equals(
        before.join(confirmed, on="transaction_id", how="anti", maintain_order="left")
    )


def test_the_unreported_rest_of_a_burst_is_not_taken_for_genuine(rows):
    fraud = rows.filter(IS_YOUNG, pl.col("fraud_reported_at") < AS_OF).row(0, named=True)
    moment, card = fraud["occurred_at"], pl.lit(fraud["card_id"])
    hours = (TIME - moment).dt.total_hours()
    soon, later = (rows.filter(~IS_FRAUD, hours == n)["transaction_id"][0] for n in (1, 13))
    is_moved = pl.col("transaction_id").is_in([soon, later])
    moved = rows.with_columns(card_id=pl.when(is_moved).then(card).otherwise("card_id"))
    known = known_rows(moved, AS_OF, Settings()).filter(is_moved)
    assert known["transaction_id"].to_list() == [later]


def test_a_stalled_feed_vouches_for_no_row_after_its_last_report(rows):
    stalled = rows.filter((pl.col("fraud_reported_at") < day(30)).fill_null(True))
    assert day(29) < known_rows(stalled, AS_OF, Settings())["occurred_at"].max() < day(30)


def test_nothing_changes_where_labels_come_after_one_fixed_delay(labelled):
    by_column = known_rows(labelled, AS_OF, Settings())
    assert by_column.equals(labelled.filter(day(43) > TIME).select(by_column.columns))
    by_reports = known_rows(reported(labelled, 7), AS_OF, Settings())
    assert by_reports.equals(by_column.head(by_reports.height))
    assert by_reports["occurred_at"].max() > day(42.8)
