import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import HEADER, MAPPING, TestHome, day


def cleaned(home, *rows, settings=""):
    home.configure(settings + MAPPING)
    home.deliver("export.csv", HEADER, *rows)
    return home.table("cleaned_transactions")


def matches(rows):
    return dict(rows.filter("is_reversal").select("transaction_id", "reverses_id").rows())


def test_each_reversal_takes_the_latest_unmatched_transaction(home):
    rows = cleaned(
        home,
        "first,2024-03-01 10:00,c,m,20,purchase",
        "second,2024-03-02 10:00,c,m,20,purchase",
        "other card,2024-03-02 11:00,d,m,20,purchase",
        "other shop,2024-03-02 11:00,c,n,20,purchase",
        "other amount,2024-03-02 11:00,c,m,21,purchase",
        "r1,2024-03-03 10:00,c,m,20,reversal",
        "r2,2024-03-04 10:00,c,m,20,reversal",
        "r3,2024-03-05 10:00,c,m,20,reversal",
        "later,2024-03-06 10:00,c,m,20,purchase",
    )
    assert matches(rows) == {"r1": "second", "r2": "first", "r3": None}
    assert rows.height == 9


def test_a_reversal_matches_in_the_same_second_and_when_written_as_a_negative(home):
    rows = cleaned(home, "z,2024-03-01 10:00,c,m,20,", "a,2024-03-01 10:00,c,m,-20,")
    assert matches(rows) == {"a": "z"}


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from("cd"), st.booleans()), min_size=1))
def test_matching_agrees_with_a_stack(tmp_path_factory, events):
    lines = [
        f"{n:03},{day(time)},{card},m,5,{'reversal' if is_reversal else 'purchase'}"
        for n, (time, card, is_reversal) in enumerate(events)
    ]
    open_purchases, expected = {"c": [], "d": []}, {}
    for _, is_reversal, n, card in sorted((t, r, n, c) for n, (t, c, r) in enumerate(events)):
        if is_reversal:
            expected[f"{n:03}"] = open_purchases[card].pop() if open_purchases[card] else None
        else:
            open_purchases[card].append(f"{n:03}")
    assert matches(cleaned(TestHome(tmp_path_factory.mktemp("home")), *lines)) == expected


@pytest.mark.parametrize(
    ("settings", "flagged"), [("", ["b", "c"]), ('multi_swipe_window = "6m"', ["b", "c", "d"])]
)
def test_a_multi_swipe_repeats_a_purchase_within_the_window(home, settings, flagged):
    rows = cleaned(
        home,
        "a,2024-03-01 10:00:00,c,m,20,purchase",
        "b,2024-03-01 10:00:00,c,m,20,purchase",
        "c,2024-03-01 10:05:00,c,m,20,purchase",
        "d,2024-03-01 10:10:01,c,m,20,purchase",
        "e,2024-03-01 10:10:02,c,m,20,reversal",
        "f,2024-03-01 10:10:03,c,m,21,purchase",
        "g,2024-03-01 10:10:04,c,m,0,address_verification",
        "h,2024-03-01 10:10:05,c,m,0,address_verification",
        settings=settings,
    )
    assert rows.filter("is_multi_swipe")["transaction_id"].to_list() == flagged


def test_rows_without_a_card_are_not_one_card(home):
    home.configure('[transactions.columns]\noccurred_at = "Time"\namount = "Amount"')
    home.deliver("export.csv", "Time,Amount", "2024-03-01,5", "2024-03-01,5", "2024-03-02,-5")
    rows = home.table("cleaned_transactions")
    assert rows.select(pl.len(), pl.sum("is_multi_swipe"), pl.count("reverses_id")).row(0) == (
        3,
        0,
        0,
    )
