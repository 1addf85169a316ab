"""Keeps the webhook's events until they are sent. Each is a file, so any process can add one."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from fraud_assets.base.digest import digest
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home

MOST_KEPT = 100


class Outbox:
    def __init__(self, home: Home) -> None:
        self.folder = home.root / "outbox"

    def waiting(self) -> list[Path]:
        """Returns the unsent events, oldest first."""
        return sorted(self.folder.glob("[0-9]*.json"))

    def add(self, content: bytes) -> Path:
        """Adds an event, and drops the oldest if the outbox is full."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{time.time_ns()}-{os.getpid()}.json"
        write_whole(path, content)
        for oldest in self.waiting()[:-MOST_KEPT]:
            oldest.unlink(missing_ok=True)
        return path

    def mark_told(self, subjects: Sequence[str]) -> bool:
        """Returns False if one of them has the mark already. A few marks stand for them all."""
        (folder := self.folder / "told").mkdir(parents=True, exist_ok=True)
        told, names = {path.name for path in folder.iterdir()}, list(map(digest, subjects))
        if is_new := told.isdisjoint(names):
            for name in (names[0], names[len(names) // 2], names[-1]):
                (folder / name).touch()
        return is_new

    @contextmanager
    def turn_to_send(self, wait_seconds: float) -> Iterator[None]:
        """Takes the senders' lock or raises TimeoutError, so each event goes once and in order."""
        with FileLock(self.folder / ".lock", timeout=wait_seconds):
            yield
