"""Lays the rows of some keys, such as cards, and their labels along one clock.

Every key gets its own range of one integer clock. A window is then one ordered search, and a sum
is the difference of two running totals. The totals are integers, so a row's result is exactly the
same whichever other keys and later rows there are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from fraud_assets.features.codes import Floats

MINUTE, HOUR, DAY = 60, 3_600, 86_400
KEY_SPAN = 2**34
"""Each key gets this many seconds of the clock: over 500 years, with 1970 in the middle."""
EVER = KEY_SPAN // 4
"""This window reaches back past any key's first row."""
NEVER = -1
"""This moment lies before every key's range."""
MERGE_FROM_ROWS = 20_000

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def on_clock(keys: Integers, seconds: Integers | int) -> Integers:
    within = np.minimum(np.maximum(seconds, -EVER), EVER)
    return np.asarray(keys * KEY_SPAN + (within + KEY_SPAN // 2))


def seconds_of(moments: Integers) -> Integers:
    return moments % KEY_SPAN - KEY_SPAN // 2


def count_until(ordered: Integers, moments: Integers) -> Integers:
    """Counts the `ordered` values at or before each moment. Both rise, so one merge finds all."""
    if len(moments) < MERGE_FROM_ROWS:
        return ordered.searchsorted(moments, "right")
    counted = pl.DataFrame({"at": ordered}).with_row_index("count", 1)
    found = pl.DataFrame({"at": moments}).join_asof(counted, on="at", check_sortedness=False)
    return found["count"].fill_null(0).cast(pl.Int64).to_numpy()


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """Lists the places of one range after another."""
    return np.arange(lengths.sum()) + (starts + lengths - lengths.cumsum()).repeat(lengths)


class LabelSpans(NamedTuple):
    """Lists labels in the order they became known. Each holds from `since` to `until`."""

    row: Integers
    clock: Integers
    is_fraud: Flags
    since: Integers
    until: Integers
    is_final: Flags

    @classmethod
    def of(cls, labels: pl.Series, clock: Integers) -> "LabelSpans":
        """`labels` has a list for each row of the clock, in the order they became known."""
        lists = labels.to_arrow()
        row, flat = lists.value_parent_indices().to_numpy(), lists.flatten()
        keys, clock = clock[row] // KEY_SPAN, clock[row]
        rounded_up = -(-flat.field("known_at").view(pa.int64()).to_numpy() // 1_000_000)
        # A label never counts in its transaction's own second, so never for its own row.
        since = np.maximum(on_clock(keys, rounded_up), clock + 1)
        is_final = row != np.append(row[1:], -1)
        until = np.where(is_final, (keys + 1) * KEY_SPAN - 1, np.roll(since, -1))
        is_fraud = flat.field("is_fraud").to_numpy(zero_copy_only=False)
        counting = np.flatnonzero(since < until)
        in_order = counting[since[counting].argsort(kind="stable")]
        return cls(row, clock, is_fraud, since, until, is_final).take(in_order)

    def take(self, chosen: Flags | Integers) -> "LabelSpans":
        return LabelSpans._make(column[chosen] for column in self)


class Lookback:
    """Holds the points, in rising order, from which the operators look back along a clock.

    From the moment `now`, the earlier rows of a point's key are those from `first` up to `places`.
    """

    def __init__(
        self,
        clock: Integers,
        now: Integers,
        first: Integers,
        places: Integers,
        spans: Callable[[], LabelSpans] | None = None,
    ) -> None:
        self.clock, self.now, self.first, self.places = clock, now, first, places
        self._spans = spans
        self._starts = {EVER: first}
        self._chosen: dict[bool | None, tuple[LabelSpans, Integers]] = {}
        self._ended: dict[tuple[bool | None, int], tuple[Integers, Integers]] = {}

    def start_of(self, window: int) -> Integers:
        """Returns the place of the oldest row in each point's window."""
        if window not in self._starts:
            self._starts[window] = count_until(self.clock, self.now - window)
        return self._starts[window]

    def labels(self, is_fraud: bool | None = None) -> tuple[LabelSpans, Integers]:
        """Returns such labels, and how many of them have begun by each point."""
        if is_fraud not in self._chosen:
            assert self._spans, "only a timeline is asked about labels"
            spans = self._spans()
            spans = spans if is_fraud is None else spans.take(spans.is_fraud == is_fraud)
            self._chosen[is_fraud] = spans, count_until(spans.since, self.now)
        return self._chosen[is_fraud]

    def ended_labels(self, is_fraud: bool | None, window: int) -> tuple[Integers, Integers]:
        """Returns such labels' rows in the order that they leave the window, and how many have."""
        if (is_fraud, window) not in self._ended:
            spans, _ = self.labels(is_fraud)
            ends = np.minimum(spans.until, spans.since + window)
            order = ends.argsort(kind="stable")
            self._ended[is_fraud, window] = spans.row[order], count_until(ends[order], self.now)
        return self._ended[is_fraud, window]

    def seconds_if_own(self, moments: Integers) -> Floats:
        """Returns the moments' seconds, or NaN for one that lies in an earlier key's range."""
        return np.where(moments // KEY_SPAN == self.now // KEY_SPAN, seconds_of(moments), np.nan)
