"""Keeps the webhook's events until they are sent. A file each lets any process add one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home

MOST_KEPT = 100


class Outbox:
    def __init__(self, home: Home) -> None:
        self.folder = home.root / "outbox"

    def waiting(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("[0-9]*.json"))

    def add(self, content: bytes) -> Path:
        """The oldest event makes way once the outbox is full."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{time.time_ns()}-{os.getpid()}.json"
        write_whole(path, content)
        for oldest in self.waiting()[:-MOST_KEPT]:
            oldest.unlink(missing_ok=True)
        return path

    @contextmanager
    def turn_to_send(self, wait_seconds: float) -> Iterator[None]:
        """Senders take turns, so that each event goes once and in order. Raises TimeoutError."""
        with FileLock(self.folder / ".lock", timeout=wait_seconds):
            yield
