"""Opens the SQLite files of the records that people add to at any time, also during a run."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from fraud_assets.records.damage import mark_in_use, verify_database


@dataclass(frozen=True)
class Database:
    path: Path
    tables: str
    loss: str
    """This tells the user what giving the file up costs."""

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        verify_database(self.path, self.loss, thoroughly=False)
        with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
            database.executescript(f"pragma fullfsync = on; {self.tables}")
            mark_in_use(self.path)
            yield database

    def rows(self, query: str, *values: object) -> list[Any]:
        """Reading creates no file."""
        verify_database(self.path, self.loss, thoroughly=False)
        if not self.path.exists():
            return []
        with self.writing() as database:
            return database.execute(query, values).fetchall()

    def verify(self) -> None:
        verify_database(self.path, self.loss)


def stamp(moment: datetime) -> str:
    return moment.isoformat(" ", "microseconds")
