"""Keeps a timeline that new rows can be added to, in time that does not grow with its length.

Each key has a section of the same arrays, with room at its end. A key that outgrows it moves to
the arrays' end. Its range of the clock follows from its first place, so the clock always rises,
and the operators work here as they do on a timeline.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from fraud_assets.features.codes import Floats
from fraud_assets.features.growing import Arrays, Columns, LabelLists
from fraud_assets.features.label_table import LabelTable, label_tables
from fraud_assets.features.lookback import (
    DAY,
    EVER,
    KEY_SPAN,
    Integers,
    Lookback,
    on_clock,
    ranges,
    seconds_of,
)
from fraud_assets.features.operators import LabelOperator, Operator
from fraud_assets.features.plan import Keep
from fraud_assets.features.timeline import NO_COLUMN, Timeline, no_opening, pair_keys

JUDGED_WITHIN = 30 * DAY
"""Analysts judge rows of this age, so they stay where their labels can be changed."""
OF_EVERY_ROW: dict[str, DTypeLike] = {"id": object, "labels": np.int64, "labelled_at": float}
LEAST_ROOM = 2


class Tape:
    def __init__(self, empty: Timeline, labels: LabelLists, more: Mapping[str, DTypeLike]) -> None:
        """The plan has run on the `empty` timeline. Each row will have the `more` columns too."""
        self.labels, self.operators = labels, empty.operators
        self.parts = {name: Tape(part, labels, {}) for name, part in empty.parts.items()}
        self.of_labels = [
            name for name, (one, _) in self.operators.items() if isinstance(one, LabelOperator)
        ]
        self.given = {**more, **(OF_EVERY_ROW if more or self.of_labels else {})}
        self._totals = [name for name, (kept, _) in empty.kept.items() if kept.as_totals]
        kept = {name: column.dtype for name, column in empty.columns.items()}
        self.rows = Columns(self.given | kept | dict.fromkeys(["clock", *self.parts], np.int64))
        self._no_openings = {
            name: no_opening(operator, 1)
            for name, (operator, _) in self.operators.items()
            if operator.joins and operator.window == EVER
        }
        self.keys = Columns(
            dict.fromkeys(("first", "end", "limit", "horizon"), np.int64)
            | {"table_holds_until": float, "table": object}
            | {name: opening.dtype for name, opening in self._no_openings.items()}
        )
        self.numbers: dict[Hashable, int] = {}
        self._no_labels = self._tables(np.zeros(1, np.int64), np.array([-EVER]))[0]

    def load(
        self,
        keys: Sequence[Hashable],
        timeline: Timeline,
        horizon: int,
        ids: pl.Series,
        given: Arrays,
    ) -> Integers:
        """Takes in whole keys, in place of any that it had. No later row may precede `horizon`."""
        stays = timeline.needed(horizon)
        if self.of_labels:
            stays |= seconds_of(timeline.clock) >= horizon - JUDGED_WITHIN
        rest, numbers = timeline.folded(stays), self._add_keys(keys)
        counts, per_key = np.diff(rest.firsts), self.keys.arrays
        first = self._allocate(numbers, counts + counts // 4 + LEAST_ROOM)
        per_key["end"][numbers], per_key["horizon"][numbers] = first + counts, horizon
        for name, opening in rest.openings.items():
            per_key[name][numbers] = opening
        columns = {name: values[stays] for name, values in given.items()}
        columns |= {"id": ids.filter(stays).to_numpy()} if self.given else {}
        columns |= rest.columns | {"clock": on_clock(first[rest.keys], seconds_of(rest.clock))}
        columns |= self.labels.add(rest.labels()) if self.of_labels else {}
        for name, part in timeline.parts.items():
            pairs = pair_keys(numbers[timeline.keys], part.codes)[part.order][part.firsts[:-1]]
            of_parts = self.parts[name].load(pairs.tolist(), part, horizon, ids[part.order], {})
            columns[name] = np.empty(len(stays), np.int64)
            columns[name][part.order] = of_parts[part.keys]
            columns[name] = columns[name][stays]
        places = ranges(first, counts)
        for name, column in columns.items():
            self.rows.arrays[name][places] = column[: len(places)]
        for name in self._totals:
            self.rows.arrays[name][first + counts] = rest.columns[name][rest.firsts[1:]]
        self.tabulate(numbers)
        return numbers

    def make_room(self) -> None:
        """Spares requests the copying of whole arrays, for a long time to come."""
        for columns in (self.rows, self.keys):
            columns.make_room(columns.length)
        for part in self.parts.values():
            part.make_room()

    def numbers_of(self, keys: Sequence[Hashable]) -> Integers:
        if new := [one for one in dict.fromkeys(keys) if one not in self.numbers]:
            self._allocate(self._add_keys(new), np.full(len(new), LEAST_ROOM))
        return np.array([self.numbers[one] for one in keys], np.int64)

    def count_from(self, numbers: Integers, seconds: Integers) -> Integers:
        """Counts each key's rows from a second on."""
        first, end = self.keys.arrays["first"][numbers], self.keys.arrays["end"][numbers]
        return end - self.clock.searchsorted(on_clock(first, seconds))

    def cut(self, numbers: Integers, counts: Integers) -> Arrays:
        """Takes the last rows off these different keys, and returns what came with them."""
        per_key, rows = self.keys.arrays, self.rows.arrays
        per_key["end"][numbers] -= counts
        places, of_rows = ranges(per_key["end"][numbers], counts), numbers.repeat(counts)
        rows["clock"][places] = _unused(per_key["first"][of_rows])
        for name, part in self.parts.items():
            part.cut(*np.unique(rows[name][places], return_counts=True))
        taken = {name: rows[name][places] for name in self.given}
        self.note_labels(of_rows, taken)
        return taken | {"key": of_rows}

    def relabel(self, number: int, second: int, own_id: str, labels: Arrays, since: int) -> bool:
        """Changes a row's labels from a second on. Returns false if the row has been summed up."""
        rows, per_key = self.rows.arrays, self.keys.arrays
        moment = on_clock(per_key["first"][number], second)
        start, end = self.clock.searchsorted([moment, moment + 1])
        for place in start + np.flatnonzero(rows["id"][start:end] == own_id):
            for name, values in labels.items():
                rows[name][place] = values
            per_key["table_holds_until"][number] = min(per_key["table_holds_until"][number], since)
            return all(
                part.relabel(rows[name][place], second, own_id, labels, since)
                for name, part in self.parts.items()
                if part.of_labels
            )
        return False

    def note_labels(self, numbers: Integers, given: Arrays) -> None:
        if self.of_labels and given["labels"].any():
            np.minimum.at(self.keys.arrays["table_holds_until"], numbers, given["labelled_at"])

    def tabulate(self, numbers: Integers) -> None:
        """Works out what the operators on labels will answer for these keys, at any later time."""
        if self.of_labels:
            per_key = self.keys.arrays
            per_key["table"][numbers] = self._tables(numbers, per_key["horizon"][numbers])
            per_key["table_holds_until"][numbers] = np.inf

    def grow(self, numbers: Integers) -> None:
        """Makes room for one more row for each time that a key is named, and a total after it."""
        per_key = self.keys.arrays
        if (per_key["end"][numbers] + len(numbers) < per_key["limit"][numbers]).all():
            return
        numbers, more = np.unique(numbers, return_counts=True)
        is_full = per_key["end"][numbers] + more >= per_key["limit"][numbers]
        if is_full.any():
            numbers, old = numbers[is_full], per_key["first"][numbers[is_full]]
            counts = per_key["end"][numbers] - old
            new = self._allocate(numbers, 2 * (counts + more[is_full]))
            per_key["end"][numbers] = new + counts
            sources, targets = ranges(old, counts + 1), ranges(new, counts + 1)
            for column in self.rows.arrays.values():
                column[targets] = column[sources]
            self.rows.arrays["clock"][targets] += ((new - old) * KEY_SPAN).repeat(counts + 1)

    @property
    def clock(self) -> Integers:
        return self.rows.arrays["clock"][: self.rows.length]

    def _add_keys(self, keys: Sequence[Hashable]) -> Integers:
        start = self.keys.extend(len(keys))
        self.numbers.update(zip(keys, range(start, start + len(keys)), strict=True))
        defaults = {"horizon": -EVER, "table_holds_until": np.inf, "table": self._no_labels}
        for name, default in (defaults | self._no_openings).items():
            self.keys.arrays[name][start : start + len(keys)] = default
        return np.arange(start, start + len(keys))

    def _allocate(self, numbers: Integers, sizes: Integers) -> Integers:
        start = self.rows.extend(int(sizes.sum()))
        first, per_key = start + sizes.cumsum() - sizes, self.keys.arrays
        per_key["first"][numbers] = per_key["end"][numbers] = first
        per_key["limit"][numbers] = first + sizes
        self.clock[start:] = _unused(first).repeat(sizes)
        return first

    def _tables(self, numbers: Integers, horizons: Integers) -> list[LabelTable]:
        per_key, rows = self.keys.arrays, self.rows.arrays
        counts = per_key["end"][numbers] - per_key["first"][numbers]
        places = ranges(per_key["first"][numbers], counts)
        timeline = Timeline(
            np.arange(len(numbers)).repeat(counts),
            seconds_of(rows["clock"][places]),
            lambda: self.labels.gather(rows["labels"][places] if self.of_labels else places),
            key_count=len(numbers),
        )
        timeline.operators = {name: self.operators[name] for name in self.of_labels}
        timeline.columns = {one: rows[one][places] for _, one in timeline.operators.values() if one}
        if self.keys.length:
            timeline.openings = {name: per_key[name][numbers] for name in self._no_openings}
        return label_tables(timeline, horizons)


