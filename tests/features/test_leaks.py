"""Nothing sees the future. These hold every feature column, so a new one is held too."""

import polars as pl
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tests.histories import EVENTS, features_of, tables
from tests.support import HEADER, MAPPING, TestHome, day

PLACE = st.integers(1, 7)
thoroughly = settings(max_examples=40, phases=[Phase.generate, Phase.shrink])


def assert_same(left, right):
    """Exactly. A column may be absent only because no row has a card yet."""
    absent = right.drop(left.columns).select(pl.exclude("^merchant_.*normal_fraud.*$"))
    assert not any(column.count() for column in absent)
    assert left.width == right.width or "card_count_1d" not in left
    assert_frame_equal(left, right.select(left.columns), check_exact=True)


@thoroughly
@given(EVENTS, PLACE)
def test_removing_later_rows_changes_no_earlier_row(events, kept):
    transactions, labels = tables(events)
    assert_same(
        features_of(transactions.head(kept), labels), features_of(transactions, labels).head(kept)
    )


@thoroughly
@given(EVENTS, PLACE)
def test_changing_later_rows_changes_no_earlier_row(events, kept):
    transactions, labels = tables(events)
    later = transactions.slice(kept).with_columns(
        amount=pl.lit(987_654.321).cast(pl.Decimal(18, 3)),
        card_id=pl.lit("c"),
        merchant_id=pl.lit("m"),
        category=pl.lit("food"),
        merchant_latitude=-80.0,
    )
    changed = features_of(pl.concat([transactions.head(kept), later]), labels)
    assert_same(features_of(transactions, labels).head(kept), changed.head(kept))


@thoroughly
@given(EVENTS, PLACE)
def test_labels_not_yet_known_and_a_rows_own_label_change_nothing(events, place):
    transactions, labels = tables(events)
    own_id, now = transactions.select("transaction_id", "occurred_at").row(place)
    is_hidden = (pl.col("known_at") > now) | (pl.col("transaction_id") == own_id)
    expected = features_of(transactions, labels).head(place + 1)
    for others in (labels.filter(~is_hidden), labels.with_columns(pl.col("is_fraud") ^ is_hidden)):
        assert_same(features_of(transactions, others).head(place + 1), expected)


def test_the_order_of_rows_and_files_changes_nothing(tmp_path):
    lines = [f"t{n},{day(n // 3)},c{n % 2},m{n % 3},{n + 1},,{int(n % 7 == 0)}" for n in range(60)]
    results = []
    for files in ([lines], [lines[:0:-2], lines[::2][::-1]]):
        home = TestHome(tmp_path / str(len(files)))
        home.configure(MAPPING)
        for number, rows in enumerate(files):
            home.deliver(f"{number}.csv", f"{HEADER},Fraud", *rows)
        results.append(features_of(home.table("cleaned_transactions"), home.table("labels")))
    assert results[0]["merchant_fraud_rate_30d"].max() > 0
    assert_same(*results)


def test_three_payments_in_one_second_count_one_two_three():
    features = features_of(*tables([(0, "c", "m", amount, {}) for amount in (10, 30, 20)]))
    for name in ("card_count_1h", "card_count_1d", "card_count_30d", "merchant_count_1d"):
        assert features[name].to_list() == [1, 2, 3]
    assert features["card_mean_amount_1d"].to_list() == [10, 20, 20]
    assert features["card_max_amount_1d"].to_list() == [10, 30, 30]
