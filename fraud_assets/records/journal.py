"""Stores each record as a numbered folder that appears whole, with its files' checksums."""

import io
import json
import shutil
from collections.abc import Container, Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl
from pydantic import BaseModel, Field

from fraud_assets.records.damage import LOST, DamagedRecord
from fraud_assets.records.durable import checksum, commit, flush, write_whole

ENTRY, CHECKSUMS = "entry.json", "checksums.json"
Files = Mapping[str, pl.DataFrame | bytes]


def wall_clock() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Entry(BaseModel, frozen=True):
    number: int = 0
    recorded_at: datetime = Field(default_factory=wall_clock)


E = TypeVar("E", bound=Entry)


class Journal(Generic[E]):
    """A writer must hold the home's lock. `loss` tells the user what giving up a record costs."""

    def __init__(self, folder: Path, entry_type: type[E], loss: str) -> None:
        self.folder = folder
        self.entry_type = entry_type
        self.loss = loss
        # The marker lies beside the folder, so that the loss of the whole folder shows too.
        self.marker = folder.with_suffix(".newest")

    @cached_property
    def entries(self) -> list[E]:
        numbers = sorted(int(path.name) for path in self._folders() if path.name.isdigit())
        return list(map(self._read_entry, numbers))

    def folder_of(self, number: int) -> Path:
        return self.folder / f"{number:06d}"

    def next_number(self) -> int:
        """A number is never used twice, even if its record was lost."""
        newest = self.marker.read_text().strip() if self.marker.exists() else ""
        return max([int(newest) if newest.isdigit() else 0, *self._numbers()]) + 1

    def scan(self, entry: E, name: str) -> pl.LazyFrame:
        # A home's path may hold characters that Polars would read as a pattern or a partition.
        path = self.folder_of(entry.number) / name
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def append(self, entry: E, files: Files | None = None) -> E:
        entries, entry = self.entries, entry.model_copy(update={"number": self.next_number()})
        draft = self.folder / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for name, content in _contents(entry, files).items():
            (draft / name).write_bytes(content)
        (draft / CHECKSUMS).write_bytes(_checksums_of(draft))
        commit(draft, self.folder_of(entry.number))
        entries.append(entry)
        self.mark_newest()
        return entry

    def mark_newest(self) -> None:
        """Notes the newest number, since the loss of the newest record would leave no gap."""
        write_whole(self.marker, f"{self.next_number() - 1}\n".encode())

    def rewrite(self, entry: E, files: Files | None = None) -> None:
        """Only an upgrade or a purge changes a record.

        A crash leaves each file old or new, so the caller must be able to do its work again.
        """
        folder = self.folder_of(entry.number)
        (folder / CHECKSUMS).unlink(missing_ok=True)
        flush(folder)
        for cut_off in folder.glob(".*"):
            cut_off.unlink()
        for name, content in _contents(entry, files).items():
            write_whole(folder / name, content)
        write_whole(folder / CHECKSUMS, _checksums_of(folder))
        self.entries[:] = [entry if one.number == entry.number else one for one in self.entries]

    def remove(self, entry: E) -> None:
        """Deletes a record, which is allowed only if it never took effect."""
        shutil.rmtree(draft := self.folder / ".draft", ignore_errors=True)
        shutil.rmtree(self.folder_of(entry.number).rename(draft))
        self.entries.remove(entry)

    def has_checksums(self, entry: E) -> bool:
        return (self.folder_of(entry.number) / CHECKSUMS).exists()

    def verify_none_missing(self, needed: Container[int] | None = None) -> None:
        """Raises if a `needed` record is missing. By default, all that were written are needed."""
        numbers, first, end = self._numbers(), 1, self.next_number()
        if Path(f"{self.folder}{LOST}").exists():
            first = min(numbers, default=end)
        elif end > 1 and not self.folder.exists():
            raise DamagedRecord(self.folder, "it is missing", "all its records are then lost")
        for number in sorted(set(range(first, end)) - numbers):
            if needed is None or number in needed:
                raise self.damaged(number, "it is missing")

    def verify(self, entry: E, *tables: str, changed_since: float = 0) -> None:
        """Checks the record's files that changed since then. It must have all the `tables`."""
        folder, name = self.folder_of(entry.number), CHECKSUMS
        try:
            if self.has_checksums(entry):
                for name, expected in json.loads((folder / CHECKSUMS).read_bytes()).items():
                    is_due = (folder / name).stat().st_ctime >= changed_since
                    if is_due and checksum(folder / name) != expected:
                        raise self.damaged(entry.number, f"its {name} is cut short or changed")
            else:
                # Format 1 had no checksums, so the only test is that each table can be read.
                for name in tables:
                    self.scan(entry, name).collect()
        except FileNotFoundError:
            raise self.damaged(entry.number, f"its {name} is missing") from None
        except (ValueError, pl.exceptions.PolarsError):
            raise self.damaged(entry.number, f"its {name} is cut short or changed") from None

    def damaged(self, number: int, cause: str) -> DamagedRecord:
        return DamagedRecord(self.folder_of(number), cause, self.loss)

    def _folders(self) -> list[Path]:
        return list(self.folder.glob("[0-9]*"))

    def _numbers(self) -> set[int]:
        names = (path.name.removesuffix(LOST) for path in self._folders())
        return {int(name) for name in names if name.isdigit()}

    def _read_entry(self, number: int) -> E:
        path = self.folder_of(number) / ENTRY
        try:
            entry = self.entry_type.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            raise self.damaged(number, f"its {ENTRY} is missing") from None
        except ValueError:
            raise self.damaged(number, f"its {ENTRY} is cut short or changed") from None
        if entry.number != number:
            raise self.damaged(number, f"it holds record {entry.number}")
        return entry


def _contents(entry: Entry, files: Files | None) -> dict[str, bytes]:
    named: Files = {**(files or {}), ENTRY: entry.model_dump_json(indent=2).encode()}
    return {name: one if isinstance(one, bytes) else _parquet(one) for name, one in named.items()}


def _checksums_of(folder: Path) -> bytes:
    checksums = {path.name: checksum(path) for path in sorted(folder.iterdir())}
    return json.dumps(checksums, indent=2).encode()


def _parquet(rows: pl.DataFrame) -> bytes:
    """Writes to memory first, so that a full disk raises an OSError and not a Polars error."""
    rows.write_parquet(content := io.BytesIO())
    return content.getvalue()