class NewRows:
    """Adds rows to a tape as a plan runs. They are in order, and the newest of their keys."""

    def __init__(self, tape: Tape, numbers: Integers, seconds: Integers, given: Arrays) -> None:
        self._tape, self._numbers, self._seconds, self._given = tape, numbers, seconds, given
        tape.grow(numbers)
        per_key, count = tape.keys.arrays, len(numbers)
        order = per_key["first"][numbers].argsort(kind="stable")
        self._rank, by_key = order.argsort(), numbers[order]
        first = per_key["first"][by_key]
        self._key_starts = first.searchsorted(first)
        self._old_ends = per_key["end"][by_key]
        places = self._old_ends + np.arange(count) - self._key_starts
        # Where a key has several rows, the last assignment holds.
        per_key["end"][by_key] = places + 1
        self._places, self._next_places = places[self._rank], places + 1
        tape.clock[places] = now = on_clock(first, seconds[order])
        self._points = Lookback(tape.clock, now, first, places)
        for name in tape.given:
            tape.rows.arrays[name][self._places] = given[name]
        tape.note_labels(numbers, given)

    def split(self, name: str, codes: Floats) -> "NewRows":
        part = self._tape.parts[name]
        numbers = part.numbers_of(pair_keys(self._numbers, codes).tolist())
        self._tape.rows.arrays[name][self._places] = numbers
        return NewRows(part, numbers, self._seconds, self._given)

    def keep(self, name: str, kept: Keep, values: Floats) -> None:
        column = self._tape.rows.arrays[name]
        if not kept.as_totals:
            column[self._places] = values
            return
        own = np.empty(len(self._rank), np.int64)
        own[self._rank] = values
        totals = own.cumsum()
        totals -= (totals - own)[self._key_starts]
        column[self._next_places] = column[self._old_ends] + totals

    def ask(self, name: str, operator: Operator, column: str) -> Floats:
        if isinstance(operator, LabelOperator):
            return self._from_labels[name]
        values = self._tape.rows.arrays.get(column, NO_COLUMN)
        answers = operator.answer(self._points, values)[self._rank]
        if operator.window == EVER and operator.joins:
            answers = operator.joins(answers, self._tape.keys.arrays[name][self._numbers])
        return answers.astype(float)

    @cached_property
    def _from_labels(self) -> dict[str, Floats]:
        per_key = self._tape.keys.arrays
        if (is_late := self._seconds >= per_key["table_holds_until"][self._numbers]).any():
            self._tape.tabulate(np.unique(self._numbers[is_late]))
        asked = zip(per_key["table"][self._numbers], self._seconds.tolist(), strict=True)
        answers = np.array([table.at(second) for table, second in asked])
        return dict(zip(self._tape.of_labels, answers.T.copy(), strict=True))


def _unused(first: Integers) -> Integers:
    """An unused place has the last moment of its key's range."""
    return (first + 1) * KEY_SPAN - 1
