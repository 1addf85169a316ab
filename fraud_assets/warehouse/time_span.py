"""Finds where a column of times really begins and ends, so that a stray date moves neither end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

from fraud_assets.warehouse.tables import Warehouse

NARROWEST_GAP = timedelta(days=3)
"""A gap must be wider than this, so that a weekend without rows makes no strays."""
GAP_IN_USUAL_STEPS = 20


@dataclass(frozen=True)
class TimeSpan:
    """Times are strays if they are few, and a wide gap parts them from all the others."""

    oldest: list[datetime]
    newest: list[datetime]
    """Both lists run from the outside in, over the times that could be strays and one more."""
    widest_gap: timedelta

    @classmethod
    def of(cls, warehouse: Warehouse, table: str, column: str) -> "TimeSpan":
        times = f"select {column} as moment from {table} where {column} is not null"
        counts = f"select count(*), approx_count_distinct(moment) from ({times})"
        count, distinct = warehouse.query(counts).row(0)
        most_strays = min(count // 20, max(20, count // 2_000))
        limit = most_strays + 1
        oldest, newest = (
            warehouse.query(f"{times} order by 1 {order} limit {limit}")["moment"].to_list()
            for order in ("asc", "desc")
        )
        usual_step = (newest[-1] - oldest[-1]) / distinct if count else timedelta()
        return cls(oldest, newest, max(NARROWEST_GAP, GAP_IN_USUAL_STEPS * usual_step))

    @property
    def first(self) -> datetime | None:
        return self._end(self.oldest)

    @property
    def last(self) -> datetime | None:
        return self._end(self.newest)

    def with_more(self, times: Sequence[datetime]) -> "TimeSpan":
        """Returns the span extended by the times that have come since."""
        newest = sorted([*self.newest, *times], reverse=True)[: max(len(self.newest), 1)]
        return replace(self, newest=newest)

    def _end(self, from_outside_in: Sequence[datetime]) -> datetime | None:
        for inner, outer in pairwise(reversed(from_outside_in)):
            if abs(outer - inner) > self.widest_gap:
                return inner
        return next(iter(from_outside_in), None)
