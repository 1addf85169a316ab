"""Logs each transaction and its decision to the disk before the service replies.

The log is SQLite, which one process can read while another writes. A run seals its rows into the
other records, and the service removes them once the warehouse holds them.
"""

import io
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from fraud_assets.base.columns import Row
from fraud_assets.records.damage import mark_in_use, verify_database
from fraud_assets.records.decisions import SCORES, with_actions

NAME = "live.sqlite"
LOSS = "what the service took since the last run is then gone until an export brings it"
TABLES = """
    pragma fullfsync = on;
    pragma journal_mode = wal;
    pragma synchronous = full;
    create table if not exists shapes (
        shape integer primary key, reading text, row blob, features blob,
        unique (reading, row, features)
    );
    create table if not exists log (
        number integer primary key autoincrement, transaction_id text unique, occurred_at text,
        is_alert integer, shape integer, row text, features text, decision text
    );
    create table if not exists responses (
        number integer primary key autoincrement, transaction_id text unique, card_id text,
        occurred_at text, response text, is_declined integer
    );
    create table if not exists probe (id integer primary key, filler blob);
    create index if not exists by_time on log (occurred_at);
    create index if not exists alerts on log (number) where is_alert;
"""
AMONG = "in (select value from json_each(?))"
APPEND = """
    insert into log (transaction_id, occurred_at, is_alert, shape, row, features, decision)
    values (?, ?, ?, ?, ?, ?, ?)
"""
PAYMENTS = """
    select number, row, decision from log
    where number > ? and json_extract(decision, '$.action') not null order by number
"""
NUMBER = "number in log"
"""No column of a user's can have this name."""
RESPONSES = pl.Schema(
    {
        "transaction_id": pl.String(),
        "card_id": pl.String(),
        "occurred_at": pl.Datetime("us"),
        "response": pl.String(),
        "is_declined": pl.Boolean(),
    }
)
PROBE_BYTES = 2**16


class Reading(BaseModel, frozen=True):
    """A reading says how the rows were mapped."""

    layout: str
    mapping_digest: str
    key_digest: str | None


class LoggedRows(NamedTuple):
    """These are consecutive rows of the log that were mapped alike."""

    numbers: tuple[int, int]
    reading: Reading
    rows: pl.DataFrame
    features: pl.DataFrame
    decisions: pl.DataFrame


