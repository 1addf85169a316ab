"""Records the analysts' verdicts in SQLite, so that they can be added during a run."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl

from fraud_assets.records.damage import mark_in_use, verify_database
from fraud_assets.records.journal import wall_clock

LOSS = "the verdicts are then gone"
TABLES = """
    pragma fullfsync = on;
    create table if not exists verdicts (
        verdict integer primary key, is_fraud integer, analyst text, note text, judged_at text
    );
    create table if not exists judged (verdict integer, transaction_id text);
    create table if not exists undone (verdict integer primary key, undone_by text, undone_at text);
    create table if not exists twins (transaction_id text primary key, filed_as text);
"""
JUDGED = """
    select verdict, transaction_id from judged
    union select verdict, filed_as from judged join twins using (transaction_id)
"""
COLUMNS = pl.Schema(
    {
        "verdict": pl.Int64(),
        "transaction_id": pl.String(),
        "is_fraud": pl.Boolean(),
        "analyst": pl.String(),
        "note": pl.String(),
        "judged_at": pl.String(),
        "undone_at": pl.String(),
        "undone_by": pl.String(),
    }
)


class VerdictRecords:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "verdicts.sqlite"

    def add(self, ids: Sequence[str], is_fraud: bool, analyst: str, note: str | None) -> int:
        with self._opened() as database:
            number = database.execute(
                "insert into verdicts values (null, ?, ?, ?, ?)", (is_fraud, analyst, note, _now())
            ).lastrowid
            database.executemany("insert into judged values (?, ?)", ((number, one) for one in ids))
        return number or 0

    def add_twins(self, filed_as: Mapping[str, str]) -> None:
        """Makes any verdict on a sender's id, past or future, apply to the file's id too."""
        if filed_as:
            with self._opened() as database:
                database.executemany("replace into twins values (?, ?)", filed_as.items())

    def undo(self, verdict: int, analyst: str) -> None:
        with self._opened() as database:
            database.execute(
                "insert or ignore into undone select verdict, ?, ? from verdicts where verdict = ?",
                (analyst, _now(), verdict),
            )

    def table(self) -> pl.DataFrame:
        rows = []
        verify_database(self.path, LOSS, thoroughly=False)
        if self.path.exists():
            with self._opened() as database:
                rows = database.execute(
                    f"select {', '.join(COLUMNS)} from verdicts join ({JUDGED}) using (verdict) "
                    "left join undone using (verdict) order by verdict, transaction_id"
                ).fetchall()
        times = pl.col("judged_at", "undone_at").str.to_datetime("%F %T%.f", time_unit="us")
        return pl.DataFrame(rows, COLUMNS, orient="row").with_columns(times)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        verify_database(self.path, LOSS, thoroughly=False)
        with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
            database.executescript(TABLES)
            mark_in_use(self.path)
            yield database


def _now() -> str:
    return wall_clock().isoformat(" ", "microseconds")
