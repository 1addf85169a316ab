"""Reads and writes the warehouse's tables, each with a comment on every column."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fraud_assets.base import schema
from fraud_assets.base.database import connect, identifier, literal
from fraud_assets.base.errors import FraudError
from fraud_assets.records.home import Home
from fraud_assets.warehouse.generations import is_damaged, last_original

if TYPE_CHECKING:
    import polars as pl

NOTHING_LOADED = (
    "Nothing has been loaded yet. Run `fraud run` first, for the built-in data, "
    "or `fraud run FILE` for your own."
)
NOT_BUILT = "{} has not been built yet. Run `fraud run` first."
DAMAGED = "The warehouse is damaged. Run `fraud run`, which rebuilds it from the records."
MEMORY_LIMIT = "2GB"
TABLES = tomllib.loads(Path(__file__).with_name("tables.toml").read_text(encoding="utf-8"))
SHARED_COLUMNS = {
    name: field.description for name, field in schema.TRANSACTION_FIELDS.items()
} | TABLES.pop("shared")


class Column(NamedTuple):
    name: str
    type: str
    description: str


class Warehouse:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.connection = connect(path, read_only=read_only)
        if not read_only:
            # A draft is worth nothing until it is published, and publishing flushes it.
            self.connection.execute("set fsync_mode = 'none'")
            # Beyond this limit, DuckDB spills to disk. Its default is most of the machine's memory.
            self.connection.execute(f"set memory_limit = '{MEMORY_LIMIT}'")

    @classmethod
    def published(cls, home: Home, needs: str = "raw_transactions") -> "Warehouse":
        """Opens the product's own copy read-only, since no user holds a lock on that one."""
        home.format_version()
        if not (original := last_original(home)):
            raise FraudError(NOTHING_LOADED)
        if is_damaged(original):
            raise FraudError(DAMAGED)
        warehouse = cls(original, read_only=True)
        if not warehouse.has(needs):
            warehouse.close()
            raise FraudError(NOT_BUILT.format(needs))
        return warehouse

    def close(self) -> None:
        self.connection.close()

    def has(self, table: str) -> bool:
        return bool(self.columns(table))

    def is_view(self, name: str) -> bool:
        return bool(self.value("select 1 from duckdb_views() where view_name = $name", name=name))

    def columns(self, table: str) -> list[Column]:
        found = self.connection.execute(
            "select column_name, data_type, comment from duckdb_columns() "
            "where table_name = ? and database_name = current_database() order by column_index",
            [table],
        )
        return [Column(*row) for row in found.fetchall()]

    def comments(self, table: str) -> dict[str, str]:
        return {name: comment for name, _, comment in self.columns(table)}

    def count(self, table: str) -> int:
        return int(self.value(f"select count(*) from {identifier(table)}"))

    def value(self, query: str, **parameters: object) -> Any:
        rows = self.connection.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    def query(self, query: str, **parameters: object) -> "pl.DataFrame":
        rows: pl.DataFrame = self.connection.sql(query, params=parameters).pl()
        return rows

    def read(self, table: str) -> "pl.DataFrame":
        return self.query(f"from {identifier(table)}")

    @contextmanager
    def seeing(self, **frames: "pl.DataFrame") -> Iterator[None]:
        """Lets queries read these frames as tables."""
        for name, rows in frames.items():
            self.connection.register(name, rows)
        yield
        for name in frames:
            self.connection.unregister(name)

    @contextmanager
    def temporary(self, table: str, select: str, **parameters: object) -> Iterator[None]:
        """Lets queries read a query's rows as a table, which is not stored."""
        self.connection.execute(f"create temp table {identifier(table)} as {select}", parameters)
        yield
        self.drop(table)

    def write(
        self, table: str, rows: "pl.DataFrame", comments: Mapping[str, str] | None = None
    ) -> None:
        # Chunks would leave row groups part full, which the next checkpoints write once more.
        with self.seeing(incoming=rows.rechunk()):
            self.build(table, "from incoming", comments)

    def append(self, table: str, rows: "pl.DataFrame") -> None:
        with self.seeing(incoming=rows.rechunk()):
            self.connection.execute(f"insert into {identifier(table)} by name from incoming")

    def build(
        self,
        table: str,
        select: str,
        comments: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> None:
        # The checkpoint frees the old table's blocks for the new one; `or replace` would not.
        self.drop(table)
        self.connection.execute("checkpoint")
        self.connection.execute(f"create table {identifier(table)} as {select}", parameters)
        self._comment("table", table, comments or {})

    def build_from(
        self, table: str, column: str, since: datetime, select: str, **parameters: object
    ) -> None:
        """Replaces the end of a table that is in the order of this column."""
        self.cut(table, column, since)
        self.connection.execute(
            f"insert into {identifier(table)} from ({select}) where {identifier(column)} >= $since",
            {"since": since, **parameters},
        )

    def cut(self, table: str, column: str, since: datetime) -> None:
        self.connection.execute(
            f"delete from {identifier(table)} where {identifier(column)} >= ?", [since]
        )

    def fill(self, table: str, column: str, select: str) -> None:
        """Sets a column for the transactions that a query gives."""
        name, column = identifier(table), identifier(column)
        self.connection.execute(
            f"update {name} set {column} = found.{column} from ({select}) as found "
            f"where {name}.transaction_id = found.transaction_id "
            f"and {name}.{column} is distinct from found.{column}"
        )

    def build_view(self, view: str, select: str, comments: Mapping[str, str]) -> None:
        self.connection.execute(f"create or replace view {identifier(view)} as {select}")
        self._comment("view", view, comments)

    def drop(self, *tables: str) -> None:
        for table in tables:
            self.connection.execute(f"drop table if exists {identifier(table)}")

    def fingerprint_of(self, table: str) -> str | None:
        query = "select fingerprint from built_from where table_name = $table"
        return self.value(query, table=table) if self.has("built_from") else None

    def _comment(self, kind: str, table: str, given: Mapping[str, str]) -> None:
        comments = {**SHARED_COLUMNS, **TABLES[table].get("columns", {}), **given}
        name = identifier(table)
        statements = [f"comment on {kind} {name} is {literal(TABLES[table]['about'])}"]
        statements += [
            f"comment on column {name}.{identifier(column)} is {literal(comments[column])}"
            for column, _, _ in self.columns(table)
        ]
        self.connection.execute(f"begin; {';'.join(statements)}; commit")
