"""The operators from which every history feature is made. No other code looks back.

Each answers from one column of a key's earlier rows, for all the rows of a night or for the one
of a request. A window of N seconds covers (t − N, t], and no later row of the same second.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fraud_assets.features.codes import Floats
from fraud_assets.features.lookback import (
    EVER,
    KEY_SPAN,
    NEVER,
    Integers,
    Lookback,
    count_until,
    ranges,
)

Numbers = NDArray[Any]
FEW_POINTS = 8
"""For so few points, going through each one's window is quicker than preparing for all."""


@dataclass(frozen=True)
class Operator(ABC):
    window: int = EVER

    reads_totals: ClassVar[bool] = False
    """If true, the column comes as integer running totals, each of the rows before its place."""
    joins: ClassVar[np.ufunc | None] = None
    """Without a window, this joins the answer for old rows with that for the others."""

    @abstractmethod
    def answer(self, points: Lookback, values: Numbers) -> Numbers: ...

    def needs(self, horizons: Lookback) -> Integers:
        """Lists the rows before each key's horizon that a later answer has to see one by one."""
        starts = horizons.places if self.window == EVER else horizons.start_of(self.window)
        return ranges(starts, horizons.places - starts)


class Count(Operator):
    joins = np.add

    def answer(self, points: Lookback, values: Numbers) -> Integers:
        return points.places - points.start_of(self.window)


class Sum(Operator):
    """Sums whole numbers."""

    reads_totals, joins = True, np.add

    def answer(self, points: Lookback, values: Integers) -> Integers:
        return values[points.places] - values[points.start_of(self.window)]


class Max(Operator):
    joins = np.fmax

    def answer(self, points: Lookback, values: Floats) -> Floats:
        starts, ends = points.start_of(self.window), points.places
        if len(starts) <= FEW_POINTS:
            windows = (values[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True))
            return np.array([np.fmax.reduce(one, initial=np.nan) for one in windows])
        seen, starts, ends = _in_any_window(starts, ends)
        # Two ranges whose length is a power of two cover any window, one from each end.
        greatest, found, length = values[seen], np.full(len(starts), np.nan), 1
        waiting = np.flatnonzero(starts < ends)
        while len(waiting):
            is_covered = ends[waiting] - starts[waiting] < 2 * length
            at, waiting = waiting[is_covered], waiting[~is_covered]
            found[at] = np.fmax(greatest[starts[at]], greatest[ends[at] - length])
            greatest, length = np.fmax(greatest[:-length], greatest[length:]), 2 * length
        return found


@dataclass(frozen=True)
class Previous(Operator):
    """Gives the value of the row that came this many steps before."""

    steps: int = 1

    def answer(self, points: Lookback, values: Floats) -> Floats:
        places = points.places - self.steps
        return np.where(places >= points.first, values.take(places, mode="clip"), np.nan)

    def needs(self, horizons: Lookback) -> Integers:
        lengths = np.minimum(horizons.places - horizons.first, self.steps)
        return ranges(horizons.places - lengths, lengths)


class Distinct(Operator):
    """Counts the rows of a window that are the first there with their value.

    The column has the seconds since the key last had the row's value, and NaN for a row without.
    """

    def answer(self, points: Lookback, values: Floats) -> Numbers:
        starts, ends, edges = points.start_of(self.window), points.places, points.now - self.window
        if len(starts) <= FEW_POINTS:
            firsts = (
                values[a:b] >= points.clock[a:b] - edge
                for a, b, edge in zip(starts, ends, edges, strict=True)
            )
            return np.array([np.count_nonzero(one) for one in firsts])
        rows = _in_any_window(starts, ends)[0]
        rows = rows[~np.isnan(values[rows])]
        # A row counts from when its value's earlier row has left the window, until it leaves too.
        before = points.clock[rows] - np.minimum(values[rows], self.window).astype(np.int64)
        begins = np.maximum(count_until(ends, rows), edges.searchsorted(before))
        stops = np.maximum(count_until(starts, rows), begins)
        begun, ended = (np.bincount(at, minlength=len(starts) + 1) for at in (begins, stops))
        return (begun - ended).cumsum()[:-1]