class LiveLog:
    """The log is in memory if it has no folder. Only one thread may use it at a time."""

    def __init__(self, folder: Path | None) -> None:
        if folder:
            verify_database(folder / NAME, LOSS, thoroughly=False)
        path = folder / NAME if folder else ":memory:"
        self.database = sqlite3.connect(path, timeout=30, check_same_thread=False)
        self.database.executescript(TABLES)
        if folder:
            mark_in_use(folder / NAME)
        self._last_shape: tuple[object, int] = (None, 0)

    def close(self) -> None:
        self.database.close()

    def number_after(self, table: Literal["log", "responses"], sealed_until: int) -> None:
        """Starts a new log's numbers here. From 1, runs would take its rows for sealed ones."""
        with self.database:
            self.database.execute(
                "insert into sqlite_sequence select ?1, ?2 "
                "where not exists (select 1 from sqlite_sequence where name = ?1)",
                [table, sealed_until],
            )

    def append(
        self,
        reading: Reading,
        rows: pl.DataFrame,
        feature_columns: pl.Schema,
        features: Sequence[Row],
        decisions: Sequence[Row],
    ) -> None:
        """Logs rows with their features and their decisions, which have the columns of `SCORES`."""
        shape = [self._shape(reading, rows, feature_columns)] * rows.height
        ids, times = rows["transaction_id"].to_list(), map(str, rows["occurred_at"].to_list())
        # The features' names would take most of the log, and the shape has them.
        values = map(itemgetter(*feature_columns), features)
        texts = texts_of(rows), map(_as_json, values), map(_as_json, decisions)
        alerts = (one["needs_review"] for one in decisions)
        with self.database:
            self.database.executemany(APPEND, zip(ids, times, alerts, shape, *texts, strict=True))

    def append_responses(self, answered: Sequence[pl.DataFrame]) -> None:
        """Logs responses. One that replaces another gets a new number, and so is sealed anew."""
        rows = (
            (own, card, time.isoformat(" ", "microseconds"), *response)
            for responses in answered
            for own, card, time, *response in responses[RESPONSES.names()].rows()
        )
        with self.database:
            self.database.executemany("replace into responses values (null, ?, ?, ?, ?, ?)", rows)

    def responses(self, after: int) -> pl.DataFrame:
        found = self.database.execute("select * from responses where number > ?", [after])
        stored = {"number": pl.Int64(), **RESPONSES, "occurred_at": pl.String()}
        rows = pl.DataFrame(found.fetchall(), stored | {"is_declined": pl.Int8()}, orient="row")
        return rows.sort("number").with_columns(
            pl.col("occurred_at").str.to_datetime(time_unit="us"),
            pl.col("is_declined").cast(pl.Boolean),
        )

    def remove_responses(self, until: int) -> None:
        with self.database:
            self.database.execute("delete from responses where number <= ?", [until])

    def answers(self, ids: Sequence[str]) -> list[str]:
        """Returns, as JSON, the decisions on those of the ids that are in the log."""
        return self._texts(f"select decision from log where transaction_id {AMONG}", ids)

    def alerts(self) -> pl.DataFrame:
        """Returns the decisions that need a review."""
        logged = parse(self._texts("select decision from log where is_alert"), SCORES)
        return with_actions(logged.lazy()).collect()

    def decisions_beside(self, columns: pl.Schema) -> pl.DataFrame:
        """Returns every decision, with these columns of its row. A clearing has none."""
        rows, decisions = self.payments(columns)
        return decisions.hstack(rows.drop(NUMBER))

    def payments(self, columns: pl.Schema, after: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns these columns of the rows but clearings, with `NUMBER`, and their decisions."""
        found = self.database.execute(PAYMENTS, [after]).fetchall()
        numbers, rows, decisions = ([one[at] for one in found] for at in range(3))
        numbered = parse(rows, columns).hstack([pl.Series(NUMBER, numbers, pl.Int64)])
        return numbered, parse(decisions, SCORES)

    def last_numbers(self) -> list[tuple[str, int]]:
        return self.database.execute("select name, seq from sqlite_sequence").fetchall()

    def count_until(self, number: int) -> int:
        query = "select count(*) from log where number <= ?"
        return int(self.database.execute(query, [number]).fetchone()[0])

    def newest_times(self, count: int) -> list[datetime]:
        query = "select occurred_at from log order by occurred_at desc limit ?"
        return [datetime.fromisoformat(text) for (text,) in self.database.execute(query, [count])]

    def probe(self) -> None:
        """Writes as much as a request does, and so raises if a request would."""
        with self.database:
            self.database.execute("replace into probe values (1, randomblob(?))", [PROBE_BYTES])

    def batches(self, after: int) -> Iterator[LoggedRows]:
        return self._batches("number > ?", after)

    def find(self, transaction_id: str) -> LoggedRows | None:
        return next(self._batches("transaction_id = ?", transaction_id), None)

    def _batches(self, condition: str, value: object) -> Iterator[LoggedRows]:
        query = f"select shape, number, row, features, decision from log where {condition}"
        found = self.database.execute(f"{query} order by number", [value]).fetchall()
        starts = [at for at in range(len(found)) if not at or found[at][0] != found[at - 1][0]]
        for start, end in zip(starts, [*starts[1:], len(found)], strict=False):
            shapes, numbers, rows, features, decisions = zip(*found[start:end], strict=True)
            query = "select reading, row, features from shapes where shape = ?"
            reading, *blobs = self.database.execute(query, shapes[:1]).fetchone()
            row_columns, feature_columns = (pl.read_parquet(blob).schema for blob in blobs)
            yield LoggedRows(
                (numbers[0], numbers[-1]),
                Reading.model_validate_json(reading),
                parse(rows, row_columns),
                _features_in(features, feature_columns),
                parse(decisions, SCORES),
            )

    def ids_until(self, number: int) -> set[str]:
        query = "select transaction_id from log where number <= ?"
        return {own for (own,) in self.database.execute(query, [number])}

    def remove(self, ids: Sequence[str]) -> None:
        with self.database:
            self.database.execute(
                f"delete from log where transaction_id {AMONG}", [json.dumps(ids)]
            )

    def keep_newest(self, count: int) -> None:
        with self.database:
            query = "delete from log where number <= (select max(number) from log) - ?"
            self.database.execute(query, [count])

    def _texts(self, query: str, *values: Sequence[str]) -> list[str]:
        return [text for (text,) in self.database.execute(query, list(map(json.dumps, values)))]

    def _shape(self, reading: Reading, rows: pl.DataFrame, features: pl.Schema) -> int:
        """Stores the schemas as empty Parquet files, since JSON has no types."""
        kind = reading, rows.columns, rows.dtypes, features
        if kind != self._last_shape[0]:
            shape: list[str | bytes] = [reading.model_dump_json()]
            for frame in (rows, features.to_frame()):
                frame.clear().write_parquet(content := io.BytesIO())
                shape.append(content.getvalue())
            with self.database:
                self.database.execute("insert or ignore into shapes values (null, ?, ?, ?)", shape)
            query = "select shape from shapes where (reading, row, features) = (?, ?, ?)"
            self._last_shape = kind, self.database.execute(query, shape).fetchone()[0]
        return self._last_shape[1]


@contextmanager
def opened(folder: Path) -> Iterator[LiveLog]:
    """Opens the log outside the service. It is empty if the home was never served."""
    with closing(LiveLog(folder if (folder / NAME).exists() else None)) as log:
        yield log


def _as_json(row: object) -> str:
    return to_json(row, inf_nan_mode="null").decode()


def texts_of(rows: pl.DataFrame) -> list[str]:
    # A query takes longer to start than one row takes to write.
    if rows.height == 1:
        return [rows.write_json()[1:-1]]
    return rows.to_struct().struct.json_encode().to_list()


def _features_in(texts: Sequence[str], columns: pl.Schema) -> pl.DataFrame:
    """Format 1 logged each row's features as an object."""
    given = map(from_json, texts)
    rows = [list(map(one.get, columns)) if isinstance(one, dict) else one for one in given]
    return pl.DataFrame(rows, columns, orient="row")


def parse(texts: Sequence[str], columns: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Builds a frame from JSON objects as Polars writes them."""
    if not texts:
        return pl.DataFrame(schema=columns)
    decimals = {name: kind for name, kind in columns.items() if kind.is_decimal()}
    schema = {**columns, **dict.fromkeys(decimals, pl.String())}
    rows = pl.read_json(f"[{','.join(texts)}]".encode(), schema=schema)
    for name, kind in decimals.items():
        rows.replace_column(rows.get_column_index(name), rows[name].cast(kind))
    return rows
