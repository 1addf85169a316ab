"""Generated declarations of features, with what each of their expressions means in Python."""

from random import Random

import polars as pl
from hypothesis import strategies as st

OF = {
    None: lambda _: 1,
    "amount": lambda row: row["amount"],
    "merchant_longitude": lambda row: row["merchant_longitude"],
    "-amount / 4": lambda row: -float(row["amount"]) / 4,
    "customer": lambda row: row["customer"],
}
WHERE = {
    None: lambda _: True,
    "amount < 7": lambda row: row["amount"] < 7,
    "is_declined": lambda row: row["is_declined"],
    "not is_declined and hour(local_time) = 0": lambda row: (
        row["is_declined"] is False and row["local_time"].hour == 0
    ),
    "customer like 'a%'": lambda row: row["customer"] == "ada",
}

DECLARED = """
[entities]
outing = ["customer_id", "category", "device_id"]

[features.device_cards_7d]
per = "device_id"
aggregate = "distinct"
of = "card_id"
window = "7d"
where = "amount < 50"
says = "this device was used with {} cards in the last 7 days"

[features.greatest_decline]
per = ["merchant", "entry_mode"]
aggregate = "max"
of = "amount / credit_limit"
where = "response = '51' and not is_reversal"

[features.since_night_or_repeat]
per = "card"
aggregate = "seconds_since"
where = "is_multi_swipe or hour(local_time) < 6"
"""
"""These fit the simulated log, and read each kind of column that needs care live."""


def is_valid(declared):
    needs_number = declared["aggregate"] in ("sum", "mean", "max")
    needs_value = needs_number or declared["aggregate"] == "distinct"
    return ("of" in declared or not needs_value) and not (
        needs_number and declared["of"] == "customer"
    )


DECLARATION = st.fixed_dictionaries(
    {
        "per": st.sampled_from([["device_id"], ["shop"], ["customer", "device_id"]]),
        "aggregate": st.sampled_from(["count", "sum", "mean", "max", "distinct", "seconds_since"]),
        "of": st.sampled_from(list(OF)),
        "where": st.sampled_from(list(WHERE)),
        "window": st.sampled_from([None, "1s", "1h", "7d"]),
    }
).map(lambda declared: {name: value for name, value in declared.items() if value})
DECLARATIONS = st.lists(DECLARATION.filter(is_valid), min_size=3, max_size=6).map(
    lambda every: {f"f{n}": one for n, one in enumerate(every)}
)


def with_parties(transactions, seed):
    """Adds customers, devices and responses, some of them empty."""
    random = Random(seed)

    def drawn(dtype, *values):
        return pl.Series(random.choices(values, k=transactions.height), dtype=dtype)

    rows = transactions.with_columns(
        shop="merchant_id",
        customer=drawn(str, "ada", "bob", None),
        device_id=drawn(str, "d", "d", "e", None),
        response=pl.lit("x"),
        is_declined=drawn(bool, True, False, False, None),
    )
    return rows.with_columns(customer_id="customer")