@dataclass(frozen=True)
class LabelOperator(Operator):
    """Its answer depends on a point's moment alone, and changes only as labels come and go."""

    is_fraud: bool | None = None

    def needs(self, horizons: Lookback) -> Integers:
        spans, _ = horizons.labels()
        reach = 0 if self.window == EVER else self.window
        return spans.row[spans.since >= horizons.now[spans.since // KEY_SPAN] - reach]


class LabelSum(LabelOperator):
    """Sums whole numbers over the rows whose label in force became known in the window."""

    joins = np.add

    def answer(self, points: Lookback, values: Floats) -> Integers:
        spans, begun = points.labels(self.is_fraud)
        rows, ended = points.ended_labels(self.is_fraud, self.window)
        return running_totals(values[spans.row])[begun] - running_totals(values[rows])[ended]


class NewestLabelled(LabelOperator):
    """Finds the time of the newest row that has such a label in force, and a 1 in the column."""

    joins = np.fmax

    def answer(self, points: Lookback, values: Floats) -> Floats:
        spans = points.labels(self.is_fraud)[0]
        final, passing = (
            spans.take((spans.is_final == is_final) & (values[spans.row] == 1))
            for is_final in (True, False)
        )
        best = np.maximum.accumulate(final.clock)
        newest = np.append(NEVER, best)[count_until(final.since, points.now)]
        # A label that is later overturned matters only until a final one is newer than it.
        outdone = np.append(final.since, 2**62)[best.searchsorted(passing.clock, "right")]
        starts = points.now.searchsorted(passing.since)
        lengths = (points.now.searchsorted(np.minimum(passing.until, outdone)) - starts).clip(0)
        np.maximum.at(newest, ranges(starts, lengths), passing.clock.repeat(lengths))
        return points.seconds_if_own(newest)


@dataclass(frozen=True)
class FraudRun(LabelOperator):
    """Counts the fraud labels that have come since a genuine one, or gives the first one's time."""

    gives_start: bool = False

    def answer(self, points: Lookback, values: Floats) -> Numbers:
        spans, begun = points.labels()
        firsts = self._firsts(points)
        if self.gives_start:
            return points.seconds_if_own(
                np.where(firsts < begun, np.append(spans.clock, NEVER)[firsts], NEVER)
            )
        return begun - firsts

    def needs(self, horizons: Lookback) -> Integers:
        (spans, begun), firsts = horizons.labels(), self._firsts(horizons)
        # The genuine label before a run must stay, or an older fraud would join the run.
        starts = np.maximum(firsts - 1, 0)
        return np.append(spans.row[ranges(starts, begun - starts)], super().needs(horizons))

    def _firsts(self, points: Lookback) -> Integers:
        spans, begun = points.labels()
        after_genuine = np.where(spans.is_fraud, 0, np.arange(len(spans.since)) + 1)
        first_of_key = count_until(spans.since, points.now // KEY_SPAN * KEY_SPAN)
        return np.maximum(np.append(0, np.maximum.accumulate(after_genuine))[begun], first_of_key)


def running_totals(values: Numbers) -> Integers:
    """Gives the total before each place, and after the last. An overflow cancels out in a sum."""
    totals = np.zeros(len(values) + 1, np.int64)
    values.astype(np.int64, copy=False).cumsum(out=totals[1:])
    return totals


def _in_any_window(starts: Integers, ends: Integers) -> tuple[Integers, Integers, Integers]:
    """Lists the rows that any window holds, and says where each starts and ends among those."""
    unseen = np.maximum(starts, np.append(0, ends[:-1]))
    new_ends = (ends - unseen).cumsum()
    return ranges(unseen, ends - unseen), new_ends - (ends - starts), new_ends
