"""The operators from which every history feature is made.

Each is plain data that names the columns it reads. `batch` applies it to the whole keys of a
timeline. A window of N seconds covers (t − N, t], and no later row of the same second.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from fraud_assets.base.database import Connection, connect
from fraud_assets.features.timeline import (
    CLOCK,
    EVER,
    FIRST_INDEX,
    INDEX,
    KEY_SPAN,
    NEVER,
    Timeline,
    count_until,
    literal,
)


class Operator(ABC):
    @property
    def reads(self) -> set[str]:
        return {name for field in ("of", "where") if (name := getattr(self, field, None))}

    @abstractmethod
    def batch(self, timeline: Timeline) -> pl.Expr: ...


@dataclass(frozen=True, eq=False)
class Formula(Operator):
    """An expression over one row's columns, and over what other operators gave for that row."""

    expression: pl.Expr

    @property
    def reads(self) -> set[str]:
        return set(self.expression.meta.root_names())

    def batch(self, timeline: Timeline) -> pl.Expr:
        return self.expression


@dataclass(frozen=True)
class Sql(Operator):
    """A user's expression over one row."""

    text: str
    columns: tuple[str, ...]

    @property
    def reads(self) -> set[str]:
        return set(self.columns)

    def batch(self, timeline: Timeline) -> pl.Expr:
        return pl.lit(self.of_rows(timeline.rows.select(self.columns or ["index"])))

    def of_rows(self, rows: pl.DataFrame) -> pl.Series:
        # Shards run in several threads, and a cursor is for one.
        with _database().cursor() as cursor:
            cursor.register("given", rows)
            # One odd value must not stop a night or a payment, so it counts as missing.
            query = f"select try(\n{self.text}\n) from given"
            values: pl.Series = cursor.sql(query).pl().to_series()
        return values


@dataclass(frozen=True)
class Sum(Operator):
    """Sums a column of integers or, without one, counts the rows. The row itself is included."""

    of: str | None
    window: int

    def batch(self, timeline: Timeline) -> pl.Expr:
        start = timeline.start_of(self.window)
        if self.of is None:
            return INDEX - start + 1
        totals = pl.col(self.of).cum_sum()
        return totals - (totals - pl.col(self.of)).gather(start)


@dataclass(frozen=True)
class EarlierMax(Operator):
    """Finds the greatest value among the earlier rows. The column must have no nulls."""

    of: str
    window: int

    def batch(self, timeline: Timeline) -> pl.Expr:
        running = pl.col(self.of).cum_max().shift()
        if self.window == EVER:
            return running.over("key")
        # A rolling window would take in later rows of the same second, so that second is apart.
        before = pl.col(self.of).rolling_max_by(
            CLOCK.set_sorted(), f"{self.window}i", closed="none"
        )
        if not len(tied := np.flatnonzero(timeline.clock[1:] == timeline.clock[:-1])):
            return before
        ties = timeline.rows["index", "clock", self.of][np.union1d(tied, tied + 1)]
        this_second = ties[self.of].clear(timeline.rows.height)
        this_second.scatter(ties["index"], ties.select(running.over("clock")).to_series())
        return pl.max_horizontal(before, pl.lit(this_second))


@dataclass(frozen=True)
class Previous(Operator):
    """Gives the value of the row that came this many steps before."""

    of: str
    steps: int

    def batch(self, timeline: Timeline) -> pl.Expr:
        return pl.when(INDEX - self.steps >= FIRST_INDEX).then(pl.col(self.of).shift(self.steps))


@dataclass(frozen=True)
class LastTime(Operator):
    """Finds the moment of the newest earlier row that meets a condition."""

    where: str

    def batch(self, timeline: Timeline) -> pl.Expr:
        moment = pl.when(self.where).then(CLOCK).forward_fill().shift()
        return pl.when(moment >= pl.col("key") * KEY_SPAN).then(moment)


