"""Detects damaged databases, and tells the user what to do about a damaged record."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from shlex import quote

from fraud_assets.base.errors import FraudError

LOST = ".lost"
"""A user adds this suffix to a record's name to give it up."""


class DamagedRecord(FraudError):
    def __init__(self, path: Path, cause: str, loss: str) -> None:
        here, lost = quote(str(path)), quote(f"{path}{LOST}")
        step = f"mv {here} {lost}" if path.exists() else f"touch {lost}"
        super().__init__(
            f"The record {path} is damaged: {cause}. Restore it from a backup. If you have none, "
            f"give it up with `{step}`: {loss}."
        )


def mark_in_use(database: Path) -> None:
    """Leaves a marker file, since SQLite would take a missing or emptied database for a new one."""
    database.with_suffix(".used").touch()
    # Giving one database up must not excuse the loss of the one that takes its place.
    with suppress(FileNotFoundError):
        Path(f"{database}{LOST}").rename(f"{database}.{time.time_ns()}{LOST}")


def verify_database(path: Path, loss: str, *, thoroughly: bool = True) -> None:
    if not path.exists() or not path.stat().st_size:
        if path.with_suffix(".used").exists() and not Path(f"{path}{LOST}").exists():
            raise DamagedRecord(path, "it is missing or empty", loss)
        return
    with closing(sqlite3.connect(path, timeout=30)) as database:
        try:
            check = "pragma quick_check(1)" if thoroughly else "select 'ok' from sqlite_master"
            is_whole = database.execute(check).fetchone() in (None, ("ok",))
        except sqlite3.OperationalError:
            # The disk is full or read-only, which says nothing against the file.
            raise
        except sqlite3.DatabaseError:
            is_whole = False
    if not is_whole:
        raise DamagedRecord(path, "it is cut short or changed", loss)
