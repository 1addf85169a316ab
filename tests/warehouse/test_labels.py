from datetime import datetime

import polars as pl
import pytest

from fraud_assets.records import verdicts
from fraud_assets.records.records import Records
from tests.support import HEADER, MAPPING, day, purchases

REPORTS = "Original,Reported,Upheld"


@pytest.fixture
def home(home):
    home.configure(f"{MAPPING}[labels]\nreports_from = 2024-03-01")
    return home


def export(home, **days):
    home.deliver(
        f"{''.join(days)}.csv",
        HEADER,
        *(f"{name},{day(n)},c,m,{n + 1},purchase" for name, n in days.items()),
    )


def beliefs(home, transaction):
    labels = home.table("labels").filter(transaction_id=transaction)
    return labels.select("is_fraud", "known_at").rows()


def test_a_label_column_is_known_after_the_delay_even_past_now(home):
    home.deliver(
        "export.csv",
        f"{HEADER},Fraud",
        f"a,{day(0)},c,m,1,,Yes",
        f"b,{day(1)},c,m,2,,no",
        f"c,{day(2)},c,m,3,,",
    )
    assert beliefs(home, "a") == [(True, day(7))]
    assert beliefs(home, "b") == [(False, day(8))]
    assert beliefs(home, "c") == []


def test_a_late_fraud_was_believed_genuine_until_its_report_and_can_be_withdrawn(home):
    export(home, a=0, b=60)
    home.deliver("reports.csv", REPORTS, f"a,{day(40)},yes", f"a,{day(41)},yes", f"a,{day(50)},no")
    assert beliefs(home, "a") == [(False, day(7)), (True, day(40)), (False, day(50))]


def test_an_early_report_is_not_undone_by_a_label_column_that_says_nothing_was_wrong(home):
    home.deliver("export.csv", f"{HEADER},Fraud", f"a,{day(0)},c,m,1,,0")
    home.deliver("reports.csv", REPORTS, f"a,{day(3)},yes")
    assert beliefs(home, "a") == [(True, day(3))]


def test_silence_is_genuine_only_as_far_as_the_reports_reach(home):
    export(home, a=0, b=10, c=14, d=60)
    assert home.table("labels").is_empty()
    home.deliver("reports.csv", REPORTS, f"a,{day(20)},yes")
    assert beliefs(home, "b") == [(False, day(17))]
    assert beliefs(home, "c") == []


def test_silence_is_not_genuine_before_the_delay_has_passed_by_now(home):
    export(home, a=0, b=3, c=8)
    home.deliver("reports.csv", REPORTS, f"c,{day(30)},yes")
    assert beliefs(home, "a") == [(False, day(7))]
    assert beliefs(home, "b") == []


def test_a_date_means_the_end_of_that_local_day_and_never_precedes_the_transaction(home):
    home.configure('timezone = "Europe/Berlin"' + MAPPING)
    export(home, a=0.5, b=5)
    home.deliver("reports.csv", REPORTS, "a,2024-03-01,yes", "b,2024-03-02,yes")
    assert beliefs(home, "a") == [(True, datetime(2024, 3, 1, 22, 59, 59, 999_999))]
    assert beliefs(home, "b") == [(True, datetime(2024, 3, 5, 23))]


def test_a_report_takes_effect_when_its_transaction_arrives(home):
    export(home, a=0)
    home.deliver("reports.csv", REPORTS, f"b,{day(3)},yes")
    assert beliefs(home, "b") == []
    export(home, b=1)
    assert beliefs(home, "b") == [(True, day(3))]


def test_a_dispute_that_is_not_fraud_labels_nothing_but_shows_that_the_feed_is_alive(home):
    mapping = MAPPING.replace('is_fraud = "Upheld"', 'reason = "Why"')
    home.configure(mapping + '[labels]\nfraud_reasons = ["Stolen"]\nreports_from = 2024-03-01')
    export(home, a=0, b=1, c=30)
    home.deliver(
        "reports.csv", "Original,Reported,Why", f"a,{day(2)},STOLEN", f"b,{day(20)},late delivery"
    )
    assert beliefs(home, "a") == [(True, day(2))]
    assert beliefs(home, "b") == [(False, day(8))]


def test_a_report_file_without_rows_is_a_day_without_fraud(home):
    home.deliver("reports.csv", REPORTS)
    assert home.table("deliveries")["rows_read"].to_list() == [0]


