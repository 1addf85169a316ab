"""Groups alerts that look like one attack."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

import polars as pl

from fraud_assets.base.digest import digest

SPAN = timedelta(days=2)
MIN_CARDS, LEADING_REASONS = 2, 2
NUMBER = r"-?\b\d[\d,]*(\.\d+)?(e-?\d+)?\b"


class Attack(NamedTuple):
    kind: Literal["merchant", "reasons"]
    shared: str
    alerts: pl.DataFrame

    @property
    def key(self) -> str:
        return digest(self.kind, self.shared, self.alerts["occurred_at"].min())

    @property
    def cards(self) -> int:
        return self.alerts["case"].n_unique()


def suspected_attacks(alerts: pl.DataFrame) -> list[Attack]:
    """Returns the suspected attacks, the largest first. An alert may be in one of each kind."""
    leading = pl.col("reasons").list.head(LEADING_REASONS)
    # Reasons are the same if they differ only in their figures.
    wordings = leading.list.eval(pl.element().str.replace_all(NUMBER, "…"))
    pattern = wordings.list.sort().list.join("; ")
    found = [
        *_within_span("merchant", alerts.with_columns(shared="merchant_id")),
        *_within_span("reasons", alerts.with_columns(shared=pattern)),
    ]
    distinct = {frozenset(one.alerts["transaction_id"]): one for one in reversed(found)}
    return sorted(distinct.values(), key=lambda one: (-one.cards, one.kind, one.key))


def _within_span(kind: Literal["merchant", "reasons"], alerts: pl.DataFrame) -> Iterator[Attack]:
    is_common = pl.col("case").n_unique().over("shared") >= MIN_CARDS
    for rest in alerts.drop_nulls("shared").filter(is_common).partition_by("shared"):
        rest = rest.sort("occurred_at", "transaction_id")
        while rest.height:
            near = rest.filter(pl.col("occurred_at") <= rest["occurred_at"][0] + SPAN)
            attack = Attack(kind, near["shared"][0], near)
            if attack.cards >= MIN_CARDS:
                yield attack
            rest = rest.slice(near.height if attack.cards >= MIN_CARDS else 1)
