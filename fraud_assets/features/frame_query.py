"""Runs one query over one frame after another."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl
from pydantic_core import to_json

from fraud_assets.base.columns import Row
from fraud_assets.base.database import Connection, literal

FEW_ROWS = 256


class FrameQuery:
    """The query reads the frame as the table `given`. Only one thread may run it at a time.

    For a few rows, planning and Arrow take several times longer than the work. So the query is
    prepared once, and gets the rows as JSON.
    """

    def __init__(self, connection: Connection, query: str, *, may_prepare: bool = True) -> None:
        self._connection, self._query, self._may_prepare = connection, query, may_prepare
        self._prepared_for: object = None

    def run(self, rows: pl.DataFrame) -> pl.DataFrame:
        if rows.height > FEW_ROWS or not self._may_prepare:
            return self._registered(rows, self._query)
        return pl.DataFrame(self._executed(rows), self._columns, orient="row")

    def rows(self, rows: pl.DataFrame) -> list[Row]:
        if rows.height > FEW_ROWS or not self._may_prepare:
            return self.run(rows).rows(named=True)
        return [dict(zip(self._columns, row, strict=True)) for row in self._executed(rows)]

    def tuples(self, rows: Sequence[Row], columns: pl.Schema) -> list[tuple[Any, ...]]:
        """Runs it on Python's values. NaN and infinity count as null, as they do in JSON."""
        if self._prepared_for is not columns:
            self._prepare(columns.to_frame())
            self._prepared_for = columns
        return self._on_json(to_json(rows, inf_nan_mode="null").decode())

    def _executed(self, rows: pl.DataFrame) -> list[tuple[Any, ...]]:
        if self._prepared_for != (shape := (rows.columns, rows.dtypes)):
            self._prepare(rows.clear())
            self._prepared_for = shape
        return self._on_json(rows.write_json())

    def _on_json(self, rows: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(f"execute few({literal(rows)})").fetchall()

    def _prepare(self, no_rows: pl.DataFrame) -> None:
        self._columns = self._registered(no_rows, self._query).schema
        described = self._registered(
            no_rows, "select column_name, column_type from (describe given)"
        )
        structure = literal(json.dumps([dict(described.rows())]))
        given = f"select unnest(from_json($1::text, {structure}), max_depth := 2)"
        self._connection.execute(f"prepare few as with given as ({given}) from ({self._query})")

    def _registered(self, rows: pl.DataFrame, query: str) -> pl.DataFrame:
        self._connection.register("given", rows.to_arrow(compat_level=pl.CompatLevel.newest()))
        try:
            return self._connection.sql(query).pl()
        finally:
            self._connection.unregister("given")