@dataclass(frozen=True)
class Distinct(Operator):
    """Counts different values. Each row stands for its value until that comes again, or expires."""

    of: str
    window: int
    skips_own_row: bool = False

    def batch(self, timeline: Timeline) -> pl.Expr:
        count, delay = timeline.rows.height, int(self.skips_own_row)
        rows = timeline.rows["key", "index", self.of].drop_nulls(self.of)
        again = rows.select(INDEX.shift(-1).over("key", self.of).fill_null(count)).to_series()
        places = rows["index"].to_numpy()
        expires = timeline.clock.searchsorted(timeline.clock[places] + self.window)
        begun, ended = (
            np.bincount(at, minlength=count + 1)[:count].cumsum()
            for at in (places + delay, np.minimum(again.to_numpy() + delay, expires))
        )
        return literal(begun - ended)


@dataclass(frozen=True)
class LabelSum(Operator):
    """Counts the labels in force that became known in the window, or sums their rows' values."""

    is_fraud: bool | None
    where: str | None
    of: str | None
    window: int

    def batch(self, timeline: Timeline) -> pl.Expr:
        spans, begun = timeline.labels(self.is_fraud, self.where)
        ends = np.minimum(spans.until, spans.since + self.window)
        order = ends.argsort(kind="stable")
        ended = count_until(ends[order], timeline.clock)
        if self.of is None:
            return literal(begun - ended)
        if not timeline.rows.height:
            return pl.col(self.of)
        # A placeholder row comes first in both running totals, and cancels out.
        added, removed = (
            pl.col(self.of).gather(literal(np.append(0, rows))).cum_sum().gather(literal(counts))
            for rows, counts in ((spans.row, begun), (spans.row[order], ended))
        )
        return added - removed


@dataclass(frozen=True)
class NewestLabelled(Operator):
    """Finds the moment of the newest transaction that has such a label in force."""

    is_fraud: bool
    where: str | None

    def batch(self, timeline: Timeline) -> pl.Expr:
        (spans, begun), clock = timeline.labels(self.is_fraud, self.where), timeline.clock
        are_final = spans.is_final.all()
        final = spans if are_final else spans.take(spans.is_final)
        best = np.maximum.accumulate(final.clock)
        newest = np.append(NEVER, best)[begun if are_final else count_until(final.since, clock)]
        if not are_final:
            # A label that is later overturned matters only until a final one is newer than it.
            passing = spans.take(~spans.is_final)
            outdone = np.append(final.since, 2**62)[best.searchsorted(passing.clock, "right")]
            starts = clock.searchsorted(passing.since)
            lengths = (clock.searchsorted(np.minimum(passing.until, outdone)) - starts).clip(0)
            rows = np.arange(lengths.sum()) + (starts + lengths - lengths.cumsum()).repeat(lengths)
            np.maximum.at(newest, rows, passing.clock.repeat(lengths))
        return timeline.if_own(newest)


@dataclass(frozen=True)
class FraudRun(Operator):
    """Gives the `start` and `length` of the fraud labels that have come since a genuine one."""

    def batch(self, timeline: Timeline) -> pl.Expr:
        spans, begun = timeline.labels()
        key, place = spans.since // KEY_SPAN, np.arange(len(spans.since))
        continues = np.append(False, spans.is_fraud & (key == np.roll(key, -1)))[:-1]
        first = np.maximum.accumulate(np.where(continues, 0, place))
        start = np.append(NEVER, np.where(spans.is_fraud, spans.clock[first], NEVER))[begun]
        length = np.append(0, place - first + 1)[begun] * (start >= timeline.keys * KEY_SPAN)
        return pl.struct(start=timeline.if_own(start), length=literal(length))


@dataclass(frozen=True)
class Within(Operator):
    """Applies an operator only to those of the key's rows that share these columns with the row."""

    columns: tuple[str, ...]
    operator: Operator

    @property
    def reads(self) -> set[str]:
        return {*self.columns, *self.operator.reads}

    def batch(self, timeline: Timeline) -> pl.Expr:
        parts, order = timeline.split(self.columns, self.operator.reads)
        values = parts.rows.select(self.operator.batch(parts)).to_series()
        return pl.lit(values[order.clear(len(order)).scatter(order, parts.rows["index"])])


@cache
def _database() -> Connection:
    return connect()
