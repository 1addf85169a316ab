"""Looks back over the rows of one card or merchant, and over the labels known so far.

Every key gets its own range of one integer clock. A window is then one ordered search, and a sum
is the difference of two running totals. The totals are integers, so a row's result is exactly the
same whichever other keys and later rows are in the frame.

The searches are NumPy's: on one card's rows, each call to Polars would cost more than its work.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

HOUR, DAY = 3_600, 86_400
KEY_SPAN = 2**34
"""Each key gets this many seconds of the clock: over 500 years, with 1970 in the middle."""
EVER = KEY_SPAN // 4
"""This window reaches back past any key's first row."""
NEVER = -1
"""This moment lies before every key's range."""
MERGE_FROM_ROWS = 20_000

CLOCK, INDEX = pl.col("clock"), pl.col("index")
Integers = NDArray[np.int64]


def _on_clock(keys: Integers, times: pa.Array, *, round_up: bool = False) -> Integers:
    seconds = (times.view(pa.int64()).to_numpy() + (999_999 if round_up else 0)) // 1_000_000
    return np.asarray(keys * KEY_SPAN + seconds.clip(-EVER, EVER) + KEY_SPAN // 2)


def _search(ordered: Integers, moments: Integers) -> NDArray[np.int32]:
    """Counts the `ordered` values at or before each moment. Both rise, so one merge finds all."""
    if len(moments) < MERGE_FROM_ROWS:
        return ordered.searchsorted(moments, "right").astype(np.int32)
    counted = pl.DataFrame({"at": ordered}).with_row_index("count", 1)
    found = pl.DataFrame({"at": moments}).join_asof(counted, on="at", check_sortedness=False)
    return found["count"].fill_null(0).cast(pl.Int32).to_numpy()


def _literal(values: NDArray[np.integer]) -> pl.Expr:
    return pl.lit(pl.Series(values))


class LabelSpans(NamedTuple):
    """Lists labels in the order they became known. Each holds from `since` to `until`."""

    row: Integers
    clock: Integers
    is_fraud: NDArray[np.bool_]
    since: Integers
    until: Integers
    is_final: NDArray[np.bool_]

    def take(self, chosen: NDArray[np.bool_] | Integers) -> "LabelSpans":
        return LabelSpans._make(column[chosen] for column in self)


class Timeline:
    """Holds all the rows of some cards or merchants, and builds expressions over their past.

    `rows` are in (key, time, id) order, and `key` counts up from 0. `labels` lists each row's
    labels in the order they became known.
    """

    def __init__(self, rows: pl.DataFrame, labels: pl.Series) -> None:
        self._keys = rows["key"].to_numpy()
        self.clock = _on_clock(self._keys, rows["occurred_at"].to_arrow())
        firsts = np.flatnonzero(np.diff(self._keys, prepend=-1)).astype(np.int32)
        self.rows = rows.hstack(
            [
                pl.Series("index", np.arange(rows.height, dtype=np.int32)),
                pl.Series("clock", self.clock),
                pl.Series("first_index", firsts[self._keys]),
            ]
        )
        self._labels = labels

    def add(self, **columns: pl.Expr) -> None:
        """Computes columns that later expressions use."""
        self.rows = self.rows.lazy().with_columns(**columns).collect(engine="in-memory")

    def count(self, window: int) -> pl.Expr:
        """Counts the rows of the last `window` seconds, up to and including this one."""
        return INDEX - self._start(window) + 1

    def sum(self, integers: pl.Expr, window: int) -> pl.Expr:
        totals = integers.cum_sum()
        return totals - (totals - integers).gather(self._start(window))

    def max(self, column: str, window: int) -> pl.Expr:
        # A rolling window would take in later rows of the same second, so that second is apart.
        if (same_second := f"max_{column}_this_second") not in self.rows.columns:
            values = self.rows[column].alias(same_second)
            if len(tied := np.flatnonzero(self.clock[1:] == self.clock[:-1])):
                ties = self.rows["index", "clock", column][np.union1d(tied, tied + 1)]
                running = ties.select(pl.col(column).cum_max().over("clock")).to_series()
                values = values.scatter(ties["index"], running)
            self.rows = self.rows.hstack([values])
        earlier = pl.col(column).rolling_max_by(CLOCK.set_sorted(), f"{window}i", closed="none")
        return pl.max_horizontal(earlier, same_second)

    def previous(self, value: pl.Expr, steps: int = 1) -> pl.Expr:
        return pl.when(INDEX - steps >= pl.col("first_index")).then(value.shift(steps))

    def days_since(self, moment: pl.Expr) -> pl.Expr:
        """Returns the days since a moment on the clock, or null if that is another key's."""
        return pl.when(moment >= pl.col("key") * KEY_SPAN).then((CLOCK - moment) / DAY)

    def known(self, is_fraud: bool | None = None, of: pl.Expr | None = None) -> "KnownLabels":
        """Selects the labels with this value of `is_fraud`, on the rows that meet `of`."""
        spans = self.spans if is_fraud is None else self.spans.take(self.spans.is_fraud == is_fraud)
        if of is not None:
            spans = spans.take(self.rows.select(of).to_series().to_numpy()[spans.row])
        return KnownLabels(self, spans)

    def as_of_last_label(self, values: Integers) -> pl.Expr:
        """Gives each row the value of its newest known label. `values` match `spans`."""
        return _literal(np.append(NEVER, values)[self._spans_begun])

    @cached_property
    def spans(self) -> LabelSpans:
        lists = self._labels.to_arrow()
        row, labels = lists.value_parent_indices().to_numpy(), lists.flatten()
        keys, clock = self._keys[row], self.clock[row]
        # A label never counts in its transaction's own second, so never for its own row.
        since = np.maximum(_on_clock(keys, labels.field("known_at"), round_up=True), clock + 1)
        is_final = row != np.append(row[1:], -1)
        until = np.where(is_final, (keys + 1) * KEY_SPAN - 1, np.roll(since, -1))
        is_fraud = labels.field("is_fraud").to_numpy(zero_copy_only=False)
        counting = np.flatnonzero(since < until)
        in_order = counting[since[counting].argsort(kind="stable")]
        return LabelSpans(row, clock, is_fraud, since, until, is_final).take(in_order)

    @cached_property
    def _spans_begun(self) -> NDArray[np.int32]:
        return _search(self.spans.since, self.clock)

    def _start(self, window: int) -> pl.Expr:
        if window == EVER:
            return pl.col("first_index")
        if (name := f"start_{window}") not in self.rows.columns:
            starts = _search(self.clock, self.clock - window)
            self.rows = self.rows.hstack([pl.Series(name, starts)])
        return pl.col(name)


@dataclass
class KnownLabels:
    """Aggregates some of a timeline's labels. At each row, only those then in force count."""

    timeline: Timeline
    spans: LabelSpans

    def count(self, window: int = EVER) -> pl.Expr:
        """Counts the labels that became known in the last `window` seconds."""
        _, ended = self._superseded if window == EVER else self._ended(window)
        return _literal(self._begun - ended)

    def sum(self, column: str) -> pl.Expr:
        def total(rows: Integers, counts: NDArray[np.int32]) -> pl.Expr:
            """Sums the first `counts` rows. A placeholder row comes first, and cancels out."""
            running = pl.col(column).gather(_literal(np.append(0, rows))).cum_sum()
            return running.gather(_literal(counts))

        if not self.timeline.rows.height:
            return pl.col(column)
        order, ended = self._superseded
        return total(self.spans.row, self._begun) - total(self.spans.row[order], ended)

    def newest_transaction(self) -> pl.Expr:
        """Returns the moment on the clock of the newest transaction with such a label."""
        clock, are_final = self.timeline.clock, self.spans.is_final.all()
        final = self.spans if are_final else self.spans.take(self.spans.is_final)
        best = np.maximum.accumulate(final.clock)
        newest = np.append(NEVER, best)[self._begun if are_final else _search(final.since, clock)]
        if not are_final:
            # A label that is later overturned matters only until a final one is newer than it.
            passing = self.spans.take(~self.spans.is_final)
            outdone = np.append(final.since, 2**62)[best.searchsorted(passing.clock, "right")]
            starts = clock.searchsorted(passing.since)
            lengths = (clock.searchsorted(np.minimum(passing.until, outdone)) - starts).clip(0)
            rows = np.arange(lengths.sum()) + (starts + lengths - lengths.cumsum()).repeat(lengths)
            np.maximum.at(newest, rows, passing.clock.repeat(lengths))
        return _literal(newest)

    @cached_property
    def _begun(self) -> NDArray[np.int32]:
        return _search(self.spans.since, self.timeline.clock)

    @cached_property
    def _superseded(self) -> tuple[Integers, NDArray[np.int32]]:
        return self._ended(EVER)

    def _ended(self, window: int) -> tuple[Integers, NDArray[np.int32]]:
        """Returns the order in which the labels expire, and how many have by each row."""
        ends = np.minimum(self.spans.until, self.spans.since + window)
        order = ends.argsort(kind="stable")
        return order, _search(ends[order], self.timeline.clock)
