"""A decline is an attempt and no spending, and no feature sees a row's own response."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tests.histories import EVENTS, features_of, tables

SPENDING = (
    r"^(card_(mean|max)_amount_\d.*|card_night_spending_2d|card_amount_(variation_6h|deviation)"
    r"|card_usual_amount|amount_to_usual.*|amount_(genuine_)?z_score|amount_to_genuine)$"
)
DECLINES = st.lists(st.sampled_from([True, False, None]), min_size=30, max_size=30)
PLACE = st.integers(1, 7)


def answered(transactions, declines):
    is_declined = pl.Series(declines[: transactions.height], dtype=pl.Boolean)
    return transactions.with_columns(response=pl.lit("x"), is_declined=is_declined)


@given(EVENTS, DECLINES, PLACE)
def test_a_rows_own_response_and_later_ones_change_nothing(events, declines, place):
    transactions, labels = tables(events)
    others = [*declines[:place], *(not one for one in declines[place:])]
    one, other = (features_of(answered(transactions, d), labels) for d in (declines, others))
    assert_frame_equal(one.head(place + 1), other.head(place + 1), check_exact=True)


@given(EVENTS, DECLINES)
def test_spending_is_as_if_earlier_declines_had_never_been(events, declines):
    transactions, labels = tables([(second, "c", *rest) for second, _, *rest in events])
    rows = answered(transactions, declines)
    kept = rows.filter(
        pl.col("is_declined").ne_missing(True) | (pl.int_range(pl.len()) == rows.height - 1)
    )
    found, without = features_of(rows, labels), features_of(kept.drop("response"), labels)
    assert_frame_equal(found.select(SPENDING).tail(1), without.select(SPENDING).tail(1))
    assert found["card_count_30d"].equals(features_of(transactions, labels)["card_count_30d"])


def test_declines_are_counted_for_ten_minutes():
    events = [
        (second, card, "m", 5, {}) for second, card in ((0, "c"), (1, "d"), (599, "c"), (600, "c"))
    ]
    transactions, labels = tables(events)
    features = features_of(answered(transactions, [True, True, False, True]), labels)
    assert features["card_declines_10m"].to_list() == [0, 0, 1, 0]
    assert features["merchant_declines_10m"].to_list() == [0, 1, 2, 1]
    assert "card_declines_10m" not in features_of(transactions, labels)
