"""Records the entries of the block and allow lists, and their removals."""

import sqlite3
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from fraud_assets.records.database import Database, stamp
from fraud_assets.records.journal import wall_clock

ListKind = Literal["block", "allow"]
LOSS = "nothing is then blocked or allowed"
TABLES = """
    create table if not exists entries (
        entry integer primary key, kind text, column_name text, value text,
        added_by text, why text, added_at text, ends_at text
    );
    create table if not exists removals (
        removal integer primary key, entry integer unique, removed_by text, removed_at text
    );
"""
ENTRIES = "select entries.*, removed_by, removed_at from entries left join removals using (entry)"


class ListEntry(NamedTuple):
    list_entry: int
    kind: ListKind
    column_name: str
    value: str
    added_by: str
    why: str
    added_at: datetime
    ends_at: datetime | None
    removed_by: str | None
    removed_at: datetime | None

    def is_in_force(self, now: datetime) -> bool:
        return not self.removed_at and (not self.ends_at or now < self.ends_at)


COLUMNS = pl.Schema(
    {name: pl.Datetime("us") if name.endswith("_at") else pl.String() for name in ListEntry._fields}
    | {"list_entry": pl.Int64()}
)


class ListRecords:
    def __init__(self, folder: Path) -> None:
        self.database = Database(folder / "lists.sqlite", TABLES, LOSS)

    def add(
        self,
        kind: ListKind,
        column: str,
        values: Iterable[str],
        added_by: str,
        why: str,
        duration: timedelta | None,
        replacing: Sequence[int] = (),
    ) -> list[ListEntry]:
        now = wall_clock()
        shared = added_by, why, stamp(now), duration and stamp(now + duration)
        with self.database.writing() as database:
            database.execute("begin immediate")
            _remove(database, replacing, added_by)
            (last,) = database.execute("select coalesce(max(entry), 0) from entries").fetchone()
            rows = ((kind, column, value, *shared) for value in values)
            database.executemany("insert into entries values (null, ?, ?, ?, ?, ?, ?, ?)", rows)
            return list(map(_entry, database.execute(f"{ENTRIES} where entry > ?", [last])))

    def remove(self, numbers: Sequence[int], removed_by: str) -> None:
        with self.database.writing() as database:
            _remove(database, numbers, removed_by)

    def entries(self) -> list[ListEntry]:
        return list(map(_entry, self.database.rows(f"{ENTRIES} order by entry")))

    def in_force(self) -> list[ListEntry]:
        now = wall_clock()
        return [one for one in self.entries() if one.is_in_force(now)]

    def entry(self, number: int) -> ListEntry | None:
        return next(map(_entry, self.database.rows(f"{ENTRIES} where entry = ?", number)), None)

    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.entries(), COLUMNS, orient="row")


class ListChanges:
    """Tells what has been added or removed since it was last asked, which is at every request."""

    def __init__(self, records: ListRecords) -> None:
        self._file = records.database
        self._file.verify()
        self._connection: sqlite3.Connection | None = None
        self._seen_version = self._last_entry = self._last_removal = 0

    def take(self) -> list[ListEntry]:
        if not self._connection:
            if not (self._file.path.exists() and self._file.rows("select 1")):
                return []
            self._connection = sqlite3.connect(self._file.path, 30, check_same_thread=False)
        read = self._connection.execute
        if (version := read("pragma data_version").fetchall()[0][0]) == self._seen_version:
            return []
        last_removal = read("select coalesce(max(removal), 0) from removals").fetchall()[0][0]
        query = (
            f"{ENTRIES} where entry > ? or entry in (select entry from removals where removal > ?)"
        )
        changed = list(map(_entry, read(query, [self._last_entry, self._last_removal])))
        self._seen_version, self._last_removal = version, last_removal
        self._last_entry = max([self._last_entry, *(one.list_entry for one in changed)])
        return changed


def _remove(database: sqlite3.Connection, numbers: Sequence[int], removed_by: str) -> None:
    rows = ((number, removed_by, stamp(wall_clock())) for number in numbers)
    database.executemany("insert or ignore into removals values (null, ?, ?, ?)", rows)


def _entry(row: Any) -> ListEntry:
    *given, added_at, ends_at, removed_by, removed_at = row
    times = [one and datetime.fromisoformat(one) for one in (added_at, ends_at, removed_at)]
    return ListEntry._make([*given, *times[:2], removed_by, times[2]])
