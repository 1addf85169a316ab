"""Defines the features that every entity has, and those that link one entity to another."""

from collections.abc import Iterator

import polars as pl

from fraud_assets.features.aggregates import aggregate
from fraud_assets.features.entity import IS_DECLINED, MILLS, SECONDS, Entity, Spending
from fraud_assets.features.feature import Feature
from fraud_assets.features.lookback import DAY, EVER, HOUR, MINUTE
from fraud_assets.features.terms import ratio, text
from fraud_assets.features.wording import Wording, spell_window

WINDOWS = {"10m": 10 * MINUTE, "1h": HOUR, "1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY}
PRIOR_RATE, PRIOR_LABELS = 0.01, 10
"""A fraud rate starts as if from this many labels, so that one fraud in one is not 100%."""
HABITS = {
    "merchant_id": "at this merchant",
    "device_id": "on this device",
    "ip_address": "from this IP address",
    "merchant_country": "in this country",
    "entry_mode": "with this entry mode",
    "wallet": "with this wallet",
}


def standard_features(entity: Entity) -> Iterator[Feature]:
    name, this, subject = entity.name, entity.noun, entity.noun.removeprefix("this ")
    is_new = f"{this} has not been seen before"
    for suffix in ("1h", "1d", "7d", "30d"):
        yield Feature(
            f"{name}_count_{suffix}",
            Wording(f"{this} has {{}} transactions in the last {spell_window(WINDOWS[suffix])}"),
            aggregate(entity, "count", WINDOWS[suffix]),
            pl.Int32,
        )
    yield Feature(
        f"{name}_hours_since_last",
        Wording(
            f"{this} was last seen {{}} hours ago",
            f"Time since the {subject} was last seen",
            if_missing=is_new,
        ),
        aggregate(entity, "seconds_since", EVER) / HOUR,
    )
    yield Feature(
        "amount_to_usual" if name == "card" else f"amount_to_{name}_usual",
        Wording(
            f"the amount is {{}}× {this}'s usual",
            f"Amount against the {subject}'s usual",
            if_missing=f"{this} has no usual amount yet",
        ),
        ratio(MILLS, Spending(entity).usual_amount()),
    )
    frauds = entity.labels(is_fraud=True)
    yield Feature(
        f"{name}_known_frauds",
        Wording(f"{this} has {{}} known frauds"),
        frauds,
        pl.Int32,
        grows=True,
    )
    yield Feature(
        f"{name}_fraud_rate",
        Wording(
            f"{this}'s record puts its risk of fraud at {{}}"
            f"[ (known frauds: {{{name}_known_frauds}})]",
            unit="share",
        ),
        (frauds + PRIOR_RATE * PRIOR_LABELS) / (entity.labels() + PRIOR_LABELS),
        grows=True,
    )
    yield Feature(
        f"{name}_days_since_fraud",
        Wording(
            f"{this}'s last known fraud was {{}} days ago",
            f"Time since the {subject}'s last fraud",
            if_missing=f"{this} has no known fraud",
        ),
        entity.days_since_label(is_fraud=True),
        grows=True,
    )
    for suffix in ("10m", "1d") if entity.has("is_declined") else ():
        yield Feature(
            f"{name}_declines_{suffix}",
            Wording(f"{this} had {{}} declines in the last {spell_window(WINDOWS[suffix])}"),
            aggregate(entity, "count", WINDOWS[suffix], where=IS_DECLINED, skips_own_row=True),
            pl.Int32,
            reads=("response",),
        )


def shared_features(entity: Entity) -> Iterator[Feature]:
    """An honest device or address serves a household, and a thief's serves all of its victims."""
    name, this = entity.name, entity.noun
    yield Feature(
        f"{name}_hours_since_first",
        Wording(
            f"{this} was first seen {{}} hours ago",
            f"Age of the {this.removeprefix('this ')}",
            if_missing=f"{this} has not been seen before",
        ),
        (SECONDS + entity.earlier_max(-SECONDS, EVER)) / HOUR,
        grows=True,
    )
    for column in filter(entity.has, ("card_id", "customer_id")):
        things = f"{column.removesuffix('_id')}s"
        for suffix in ("1d", "30d"):
            span = spell_window(WINDOWS[suffix])
            yield Feature(
                f"{name}_distinct_{things}_{suffix}",
                Wording(f"{this} was used by {{}} {things} in the last {span}"),
                aggregate(entity, "distinct", WINDOWS[suffix], of=text(column)),
                pl.Int32,
                reads=(column,),
            )
    if entity.has("card_id"):
        yield Feature(
            f"{name}_frauds_on_other_cards",
            Wording(f"{this} has {{}} known frauds on other cards"),
            entity.labels(is_fraud=True) - entity.labels(is_fraud=True, within="card_id"),
            pl.Int32,
            grows=True,
            reads=("card_id",),
        )


def first_time(name: str, holder: Entity, column: str) -> Feature:
    where = HABITS[column]
    wording = Wording(
        f"it is {holder.noun}'s first time {where}",
        if_not=f"{holder.noun} has been seen {where} before",
        if_missing=f"the transaction names no {where.partition('this ')[2]}",
    )
    is_first = holder.is_first_with(column)
    return Feature(name, wording, is_first, pl.Boolean, grows=True, reads=(column,))


def first_times(holder: Entity) -> Iterator[Feature]:
    """The holder is the customer, whose habits outlast a card, or else the card."""
    for column in filter(holder.has, HABITS):
        # The card has this feature under an older name.
        if (column, holder.name) != ("merchant_id", "card"):
            thing = column.removesuffix("_id").removeprefix("merchant_")
            yield first_time(f"is_new_{thing}_for_{holder.name}", holder, column)
    if holder.has("entry_mode"):
        yield Feature(
            f"{holder.name}_entry_mode_share",
            Wording(
                f"{{}} of {holder.noun}'s earlier transactions had this entry mode",
                unit="share",
                if_missing=f"{holder.noun} has not been seen before",
            ),
            ratio(holder.earlier_count(EVER, "entry_mode"), holder.earlier_count(EVER)),
            grows=True,
            reads=("entry_mode",),
        )


def customer_features(customer: Entity) -> Iterator[Feature]:
    """A reissued card has no history of its own, but its customer has."""
    if customer.has("merchant_id"):
        is_first = customer.is_first_with("merchant_id") == 1
        yield Feature(
            "customer_new_merchant_share_90d",
            Wording(
                "{} of this customer's transactions in the 90 days before were at a new merchant",
                "Customer's share of new merchants",
                "share",
                if_missing="this customer has no transaction in the 90 days before",
            ),
            ratio(customer.earlier_sum(is_first, 90 * DAY), customer.earlier_count(90 * DAY)),
            grows=True,
            reads=("merchant_id",),
        )
