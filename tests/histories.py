"""Small made-up histories with every input column, for the tests of features."""

from datetime import date, timedelta
from functools import cache
from unittest.mock import patch

import polars as pl
from hypothesis import strategies as st

from fraud_assets.base import bundled
from fraud_assets.features.build import build_features
from fraud_assets.features.feature import Definition
from fraud_assets.features.rows import parse_queries
from fraud_assets.settings import Settings
from tests.support import START

DAY = 86_400
# Few distinct seconds, so that ties and the exact edges of windows are common.
SECONDS = st.builds(
    lambda days, more: days * DAY + more,
    st.sampled_from([0, 1, 7, 8, 14, 30, 31, 37]),
    st.sampled_from([0, 0, 1, 3_600]),
)
BELIEFS = st.dictionaries(
    st.sampled_from([0, 1, DAY, 7 * DAY, 23 * DAY]), st.booleans(), max_size=3
)
EVENTS = st.lists(
    st.tuples(
        SECONDS,
        st.sampled_from(["c", "c", "d", None]),
        st.sampled_from("mmn"),
        st.sampled_from([0, 5, 6.5, 7, 400]),
        BELIEFS,
    ),
    min_size=8,
    max_size=30,
)
"""Each is a second, a card, a merchant, an amount, and labels by their delay in seconds."""


def at(seconds):
    return START + timedelta(seconds=seconds)


def tables(events):
    """`cleaned_transactions` and `labels`."""
    ids = [f"t{n:03}" for n in range(len(events))]
    rows = pl.DataFrame(
        [
            (name, at(second), card, merchant, float(amount))
            for name, (second, card, merchant, amount, _) in zip(ids, events, strict=True)
        ],
        {
            "transaction_id": str,
            "occurred_at": pl.Datetime("us"),
            "card_id": str,
            "merchant_id": str,
            "amount": float,
        },
        orient="row",
    )
    amount = pl.col("amount")
    transactions = rows.with_columns(
        amount.cast(pl.Decimal(18, 3)),
        local_time="occurred_at",
        is_reversal=False,
        repeats_purchase=False,
        is_multi_swipe=False,
        is_declined=False,
        reverses_id=pl.lit(None, str),
        category=pl.when(amount > 6).then(pl.lit("travel")).otherwise(pl.lit("food")),
        merchant_latitude=amount / 10,
        merchant_longitude=pl.when(amount > 0).then(amount / 5),
        channel=pl.lit("web"),
        **dict.fromkeys(
            ("type", "entry_mode", "condition_code", "merchant_country", "acquirer_country"),
            pl.lit("x"),
        ),
        **dict.fromkeys(("is_card_present", "cvv_matches", "expiry_matches"), True),
        **dict.fromkeys(
            ("credit_limit", "available_credit", "balance", "home_latitude", "home_longitude"), 50.0
        ),
        **dict.fromkeys(
            ("account_opened_on", "address_changed_on", "card_expires_on"), date(2024, 1, 1)
        ),
    ).sort("occurred_at", "transaction_id")
    labels = pl.DataFrame(
        [
            (name, is_fraud, at(event[0] + delay))
            for name, event in zip(ids, events, strict=True)
            for delay, is_fraud in event[4].items()
        ],
        {"transaction_id": str, "is_fraud": bool, "known_at": pl.Datetime("us")},
        orient="row",
    )
    return transactions, labels


@cache
def shipped_queries():
    return parse_queries(bundled.texts(bundled.ROW_FEATURES))


def features_of(transactions, labels, settings=None):
    # The digests take longer to work out than a small history's features.
    with patch("fraud_assets.features.build.history_definitions", unprobed):
        return build_features(transactions, labels, shipped_queries(), settings or Settings()).table


def unprobed(catalogue, _):
    return {name: Definition(name, "", None, "") for name in catalogue.schema}
