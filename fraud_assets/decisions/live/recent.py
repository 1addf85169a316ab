"""Finds, by any of their keys, the transactions that have come or changed since the warehouse."""

import json
import sqlite3
from collections.abc import Sequence

import polars as pl

from fraud_assets.records.live import parse, texts_of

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


class RecentRows:
    """The rows lie in a temporary file, so memory does not grow. The live log can restore them.

    Which keys there are depends on the features, which may change while the log stays.
    """

    def __init__(self, columns: pl.Schema, keys: Sequence[str]) -> None:
        self.columns, self.keys, self.is_empty = columns, keys, True
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(TABLES)

    def add(self, rows: pl.DataFrame) -> None:
        """Adds rows that have all the `columns` and `keys`. Each replaces any other of its id."""
        ids = rows["transaction_id"].to_list()
        texts = texts_of(pl.DataFrame([rows[name] for name in self.columns]))
        keys = (
            (key, value, own)
            for key in self.keys
            for value, own in zip(rows[key], ids, strict=True)
            if value is not None
        )
        with self._database as database:
            database.executemany(
                "replace into rows values (null, ?, ?)", zip(ids, texts, strict=True)
            )
            database.executemany("insert or ignore into keys values (?, ?, ?)", keys)
        self.is_empty = False

    def find(self, key: str, values: Sequence[str]) -> pl.DataFrame | None:
        if self.is_empty:
            return None
        found = self._database.execute(FIND, [key, json.dumps(list(set(values)))])
        texts = [text for (text,) in found]
        return parse(texts, self.columns) if texts else None

    def keep_newest(self, count: int) -> None:
        with self._database as database:
            oldest = "delete from rows where number <= (select max(number) from rows) - ?"
            if database.execute(oldest, [count]).rowcount:
                database.execute(
                    "delete from keys where transaction_id not in (select transaction_id from rows)"
                )
