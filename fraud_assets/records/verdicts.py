"""Records the analysts' verdicts, and the cardholders' answers to challenges."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import polars as pl

from fraud_assets.records.database import Database, stamp
from fraud_assets.records.journal import wall_clock

LOSS = "the verdicts are then gone"
TABLES = """
    create table if not exists verdicts (
        verdict integer primary key, is_fraud integer, analyst text, note text, judged_at text
    );
    create table if not exists judged (verdict integer, transaction_id text);
    create table if not exists undone (verdict integer primary key, undone_by text, undone_at text);
    create table if not exists twins (transaction_id text primary key, filed_as text);
    create table if not exists answers (verdict integer primary key);
"""
JUDGED = """
    select verdict, transaction_id, is_fraud, analyst, note, judged_at, undone_at, undone_by,
        iif(verdict in answers, 'challenge', 'verdict')
    from verdicts
    join (
        select verdict, transaction_id from judged where verdict > ?1
        union select verdict, filed_as from judged join twins using (transaction_id)
        where verdict > ?1
    ) using (verdict)
    left join undone using (verdict)
    order by verdict, transaction_id
"""
ADD = "insert into verdicts values (null, ?, ?, ?, ?)"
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
        "source": pl.String(),
    }
)


def in_force(verdicts: pl.DataFrame) -> pl.DataFrame:
    """Returns each transaction's newest verdict that has not been undone."""
    return verdicts.filter(pl.col("undone_at").is_null()).unique("transaction_id", keep="last")


class VerdictRecords:
    def __init__(self, folder: Path) -> None:
        self.database = Database(folder / "verdicts.sqlite", TABLES, LOSS)
        self.path = self.database.path

    def add(self, ids: Sequence[str], is_fraud: bool, analyst: str, note: str | None) -> int:
        with self.database.writing() as database:
            number = database.execute(ADD, (is_fraud, analyst, note, stamp(wall_clock()))).lastrowid
            database.executemany("insert into judged values (?, ?)", ((number, one) for one in ids))
        return number or 0

    def add_answers(self, is_denied: Mapping[str, bool], moment: datetime) -> None:
        """Records, by transaction, whether the cardholder has denied making it."""
        with self.database.writing() as database:
            for own, is_fraud in is_denied.items():
                number = database.execute(ADD, (is_fraud, None, None, stamp(moment))).lastrowid
                database.execute("insert into judged values (?, ?)", (number, own))
                database.execute("insert into answers values (?)", (number,))

    def add_twins(self, filed_as: Mapping[str, str]) -> None:
        """Makes any verdict on a sender's id, past or future, apply to the file's id too."""
        if filed_as:
            with self.database.writing() as database:
                database.executemany("replace into twins values (?, ?)", filed_as.items())

    def undo(self, verdict: int, analyst: str) -> None:
        with self.database.writing() as database:
            database.execute(
                "insert or ignore into undone select verdict, ?, ? from verdicts where verdict = ?",
                (analyst, stamp(wall_clock()), verdict),
            )

    def table(self, after: int = 0) -> pl.DataFrame:
        times = pl.col("judged_at", "undone_at").str.to_datetime("%F %T%.f", time_unit="us")
        rows = self.database.rows(JUDGED, after)
        return pl.DataFrame(rows, COLUMNS, orient="row").with_columns(times)