def test_without_a_delay_an_early_verdict_yields_to_the_label_column(home, monkeypatch):
    home.configure(f'label_delay = "0d"\n{MAPPING}')
    home.deliver("a.csv", f"{HEADER},Fraud", f"t,{day(1)},c,m,5,,1")
    home.accept()
    monkeypatch.setattr(verdicts, "wall_clock", lambda: day(0))
    Records(home).verdicts.add(["t"], False, "analyst", None)
    assert home.table("labels").rows() == [("t", True, day(1), "label column")]


def test_only_a_report_of_an_unknown_transaction_is_unmatched(home):
    home.deliver("export.csv", f"{HEADER},Fraud", f"a,{day(0)},c,m,1,,0", f"b,{day(9)},c,m,2,,1")
    home.deliver("reports.csv", REPORTS, f"a,{day(3)},yes", f"x,{day(4)},yes", f"y,{day(5)},")
    assert home.table("label_counts")["unmatched_reports"].to_list() == [1]


def test_silence_says_nothing_before_the_first_reports_day_or_reports_from(home):
    home.configure(MAPPING)
    export(home, old=0, fraud=5, same_day=20.1, covered=21, newest=60)
    home.deliver("reports.csv", REPORTS, f"fraud,{day(20.5)},yes", f"covered,{day(40)},yes")

    def covered():
        return dict(
            home.table("label_states").drop_nulls("is_fraud")["transaction_id", "is_covered"].rows()
        )

    assert covered() == {"fraud": False, "same_day": True, "covered": True}
    assert home.table("label_counts")["frauds", "fraud_rate"].row(0) == (2, 1 / 2)
    home.configure(f"{MAPPING}[labels]\nreports_from = 2024-03-01")
    assert covered() == {"old": True, "fraud": True, "same_day": True, "covered": True}
    assert home.table("deliveries").height == len(list(home.records.glob("deliveries/0*")))


def test_the_fraud_rate_leaves_out_young_frauds_and_reviewed_rows(home, monkeypatch):
    export(home, a=0, b=1, c=2, d=3, young=17, reviewed=18, newest=20)
    home.deliver("reports.csv", REPORTS, f"a,{day(2)},yes", f"young,{day(19)},yes")
    home.accept()
    monkeypatch.setattr(verdicts, "wall_clock", lambda: day(19))
    Records(home).verdicts.add(["reviewed"], False, "analyst", None)
    assert home.table("label_counts")["frauds", "genuine", "fraud_rate"].row(0) == (2, 4, 1 / 4)


@pytest.mark.parametrize("stray", ["1970-01-02 00:00:00", "2026-01-01 00:00:00"])
def test_one_stray_date_moves_neither_end_of_the_transactions_or_the_reports(home, stray):
    home.configure(MAPPING)
    home.deliver("export.csv", HEADER, *purchases(721), f"stray,{stray},c,m,1,")
    reports = (f"t{n},{day(2 + n / 2)},yes" for n in range(25))
    home.deliver("reports.csv", REPORTS, *reports, f"t30,{stray},yes")
    assert home.table("coverage").row(0) == (day(0), day(30), day(14), day(2), day(7))
    assert home.table("label_counts")["transactions", "stray_dates"].row(0) == (722, 1)


def test_now_moves_on_after_a_gap_once_more_than_a_few_rows_follow_it(home):
    home.deliver("export.csv", HEADER, *purchases(721))
    home.deliver("few.csv", HEADER, *purchases(20, first=2_400))
    assert home.table("coverage")["now_at"].item() == day(30)
    home.deliver("more.csv", HEADER, *purchases(5, first=2_420))
    assert home.table("coverage")["now_at"].item() == day(101)


@pytest.mark.parametrize("has_caught_up", [False, True])
def test_silence_says_nothing_in_a_gap_of_the_reports(home, has_caught_up):
    """There is one fraud a day, but no report is dated from day 30 to day 69."""
    home.deliver("frauds.csv", HEADER, *(f"t{n},{day(n)},c,m,1," for n in range(100)))
    home.deliver("genuine.csv", HEADER, *(f"g{n},{day(n + 0.5)},c,m,1," for n in range(100)))
    dates = {n: n + 1 for n in range(100) if not 29 <= n < 69}
    dates |= dict.fromkeys(range(29, 69), 70) if has_caught_up else {}
    home.deliver("reports.csv", REPORTS, *(f"t{n},{day(at)},yes" for n, at in dates.items()))
    states = home.table("label_states").filter(pl.col("transaction_id").str.starts_with("g"))
    unknown = states.filter(~pl.col("awaits_reports"), pl.col("is_fraud").is_null())
    expected = [] if has_caught_up else [f"g{n}" for n in range(22, 70)]
    assert sorted(unknown["transaction_id"]) == expected
    assert states["is_covered"].sum() == 93 - len(expected)
