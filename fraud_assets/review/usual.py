"""Sets a payment's details beside what is usual for its card."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from fraud_assets.base.columns import Row

DETAILS = {
    "merchant_id": "Merchant",
    "category": "Category",
    "entry_mode": "Entry mode",
    "is_card_present": "Card present",
    "merchant_country": "Country",
    "cvv_matches": "CVV matches",
    "expiry_matches": "Expiry matches",
    "response": "Response",
    "device_id": "Device",
    "ip_address": "Network address",
    "email": "Email address",
    "time_of_day": "Time of day",
}
TIME_OF_DAY = (pl.col("local_time").dt.hour() // 6).replace_strict(
    dict(enumerate(["night", "morning", "afternoon", "evening"]))
)
MOST_EXTRA, RARE = 12, 0.05


class Detail(NamedTuple):
    column: str
    title: str
    value: object
    times_before: int
    """So many of the card's earlier payments had this value."""
    usual: object
    usual_share: float
    is_rare: bool


def details(payment: Row, earlier: pl.DataFrame, extra: list[str]) -> Iterator[Detail]:
    """Yields each detail that the payment has, or that its card's `earlier` ones have had."""
    earlier = earlier.with_columns(time_of_day=TIME_OF_DAY)
    time = pl.DataFrame({"local_time": [payment["local_time"]]})
    payment = payment | {"time_of_day": time.select(TIME_OF_DAY).item()}
    codes = [name for name in extra if not earlier[name].dtype.is_numeric()][:MOST_EXTRA]
    for column, title in (DETAILS | {name: name for name in codes}).items():
        if column not in payment or (payment[column] is None and not earlier[column].count()):
            continue
        values = earlier[column].alias("value")
        times = values.to_list().count(payment[column])
        counts = values.drop_nulls().value_counts().sort("count", "value", descending=True)
        usual, count = counts.row(0) if counts.height else (None, 0)
        is_rare = payment[column] is not None and times < RARE * earlier.height
        share = count / max(earlier.height, 1)
        yield Detail(column, title, payment[column], times, usual, share, is_rare)
