"""Defines the features of a merchant's history, beyond those that every entity has."""

from collections.abc import Iterator

import polars as pl

from fraud_assets.features.card import OUTLIER_Z
from fraud_assets.features.entity import SECONDS, Entity
from fraud_assets.features.feature import Feature, reading
from fraud_assets.features.lookback import DAY
from fraud_assets.features.operators import FraudRun
from fraud_assets.features.plan import asking
from fraud_assets.features.terms import at_least, number
from fraud_assets.features.wording import Wording, spell_window


def merchant_features(merchant: Entity) -> Iterator[Feature]:
    for days in (1, 7, 30):
        span, known = spell_window(days * DAY), merchant.labels(days * DAY)
        yield Feature(
            f"merchant_known_count_{days}d",
            Wording(
                f"this merchant got {{}} labels in the last {span}",
                f"Merchant's new labels, {days} day{'s' * (days > 1)}",
            ),
            known,
            pl.Int32,
        )
        yield Feature(
            f"merchant_fraud_rate_{days}d",
            Wording(
                f"{{}} of the labels that this merchant got in the last {span} say fraud",
                unit="share",
                out_of=f"merchant_known_count_{days}d",
            ),
            merchant.labels(days * DAY, is_fraud=True) / at_least(known, 1),
            pl.Float64,
        )
    yield Feature(
        "merchant_known_frauds_30d",
        Wording("this merchant has {} frauds that became known in the last 30 days"),
        merchant.labels(30 * DAY, is_fraud=True),
        pl.Int32,
    )
    yield Feature(
        "merchant_days_since_genuine",
        Wording(
            "this merchant's last transaction known to be genuine was {} days ago",
            "Time since the merchant's last genuine one",
            if_missing="this merchant has no transaction that is known to be genuine",
        ),
        merchant.days_since_label(is_fraud=False),
    )
    yield Feature(
        "merchant_fraud_run_length",
        Wording("this merchant has had {} frauds reported since its last genuine label"),
        asking(FraudRun()),
        pl.Int32,
    )
    yield Feature(
        "merchant_days_into_fraud_run",
        Wording(
            "this merchant's run of frauds began {} days ago",
            "Age of the merchant's run of frauds",
            if_missing="this merchant's newest label is no fraud",
        ),
        (SECONDS - asking(FraudRun(gives_start=True))) / DAY,
    )
    if merchant.has("card_id"):
        yield from reading(_own_frauds(merchant), "card_id")


def _own_frauds(merchant: Entity) -> Iterator[Feature]:
    """A fraud of unusual size points to a stolen card; one of normal size, to the merchant."""
    is_normal = ~(number("amount_genuine_z_score") > OUTLIER_Z)
    for days in (7, 30):
        yield Feature(
            f"merchant_normal_frauds_{days}d",
            Wording(
                f"this merchant has {{}} frauds of normal size, reported in the last {days} days"
            ),
            merchant.labels(days * DAY, is_fraud=True, of=is_normal),
            pl.Int32,
        )
    yield Feature(
        "merchant_days_since_normal_fraud",
        Wording(
            "this merchant's last known fraud of normal size was {} days ago",
            "Time since the merchant's last normal fraud",
            if_missing="this merchant has no known fraud of normal size",
        ),
        merchant.days_since_label(is_fraud=True, where=is_normal),
        grows=True,
    )
