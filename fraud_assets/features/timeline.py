"""Lays the rows of some keys, such as cards, and their labels along one clock.

Every key gets its own range of one integer clock. A window is then one ordered search, and a sum
is the difference of two running totals. The totals are integers, so a row's result is exactly the
same whichever other keys and later rows are in the frame.

The searches are NumPy's: on one card's rows, each call to Polars would cost more than its work.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

MINUTE, HOUR, DAY = 60, 3_600, 86_400
KEY_SPAN = 2**34
"""Each key gets this many seconds of the clock: over 500 years, with 1970 in the middle."""
EVER = KEY_SPAN // 4
"""This window reaches back past any key's first row."""
NEVER = -1
"""This moment lies before every key's range."""
MERGE_FROM_ROWS = 20_000

CLOCK, INDEX, FIRST_INDEX = pl.col("clock"), pl.col("index"), pl.col("first_index")
Integers = NDArray[np.int64]


def _on_clock(keys: Integers, times: pa.Array, *, round_up: bool = False) -> Integers:
    seconds = (times.view(pa.int64()).to_numpy() + (999_999 if round_up else 0)) // 1_000_000
    return np.asarray(keys * KEY_SPAN + seconds.clip(-EVER, EVER) + KEY_SPAN // 2)


def count_until(ordered: Integers, moments: Integers) -> NDArray[np.int32]:
    """Counts the `ordered` values at or before each moment. Both rise, so one merge finds all."""
    if len(moments) < MERGE_FROM_ROWS:
        return ordered.searchsorted(moments, "right").astype(np.int32)
    counted = pl.DataFrame({"at": ordered}).with_row_index("count", 1)
    found = pl.DataFrame({"at": moments}).join_asof(counted, on="at", check_sortedness=False)
    return found["count"].fill_null(0).cast(pl.Int32).to_numpy()


def literal(values: NDArray[np.integer]) -> pl.Expr:
    return pl.lit(pl.Series(values))


def groups_of(keys: pl.DataFrame) -> pl.Series:
    """Lists the places of the rows that share all their values, in the order of the rows."""
    places = keys.with_row_index("place:").group_by(keys.columns, maintain_order=True).agg("place:")
    return places["place:"]


def by_group(groups: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Returns each row's group, counted from 0, and its place, with one group after another."""
    keys, order = groups.to_frame().with_row_index("key").explode("place:", empty_as_null=False)
    return keys.cast(pl.Int64), order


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
    """Holds all the rows of some keys, for the operators to look back over.

    `rows` are in (key, time, id) order, and `key` counts up from 0. `labels` gives a list for each
    row, of its labels in the order they became known.
    """

    def __init__(self, rows: pl.DataFrame, labels: Callable[[], pl.Series]) -> None:
        self.keys = rows["key"].to_numpy()
        self.clock = _on_clock(self.keys, rows["occurred_at"].to_arrow())
        firsts = np.flatnonzero(np.diff(self.keys, prepend=-1)).astype(np.int32)
        self.rows = rows.hstack(
            [
                pl.Series("index", np.arange(rows.height, dtype=np.int32)),
                pl.Series("clock", self.clock),
                pl.Series("first_index", firsts[self.keys]),
            ]
        )
        self._labels = labels
        self._starts: dict[int, pl.Expr] = {EVER: FIRST_INDEX}
        self._parts: dict[tuple[str, ...], tuple[pl.Series, pl.Series]] = {}
        self._chosen: dict[
            tuple[bool | None, str | None], tuple[LabelSpans, NDArray[np.int32]]
        ] = {}

    def add(self, columns: Mapping[str, pl.Expr]) -> None:
        self.rows = self.rows.lazy().with_columns(**columns).collect(engine="in-memory")

    def start_of(self, window: int) -> pl.Expr:
        """Returns the index of the oldest row in each row's window."""
        if window not in self._starts:
            self._starts[window] = literal(count_until(self.clock, self.clock - window))
        return self._starts[window]

    def if_own(self, moments: Integers) -> pl.Expr:
        """Returns the moments, with null for one that lies in an earlier key's range."""
        return pl.when(pl.lit(pl.Series(moments >= self.keys * KEY_SPAN))).then(literal(moments))

    def split(self, by: tuple[str, ...], kept: Collection[str]) -> tuple["Timeline", pl.Series]:
        """Returns a timeline with a key for each value within a key, and its rows' places here."""
        if by not in self._parts:
            self._parts[by] = by_group(groups_of(self.rows.select("key", *by)))
        keys, order = self._parts[by]
        rows = self.rows.select("occurred_at", *kept)[order].hstack([keys])
        return Timeline(rows, lambda: self._labels()[order]), order

    def labels(
        self, is_fraud: bool | None = None, where: str | None = None
    ) -> tuple[LabelSpans, NDArray[np.int32]]:
        """Returns such labels of the rows that meet `where`, and how many begin by each row."""
        if (is_fraud, where) not in self._chosen:
            spans = self._spans
            spans = spans if is_fraud is None else spans.take(spans.is_fraud == is_fraud)
            spans = spans.take(self.rows[where].to_numpy()[spans.row]) if where else spans
            self._chosen[is_fraud, where] = spans, count_until(spans.since, self.clock)
        return self._chosen[is_fraud, where]

    @cached_property
    def _spans(self) -> LabelSpans:
        lists = self._labels().to_arrow()
        row, labels = lists.value_parent_indices().to_numpy(), lists.flatten()
        keys, clock = self.keys[row], self.clock[row]
        # A label never counts in its transaction's own second, so never for its own row.
        since = np.maximum(_on_clock(keys, labels.field("known_at"), round_up=True), clock + 1)
        is_final = row != np.append(row[1:], -1)
        until = np.where(is_final, (keys + 1) * KEY_SPAN - 1, np.roll(since, -1))
        is_fraud = labels.field("is_fraud").to_numpy(zero_copy_only=False)
        counting = np.flatnonzero(since < until)
        in_order = counting[since[counting].argsort(kind="stable")]
        return LabelSpans(row, clock, is_fraud, since, until, is_final).take(in_order)
