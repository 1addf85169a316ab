import csv
import io
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from fraud_assets.base.spreadsheets import as_csv
from fraud_assets.monitoring import health
from fraud_assets.monitoring.drift import daily_drift
from fraud_assets.monitoring.outcomes import DecisionResults
from fraud_assets.reports.data_charts import freedman_diaconis
from fraud_assets.settings import Settings
from tests.policy.test_estimates import declines
from tests.support import day


def performance(days):
    return health.performance(days, Settings())


def days(count=60, **last):
    """Steady days, of which the last ones have the given values."""
    steady = {
        "transactions": 1_000,
        "scored": 1_000,
        "alerts": 10,
        "flagged": 10,
        "caught": 6,
        "missed": 2,
        "expected_caught": 7.0,
        "expected_missed": 3.0,
        "stopped_unseen": 0,
    }
    columns = {name: [value] * count for name, value in steady.items()}
    for name, values in last.items():
        columns[name][-len(values) :] = values
    return pl.DataFrame({"day": [day(n).date() for n in range(count)], **columns})


@pytest.mark.parametrize(
    ("sign", "last", "passes"),
    [
        (health.volume, {"transactions": [700]}, True),
        (health.volume, {"transactions": [400]}, False),
        (health.volume, {"transactions": [0, 1_000]}, False),
        (health.volume, {"transactions": [2_100]}, False),
        (health.alert_rate, {"alerts": [25]}, True),
        (health.alert_rate, {"alerts": [40]}, False),
        (performance, {"caught": [0], "missed": [0]}, True),
        (performance, {"caught": [3] * 14, "missed": [5] * 14, "flagged": [5] * 14}, False),
        (performance, {"flagged": [20] * 14}, False),
    ],
)
def test_a_sign_tells_a_change_from_a_steady_state(sign, last, passes):
    assert sign(days()).passed
    assert sign(days(count=1)).passed
    assert sign(days(**last)).passed == passes


def test_performance_is_not_judged_while_labels_are_overdue():
    waiting, stalled = (days(caught=[None] * count) for count in (8, 15))
    assert health.label_feed(waiting, Settings()).passed
    assert performance(waiting).observed == 0.75
    assert not health.label_feed(stalled, Settings()).passed
    assert performance(stalled).observed is None


def test_performance_is_not_judged_on_what_is_left_when_most_flags_are_stopped_unseen():
    declining = {"caught": [1] * 14, "flagged": [5] * 14}
    assert not health.performance(days(40, **declining), Settings()).passed
    assert health.performance(days(40, **declining, stopped_unseen=[5] * 14), Settings()).passed


def test_days_without_labels_get_estimates_with_their_past_error():
    unknown = [None] * 3
    given = days(17, caught=[9] * 7 + unknown, missed=[1] * 7 + unknown, expected_caught=[5.0] * 3)
    results = DecisionResults.of(given, declines(0)[0])
    assert results.weeks["precision"].to_list() == [None, 0.9, 0.6]
    assert (results.judged["last_day"], results.judged["frauds"]) == (day(13).date(), 126)
    assert results.pending["estimated_precision"] == 0.5
    assert results.pending["estimated_recall"] == 5 / 8
    sizes = {name: results.errors[name] for name in ("precision", "recall", "weeks")}
    assert sizes == pytest.approx({"precision": 0.15, "recall": 0.125, "weeks": 2})
    assert results.errors["precision_bias"] == pytest.approx(((0.7 - 0.9) + (0.7 - 0.6)) / 2)


def test_stale_data_an_emptied_column_and_slow_reports():
    assert health.freshness(timedelta(days=1), Settings()).passed
    assert not health.freshness(timedelta(days=3), Settings()).passed

    rates = days().select("day", column_name=pl.lit("category"), null_share=0.3)
    assert health.null_rates(rates, days()).passed
    emptied = rates.with_columns(null_share=pl.Series([0.3] * 59 + [1.0]))
    assert "category is empty in 100%" in health.null_rates(emptied, days()).message

    assert health.label_delay(pl.Series([2.0] * 90 + [40.0] * 10), Settings()).passed
    slow = health.label_delay(pl.Series([2.0] * 50 + [29.5] * 50), Settings())
    assert not slow.passed
    assert 'label_delay = "30d"' in slow.message


def test_drift_is_the_stability_index_of_each_week():
    random = np.random.default_rng(0)

    def rows(first_day, share):
        dates = [day(first_day + n // 1_000).date() for n in range(14_000)]
        flags = np.arange(14_000) % 10 < share * 10
        columns = {
            "day": dates,
            "steady": random.normal(size=14_000),
            "flag": flags,
            "text": np.where(flags, "a", "b"),
        }
        return pl.DataFrame(columns).with_columns(empty=pl.lit(None, pl.Float32))

    recent = rows(14, 0.5).with_columns(gone=pl.lit(None, pl.Float64))
    drift = daily_drift(
        rows(0, 0.1).with_columns(gone=1.0), recent, ["steady", "flag", "text", "empty", "gone"]
    )
    assert drift["day"].min() == day(20).date()
    greatest = dict(drift.group_by("feature").agg(pl.max("psi")).rows())
    by_hand = 0.4 * np.log(0.5 / 0.1) - 0.4 * np.log(0.5 / 0.9)
    assert greatest.pop("gone") > 5
    assert greatest == pytest.approx(
        {"steady": 0, "empty": 0, "flag": by_hand, "text": by_hand}, abs=0.01
    )


def test_drift_sees_a_flag_that_used_to_be_nearly_always_set():
    rows = pl.DataFrame({"day": [day(n // 100).date() for n in range(700)]})
    reference, recent = (
        rows.with_columns(flag=pl.int_range(700) % 100 < share) for share in (97, 10)
    )
    assert daily_drift(reference, recent, ["flag"])["psi"].item() > 1


def test_bins_have_the_width_of_freedman_and_diaconis():
    values = np.random.default_rng(0).normal(size=5_000)
    expected = np.diff(np.histogram_bin_edges(values, "fd"))[0]
    assert np.diff(freedman_diaconis(values))[0] == pytest.approx(expected, rel=0.03)


def test_exported_text_stays_text_in_a_spreadsheet():
    texts = ["=1+1", "@SUM(A1)", "-2", "007", "98765432109876543210", 'a "b", c']
    alerts = pl.DataFrame({"merchant_id": texts, "amount": -5.0, "reasons": [["+x", "y"]] * 6})
    rows = list(csv.DictReader(io.StringIO(as_csv(alerts).removeprefix("\ufeff"))))
    assert [row["merchant_id"] for row in rows] == [*(f"'{text}" for text in texts[:-1]), texts[-1]]
    assert (rows[0]["amount"], rows[0]["reasons"]) == ("-5.0", "'+x; y")
