"""Defines the features of a merchant's history. They may read each row's card features."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fraud_assets.features.card import OUTLIER_Z
from fraud_assets.features.declines import Spending
from fraud_assets.features.feature import Feature, reading
from fraud_assets.features.timeline import DAY, KEY_SPAN, NEVER, Timeline

CARD_INPUTS = ("amount_genuine_z_score",)


def merchant_features(merchant: Timeline) -> Iterator[Feature]:
    labelled, frauds = merchant.known(), merchant.known(is_fraud=True)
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
        merchant.days_since(merchant.known(is_fraud=False).newest_transaction()),
    )
    yield from _run_of_frauds(merchant)
    yield from Spending(merchant).features("merchant")
    if "amount_genuine_z_score" in merchant.rows.columns:
        yield from reading(_own_frauds(merchant), "card_id")


def _run_of_frauds(merchant: Timeline) -> Iterator[Feature]:
    """A run is the fraud labels that have come in since the merchant's last genuine one."""
    spans = merchant.spans
    key, place = spans.since // KEY_SPAN, np.arange(len(spans.since))
    continues = np.append(False, spans.is_fraud & (key == np.roll(key, -1)))[:-1]
    first = np.maximum.accumulate(np.where(continues, 0, place))
    start = merchant.as_of_last_label(np.where(spans.is_fraud, spans.clock[first], NEVER))
    days_into_run, length = merchant.days_since(start), place - first + 1
    is_in_run = days_into_run.is_not_null()
    yield Feature(
        "merchant_fraud_run_length",
        "this merchant's last {} labels are all frauds",
        pl.when(is_in_run).then(merchant.as_of_last_label(length)).otherwise(0),
        pl.Int32,
    )
    yield Feature(
        "merchant_days_into_fraud_run",
        "this merchant has had only frauds since {} days ago",
        days_into_run,
    )


def _own_frauds(merchant: Timeline) -> Iterator[Feature]:
    """A fraud of unusual size points to a stolen card; one of normal size, to the merchant."""
    is_normal = (pl.col("amount_genuine_z_score") <= OUTLIER_Z).fill_null(True)
    frauds = merchant.known(is_fraud=True, of=is_normal)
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
