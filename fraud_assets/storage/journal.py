"""The form of every record: a numbered folder that appears whole, and is never changed."""

import io
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl
from pydantic import BaseModel, Field

from fraud_assets.storage.durable import commit


def wall_clock() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Entry(BaseModel, frozen=True):
    number: int = 0
    recorded_at: datetime = Field(default_factory=wall_clock)


E = TypeVar("E", bound=Entry)


class Journal(Generic[E]):
    """Appending needs the home's lock."""

    def __init__(self, folder: Path, entry_type: type[E]) -> None:
        self.folder = folder
        self.entry_type = entry_type

    @cached_property
    def entries(self) -> list[E]:
        paths = self.folder.glob("[0-9]*/entry.json")
        entries = (self.entry_type.model_validate_json(path.read_bytes()) for path in paths)
        return sorted(entries, key=lambda entry: entry.number)

    def folder_of(self, number: int) -> Path:
        return self.folder / f"{number:06d}"

    def scan(self, entry: E, name: str) -> pl.LazyFrame:
        # A home's path may hold characters that Polars would read as a pattern or a partition.
        path = self.folder_of(entry.number) / name
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def append(self, entry: E, files: Mapping[str, pl.DataFrame | bytes] | None = None) -> E:
        number = self.entries[-1].number + 1 if self.entries else 1
        entry = entry.model_copy(update={"number": number})
        draft = self.folder / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        (draft / "entry.json").write_text(entry.model_dump_json(indent=2), encoding="utf-8")
        for name, content in (files or {}).items():
            (draft / name).write_bytes(content if isinstance(content, bytes) else _parquet(content))
        commit(draft, self.folder_of(number))
        self.entries.append(entry)
        return entry

    def remove(self, entry: E) -> None:
        """Only for what never took effect. Never the newest, or its number would be reused."""
        shutil.rmtree(draft := self.folder / ".draft", ignore_errors=True)
        shutil.rmtree(self.folder_of(entry.number).rename(draft))
        self.entries.remove(entry)


def _parquet(rows: pl.DataFrame) -> bytes:
    """In memory first, so that a full disk is an OSError and not one of Polars' own."""
    rows.write_parquet(content := io.BytesIO())
    return content.getvalue()
