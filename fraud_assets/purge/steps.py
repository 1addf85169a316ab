"""Takes card data out of a home.

The deliveries show what must be removed elsewhere, so they are rewritten last. A purge that is
interrupted can therefore find all that it still has to do.
"""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl
from filelock import FileLock, Timeout

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.live_log import seal
from fraud_assets.purge.columns import masked_notes
from fraud_assets.purge.plan import Plan
from fraud_assets.purge.replacements import ID, Replacements
from fraud_assets.purge.search import FREE_TEXT, find_card_data, masked_names, texts_of_model
from fraud_assets.purge.unfinished import note_of
from fraud_assets.records import live
from fraud_assets.records.damage import LOST
from fraud_assets.records.durable import flush
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.upgrades import upgrade
from fraud_assets.warehouse.generations import LOG

VERDICT_UPDATES = """
    begin;
    update verdicts set analyst = masked(analyst), note = masked(note);
    update undone set undone_by = masked(undone_by);
    update judged set transaction_id = new_id(transaction_id);
    update or replace twins
        set transaction_id = new_id(transaction_id), filed_as = new_id(filed_as);
    commit;
"""


class Purged(NamedTuple):
    found: list[str]
    removed_models: list[int]


def purge(home: Home, tell: Callable[[str], object]) -> Purged | None:
    """Purges the home. If it finds card data, it deletes the warehouse for a run to rebuild."""
    if not home.has_own_data:
        raise FraudError(f"{home.root} has no files of yours, and so nothing to purge.")
    with home.locked(tell, home.study_lock), home.locked(tell), _without_service(home):
        upgrade(home, tell)
        (records := Records(home)).verify()
        found = find_card_data(records, thoroughly=True)
        if not found and not note_of(home).exists():
            return None
        # The service's rows are then in the other records, and its log can be emptied.
        seal(records)
        plan = Plan.make(home, records)
        _delete_derived(home)
        removed = _remove_models(records, plan.replacements)
        _rewrite_decisions(records, plan.replacements)
        _rewrite_verdicts(records, plan.replacements)
        _rewrite_lists(records, plan.replacements)
        _compact(records.folder / live.NAME, "delete from log; delete from responses")
        plan.rewrite_deliveries()
        for journal, entry in list(masked_names(records.deliveries)):
            journal.rewrite(entry)
        _empty_given_up(records)
        records.add_missing_checksums()
        note_of(home).unlink()
        return Purged(found, removed)


@contextmanager
def _without_service(home: Home) -> Iterator[None]:
    try:
        held = FileLock(home.root / ".serve.lock").acquire(timeout=0)
    except Timeout:
        raise FraudError(
            "The service is running on this home, and holds the data in its memory and its log. "
            "Stop `fraud serve`, and purge again."
        ) from None
    with held:
        yield


def _delete_derived(home: Home) -> None:
    """Keeps Dagster's schedules as they are, but not its history, which may quote an error."""
    for path in (home.warehouse, home.root / LOG):
        path.unlink(missing_ok=True)
    for folder in (home.generations, home.pages, home.mlflow, home.lab):
        _empty(folder)
    if (history := home.dagster / "history").exists():
        shutil.rmtree(history)


def _remove_models(records: Records, replacements: Replacements) -> list[int]:
    journal, removed = records.models.trained, []
    for entry in list(journal.entries):
        texts = texts_of_model(folder := journal.folder_of(entry.number))
        if replacements.safe_texts(texts) or replacements.float_columns & entry.features.keys():
            folder.rename(f"{folder}{LOST}")
            flush(journal.folder)
            journal.entries.remove(entry)
            removed.append(entry.number)
    return removed


def _rewrite_decisions(records: Records, replacements: Replacements) -> None:
    journal = records.decisions.batches
    for batch in list(journal.entries):
        for name in ("scores.parquet", "features.parquet"):
            rows = journal.scan(batch, name).collect()
            if not (safe := replacements.in_decisions(rows)).equals(rows):
                journal.rewrite(batch, {name: safe})


def _rewrite_verdicts(records: Records, replacements: Replacements) -> None:
    if not records.verdicts.path.exists():
        return
    ids = replacements.columns.get(ID, {})
    notes = masked_notes(pl.concat(records.verdicts.table().select(FREE_TEXT).get_columns()))
    with closing(sqlite3.connect(records.verdicts.path, timeout=30)) as database:
        database.create_function("masked", 1, lambda old: notes.get(old, old))
        database.create_function("new_id", 1, lambda old: ids.get(old, old))
        database.executescript(VERDICT_UPDATES)
    _compact(records.verdicts.path)


def _rewrite_lists(records: Records, replacements: Replacements) -> None:
    """An entry may name a card by an id that the purge replaces, and must still hold after it."""
    if not (file := records.lists.database).path.exists():
        return
    with file.writing() as database:
        database.create_function(
            "new", 2, lambda name, old: replacements.columns.get(name, {}).get(old, old)
        )
        database.execute("update entries set value = new(column_name, value)")
    _compact(file.path)


def _compact(path: Path, first: str = "") -> None:
    """Vacuums a database, since SQLite keeps deleted rows in free space and its write-ahead log."""
    if path.exists():
        with closing(sqlite3.connect(path, timeout=30)) as database:
            database.executescript(f"{first}; vacuum")
            is_busy, _, _ = database.execute("pragma wal_checkpoint(truncate)").fetchone()
        if is_busy:
            raise FraudError(f"Another program is reading {path}. Close it, and purge again.")


def _empty_given_up(records: Records) -> None:
    """Empties the records that were given up or left half written, which nothing reads any more."""
    for path in [*records.folder.glob(f"**/*{LOST}"), *records.folder.glob("*/.draft")]:
        if path.is_dir():
            _empty(path)
        else:
            path.write_bytes(b"")


def _empty(folder: Path) -> None:
    """Deletes the contents but keeps the folder, since it may be a link to another disk."""
    for path in folder.iterdir() if folder.is_dir() else ():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
