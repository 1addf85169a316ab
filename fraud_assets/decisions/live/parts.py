"""Splits a large request into parts, and puts their answers together again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from fraud_assets.records.live import Reading

ID, PART_ROWS = "transaction_id", 250
"""No more rows than these are worked on at once, so that a single request never waits long."""


@dataclass(frozen=True)
class Scored:
    answers: list[dict[str, Any]]
    outcomes: list[str]
    """Each row is `scored`, `unscored`, a `retry` or `ignored`."""

    @property
    def decided(self) -> list[dict[str, Any]]:
        """Lists the answers that the policy has just given."""
        rows = zip(self.answers, self.outcomes, strict=True)
        return [one for one, how in rows if how != "retry" and one["policy_version"] is not None]

    @property
    def counts(self) -> Counter[str]:
        """Counts each outcome, and the new `alerts`."""
        rows = zip(self.answers, self.outcomes, strict=True)
        alerts = sum(answer["is_alert"] for answer, outcome in rows if outcome == "scored")
        return Counter(self.outcomes) + Counter(alerts=alerts)


class Part(NamedTuple):
    """Holds some rows of a large request, with their places in it."""

    places: list[int]
    rows: pl.DataFrame
    reading: Reading


def in_parts(rows: pl.DataFrame, reading: Reading) -> list[Part]:
    """The parts follow each other in time. Of two rows with one id, the first sent stays first."""
    order = rows.select(pl.arg_sort_by(pl.first("occurred_at").over(ID), ID, maintain_order=True))
    parts = (one.to_series() for one in order.iter_slices(PART_ROWS))
    return [Part(one.to_list(), rows[one], reading) for one in parts]


def joined(parts: Sequence[Part], results: Sequence[Scored]) -> Scored:
    order = pl.Series([place for part in parts for place in part.places]).arg_sort().to_list()
    answers = [one for result in results for one in result.answers]
    outcomes = [one for result in results for one in result.outcomes]
    return Scored([answers[at] for at in order], [outcomes[at] for at in order])
