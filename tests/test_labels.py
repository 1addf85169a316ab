from datetime import datetime

import pytest

from fraud_assets.storage import verdicts
from fraud_assets.storage.records import Records
from tests.support import HEADER, MAPPING, day

REPORTS = "Original,Reported,Upheld"


@pytest.fixture
def home(home):
    home.configure(MAPPING)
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
    home.configure(mapping + '[labels]\nfraud_reasons = ["Stolen"]')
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
