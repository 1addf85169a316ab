"""Holds all the rows of some keys, and sums up the old ones that no window reaches any more."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import polars as pl

from fraud_assets.features.codes import Floats
from fraud_assets.features.lookback import (
    EVER,
    KEY_SPAN,
    Flags,
    Integers,
    LabelSpans,
    Lookback,
    on_clock,
    seconds_of,
)
from fraud_assets.features.operators import Numbers, Operator, running_totals
from fraud_assets.features.plan import Keep

IS_OLD, KEPT, OPENING = "old:", "kept:", "opening:"
"""The rows of a checkpoint have these columns. No column of a user's has a colon in its name."""
NO_COLUMN = np.empty(0)


class Timeline:
    """The rows are in (key, time, id) order, and `keys` count up from 0.

    `labels` gives a list for each row. An *opening* is what an operator without a window gave
    for a key's rows that are here no more, like the opening balance of an account.
    """

    def __init__(
        self,
        keys: Integers,
        seconds: Integers,
        labels: Callable[[], pl.Series],
        old: pl.DataFrame | None = None,
        key_count: int | None = None,
    ) -> None:
        self.keys, self.labels, self._old = keys, labels, old
        self.clock = clock = on_clock(keys, seconds)
        self.spans = cache(lambda: LabelSpans.of(labels(), clock))
        self.key_count = int(keys.max(initial=-1)) + 1 if key_count is None else key_count
        self.firsts = keys.searchsorted(np.arange(self.key_count + 1))
        self.order: Integers | slice = slice(None)
        """A part's rows have these places in the whole."""
        self.parts: dict[str, Timeline] = {}
        self.codes: Floats = NO_COLUMN
        self.kept: dict[str, tuple[Keep, Floats]] = {}
        self.columns: dict[str, Numbers] = {}
        self.operators: dict[str, tuple[Operator, str]] = {}
        self.openings: dict[str, Numbers] = {}
        self._rows = Lookback(clock, clock, self.firsts[keys], np.arange(len(keys)), self.spans)

    def split(self, name: str, codes: Floats) -> "Timeline":
        pairs = pair_keys(self.keys, codes)
        order = pl.Series(pairs).to_frame("pair").with_row_index().sort("pair", "index")["index"]
        places, labels = order.to_numpy().astype(np.int64), self.labels
        part = self.parts[name] = Timeline(
            np.diff(pairs[places], prepend=pairs[places[:1]]).astype(bool).cumsum(),
            seconds_of(self.clock[places]),
            lambda: labels()[order],
            None if self._old is None else self._old[order],
        )
        part.order, part.codes = places, codes
        return part

    def keep(self, name: str, kept: Keep, values: Floats) -> None:
        values = np.broadcast_to(values, self.keys.shape)[self.order].astype(float, copy=False)
        if kept.is_derived and self._old is not None:
            values = np.where(self._old[IS_OLD], self._old[KEPT + name], values)
        self.kept[name] = kept, values
        self.columns[name] = running_totals(values) if kept.as_totals else values

    def ask(self, name: str, operator: Operator, column: str) -> Floats:
        self.operators[name] = operator, column
        if self._old is not None and OPENING + name in self._old.columns:
            given = self._old[OPENING + name]
            self.openings[name] = no_opening(operator, self.key_count)
            self.openings[name][self.keys[given.is_not_null()]] = given.drop_nulls()
        answers = np.empty(len(self.keys))
        answers[self.order] = self.answer(name, self._rows)
        return answers

    def answer(self, name: str, points: Lookback) -> Numbers:
        operator, column = self.operators[name]
        answers = operator.answer(points, self.columns.get(column, NO_COLUMN))
        if operator.joins and name in self.openings:
            answers = operator.joins(answers, self.openings[name][points.now // KEY_SPAN])
        return answers

    def at(self, moments: Integers) -> Lookback:
        """Looks back from moments that come before any row of their second."""
        first, places = self.firsts[moments // KEY_SPAN], self.clock.searchsorted(moments)
        return Lookback(self.clock, moments, first, places, self.spans)

    def needed(self, horizon: int) -> Flags:
        """Flags the rows that must stay, if nothing is ever asked before this second."""
        horizons = self.at(on_clock(np.arange(self.key_count), horizon))
        is_needed = seconds_of(self.clock) >= horizon
        for operator in {operator for operator, _ in self.operators.values()}:
            is_needed[operator.needs(horizons)] = True
        # Each key keeps a row to hold its openings.
        is_needed[self.firsts[1:] - 1] = True
        return is_needed

    def folded(self, stays: Flags) -> "Timeline":
        """Returns the rows that stay, with the others summed up in the openings."""
        rest, gone = self._take(stays), self._take(~stays)
        gone.openings = self.openings
        # No label is later than this moment, and none has ended by then but those overturned.
        ends = gone.at(on_clock(np.arange(self.key_count), EVER))
        for name, (operator, _) in self.operators.items():
            if operator.joins and operator.window == EVER:
                rest.openings[name] = gone.answer(name, ends)
        return rest

    def checkpoint(self, rows: pl.DataFrame, horizon: int) -> pl.DataFrame:
        """Returns what later rows need of these, which are all before the horizon."""
        timelines, stays = [self, *self.parts.values()], np.zeros(rows.height, bool)
        for one in timelines:
            stays[one.order] |= one.needed(horizon)
        columns = [column for one in timelines for column in one._checkpoint_columns(stays)]
        return rows.filter(stays).with_columns(*columns, pl.lit(True).alias(IS_OLD))

    def _checkpoint_columns(self, stays: Flags) -> Iterator[pl.Series]:
        rest = self.folded(stays[self.order])
        back = np.arange(len(stays))[self.order][stays[self.order]].argsort()
        for name, (kept, values) in rest.kept.items():
            if kept.is_derived:
                yield pl.Series(KEPT + name, values[back])
        for name, opening in rest.openings.items():
            column = pl.Series(OPENING + name, opening)
            yield column.clear(len(back)).scatter(rest.firsts[:-1], column)[back]

    def _take(self, chosen: Flags) -> "Timeline":
        labels, seconds = self.labels, seconds_of(self.clock[chosen])
        taken = Timeline(
            self.keys[chosen], seconds, lambda: labels().filter(chosen), None, self.key_count
        )
        taken.operators = self.operators
        for name, (kept, values) in self.kept.items():
            taken.keep(name, kept, values[chosen])
        return taken


def pair_keys(keys: Integers, codes: Floats) -> Integers:
    """Gives one number to each pair of a key and a code. A missing value is one like any other."""
    return keys * 2**32 + (np.fmax(codes, -1).astype(np.int64) + 1)


def no_opening(operator: Operator, count: int) -> Numbers:
    return np.zeros(count, np.int64) if operator.joins is np.add else np.full(count, np.nan)
