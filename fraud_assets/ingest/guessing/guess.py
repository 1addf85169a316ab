"""Holds a file's columns as candidates, and the mapping that is being guessed from them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.values import words
from fraud_assets.records.deliveries import FileKind

SAMPLE_ROWS = 5_000
NEARLY_ALL = 0.9
MOST_WORDS_LISTED = 30
ID = "(id|no|nr|num|number|ref|reference|key|nummer|token)"
TRANSACTION = "(transaction|trans|txn?|trx|purchase|payment|charge)"


@dataclass(eq=False)
class Column:
    header: str
    cells: pl.Series

    @cached_property
    def name(self) -> str:
        return plain_name(self.header)

    @cached_property
    def values(self) -> pl.Series:
        """Returns the text of every row, with null where it is missing."""
        return words.read_text(words.without_missing(self.cells, words.MISSING_VALUE))

    @cached_property
    def sample(self) -> pl.Series:
        """Samples the whole file evenly, since it may be sorted by anything."""
        cells = self.cells.drop_nulls()
        cells = cells.gather_every(len(cells) // SAMPLE_ROWS + 1)
        return words.read_text(words.without_missing(cells, words.MISSING_VALUE)).drop_nulls()

    @cached_property
    def words(self) -> list[str]:
        """Returns the distinct values in lower case, the commonest first."""
        text = words.folded(words.without_missing(self.cells, words.MISSING_TEXT))
        counts = text.drop_nulls().alias("word").value_counts()
        return counts.sort("count", "word", descending=[True, False])["word"].to_list()

    @property
    def filled(self) -> float:
        return self.values.count() / max(len(self.cells), 1)

    def is_named(self, pattern: str) -> bool:
        return re.search(pattern, self.name) is not None

    def looks_like(self, pattern: str, share: float = NEARLY_ALL) -> bool:
        return self.sample.str.contains(pattern).sum() > share * len(self.sample)


def best_named(columns: Iterable[Column], *patterns: str) -> list[Column]:
    """Tries the patterns, surest first, and returns all the columns of the first that matches."""
    columns = list(columns)
    for pattern in patterns:
        if found := [column for column in columns if column.is_named(pattern)]:
            return found
    return []


@dataclass(frozen=True)
class Choice:
    """The file leaves this open, and nothing loads until the user has chosen a candidate."""

    candidates: Sequence[object]


@dataclass
class Guess:
    kind: FileKind
    unused: list[Column]
    columns: dict[str, list[str] | Choice] = field(default_factory=dict)
    settings: dict[str, object] = field(default_factory=dict)
    """These settings belong beside the columns, under [transactions] or [labels]."""
    general: dict[str, object] = field(default_factory=dict)
    """These settings belong at the top of fraud.toml."""
    offers: dict[str, list[str]] = field(default_factory=dict)
    """These columns are left unmapped, though the user may let one stand in for ours."""
    notes: dict[str, str] = field(default_factory=dict)
    """Each note tells the user about a column or a setting, under our name for it."""

    def named(self, *patterns: str, values: str = "") -> list[Column]:
        fitting = (one for one in self.unused if one.is_named("|".join(patterns)))
        return best_named((one for one in fitting if one.looks_like(values)), *patterns)

    def take(self, ours: str, *parts: Column) -> None:
        self.columns[ours] = [part.header for part in parts]
        self.unused = [column for column in self.unused if column not in parts]

    def ask(self, ours: str, candidates: Iterable[Column], why: str) -> None:
        self.columns[ours] = Choice([column.header for column in candidates])
        self.notes[ours] = why

    def ask_setting(self, name: str, candidates: Sequence[object], why: str) -> None:
        self.settings[name] = Choice(candidates[:MOST_WORDS_LISTED])
        self.notes[name] = why

    def offer(self, ours: str, candidates: Sequence[Column], why: str) -> None:
        if candidates:
            self.offers[ours] = [column.header for column in candidates]
            self.notes[ours] = why

    def settle(self, ours: str, candidates: Sequence[Column]) -> None:
        """Takes a sole candidate, and leaves several to the user."""
        if len(candidates) == 1:
            self.take(ours, *candidates)
        elif candidates:
            self.ask(ours, candidates, "Several columns could be this one.")

    def column(self, ours: str, among: Iterable[Column]) -> Column | None:
        """Returns the file's column that ours is mapped to, if that is a single one."""
        return next((one for one in among if [one.header] == self.columns.get(ours)), None)

    def has(self, ours: str) -> bool:
        """Returns whether our column is mapped, with nothing left to choose."""
        return isinstance(self.columns.get(ours), list)
