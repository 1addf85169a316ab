"""Finds, by any of their keys, the transactions that have come or changed since the warehouse."""

import json
import sqlite3
from collections.abc import Sequence
from threading import Lock

import polars as pl

from fraud_assets.ingest.reused_ids import given_id
from fraud_assets.records.live import parse, texts_of

ID, GIVEN_ID, WRITTEN_TOGETHER = "transaction_id", "given_id", 32
TABLES = """
    pragma journal_mode = off;
    create table rows (number integer primary key, transaction_id text unique, row text);
    create table keys (
        key text, value text, transaction_id text, primary key (key, value, transaction_id)
    ) without rowid;
"""
FIND = """
    select row from json_each(?2) as wanted
    cross join keys on keys.key = ?1 and keys.value = wanted.value
    cross join rows using (transaction_id)
"""
BY_ID = "select row from json_each(?2) as wanted cross join rows on transaction_id = wanted.value"
QUERIES = {ID: BY_ID, GIVEN_ID: f"{BY_ID} union all {FIND}"}
"""Only an id with a suffix is among the keys, as the id that it came with."""


class RecentRows:
    """The rows lie in a temporary file, so memory does not grow. The live log can restore them.

    Which keys there are depends on the features, which may change while the log stays. A row can
    also be found by the id that it came with, as `given_id`.
    """

    def __init__(self, columns: pl.Schema, keys: Sequence[str]) -> None:
        self.columns, self.keys, self._is_empty = columns, keys, True
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(TABLES)
        self._lock = Lock()
        self._unwritten: list[pl.DataFrame] = []
        self._unwritten_ids: set[str] = set()

    def add(self, rows: pl.DataFrame) -> None:
        """Adds rows that have all the `columns`. Each replaces any other of its id."""
        if rows.is_empty():
            return
        with self._lock:
            self._unwritten.append(rows)
            self._unwritten_ids.update(map(given_id, rows["transaction_id"].to_list()))
            self._is_empty = False
            if len(self._unwritten_ids) >= WRITTEN_TOGETHER:
                self._write()

    def find(self, key: str, values: Sequence[str]) -> pl.DataFrame | None:
        if self._is_empty:
            return None
        with self._lock:
            self._write()
            found = self._found(key, values)
        return parse([text for (text,) in found], self.columns) if found else None

    def has_any(self, given_ids: Sequence[str]) -> bool:
        with self._lock:
            is_unwritten = not self._unwritten_ids.isdisjoint(given_ids)
            return is_unwritten or bool(self._found(GIVEN_ID, given_ids))

    def keep_newest(self, count: int) -> None:
        with self._lock, self._database as database:
            oldest = "delete from rows where number <= (select max(number) from rows) - ?"
            if database.execute(oldest, [count]).rowcount:
                database.execute(
                    "delete from keys where transaction_id not in (select transaction_id from rows)"
                )

    def _found(self, key: str, values: Sequence[str]) -> list[tuple[str]]:
        wanted = json.dumps(list(set(values)))
        return self._database.execute(QUERIES.get(key, FIND), [key, wanted]).fetchall()

    def _write(self) -> None:
        if not self._unwritten:
            return
        rows = pl.concat([one[self.columns.names()] for one in self._unwritten], rechunk=True)
        ids = rows["transaction_id"].to_list()
        values = {key: rows[key].to_list() for key in self.keys if key != ID}
        values[GIVEN_ID] = [None if (given := given_id(one)) == one else given for one in ids]
        keys = (
            (key, value, own)
            for key, column in values.items()
            for value, own in zip(column, ids, strict=True)
            if value is not None
        )
        with self._database as database:
            texts = zip(ids, texts_of(rows), strict=True)
            database.executemany("replace into rows values (null, ?, ?)", texts)
            database.executemany("insert or ignore into keys values (?, ?, ?)", keys)
        self._unwritten, self._unwritten_ids = [], set()


def replaced(rows: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return newer
    ids = newer["transaction_id"].implode()
    return rows.filter(~rows["transaction_id"].is_in(ids)).vstack(newer)
