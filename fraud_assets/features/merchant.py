"""Features of a merchant's history. They may read each row's card features."""

from collections.abc import Iterator

import polars as pl

from fraud_assets.features.card import OUTLIER_Z
from fraud_assets.features.feature import Feature
from fraud_assets.features.timeline import CLOCK, DAY, STRETCH, Timeline

CARD_INPUTS = ("amount_genuine_z_score",)
IS_FRAUD = pl.col("is_fraud")


def merchant_features(merchant: Timeline) -> Iterator[Feature]:
    labelled, frauds = merchant.known(IS_FRAUD.is_not_null()), merchant.known(IS_FRAUD)
    for days in (1, 7, 30):
        span = "day" if days == 1 else f"{days} days"
        known = labelled.count(days * DAY)
        yield Feature(
            f"merchant_count_{days}d",
            f"this merchant has {{}} transactions in the last {span}",
            merchant.count(days * DAY),
            pl.Int32,
        )
        yield Feature(
            f"merchant_known_count_{days}d",
            f"this merchant has {{}} labels that became known in the last {span}",
            known,
            pl.Int32,
        )
        yield Feature(
            f"merchant_fraud_rate_{days}d",
            f"this merchant's fraud rate is {{}}, by the labels of the last {span}",
            frauds.count(days * DAY) / known.clip(1),
            pl.Float64,
        )
    yield Feature(
        "merchant_known_frauds_30d",
        "this merchant has {} frauds that became known in the last 30 days",
        frauds.count(30 * DAY),
        pl.Int32,
    )
    yield Feature(
        "merchant_days_since_fraud",
        "this merchant's last known fraud was {} days ago",
        merchant.days_since(frauds.newest_transaction()),
        grows=True,
    )
    yield Feature(
        "merchant_days_since_genuine",
        "this merchant's last transaction known to be genuine was {} days ago",
        merchant.days_since(merchant.known(~IS_FRAUD).newest_transaction()),
    )
    yield from _run_of_frauds(merchant)
    if "amount_genuine_z_score" in merchant.rows.columns:
        yield from _own_frauds(merchant)


def _run_of_frauds(merchant: Timeline) -> Iterator[Feature]:
    """A run is the fraud labels that have come in since the merchant's last genuine one."""
    key = pl.col("since") // STRETCH
    starts_run = IS_FRAUD & ~(IS_FRAUD.shift() & (key == key.shift())).fill_null(False)
    start = pl.when(IS_FRAUD).then(pl.when(starts_run).then(CLOCK).forward_fill())
    place = pl.int_range(pl.len())
    length = pl.when(IS_FRAUD).then(place - pl.when(starts_run).then(place).forward_fill() + 1)
    merchant.add(days_into_run=merchant.days_since(merchant.as_of_last_label(start)))
    is_in_run = pl.col("days_into_run").is_not_null()
    yield Feature(
        "merchant_fraud_run_length",
        "this merchant's last {} labels are all frauds",
        pl.when(is_in_run).then(merchant.as_of_last_label(length)).otherwise(0),
        pl.Int32,
    )
    yield Feature(
        "merchant_days_into_fraud_run",
        "this merchant has had only frauds since {} days ago",
        pl.col("days_into_run"),
    )


def _own_frauds(merchant: Timeline) -> Iterator[Feature]:
    """A fraud of unusual size points to a stolen card; one of normal size, to the merchant."""
    is_normal = (pl.col("amount_genuine_z_score") <= OUTLIER_Z).fill_null(True)
    frauds = merchant.known(IS_FRAUD & is_normal)
    for days in (7, 30):
        yield Feature(
            f"merchant_normal_frauds_{days}d",
            f"this merchant has {{}} frauds of normal size, reported in the last {days} days",
            frauds.count(days * DAY),
            pl.Int32,
        )
    yield Feature(
        "merchant_days_since_normal_fraud",
        "this merchant's last known fraud of normal size was {} days ago",
        merchant.days_since(frauds.newest_transaction()),
        grows=True,
    )
