"""Names the paths in a home, the folder that holds one portfolio, and locks it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fraud_assets.base.errors import FraudError
from fraud_assets.records.durable import write_whole

FORMAT_VERSION = 2


def _in_root(name: str) -> cached_property[Path]:
    return cached_property(lambda home: home.root / name)


@dataclass(frozen=True)
class Home:
    root: Path

    settings_file = _in_root("fraud.toml")
    inbox = _in_root("inbox")
    inbox_hashes = _in_root(".inbox-hashes")
    """The hashes of the inbox's files are cached here, and can be deleted at any time."""
    warehouse = _in_root("warehouse.duckdb")
    generations = _in_root("generations")
    pages = _in_root("reports")
    key_file = _in_root("token.key")
    access_tokens = _in_root("access-tokens.json")
    stamp = _in_root("format-version")
    dagster = _in_root("dagster")
    mlflow = _in_root("mlflow")
    mlflow_stamp = _in_root("mlflow/mirrored")
    """This file says which state of the records MLflow last mirrored."""
    lab = _in_root("lab")
    """The results of `fraud compare` are cached here, and can be deleted at any time."""
    records = _in_root("records")
    built_in = _in_root("built-in")
    """The built-in data has its own records here, so that they never mix with the user's."""
    run_lock = _in_root(".lock")
    """Whoever writes records or publishes a warehouse holds this lock."""
    study_lock = _in_root(".study.lock")
    """A backtest or a comparison holds this lock, and so never keeps a nightly run waiting."""

    @classmethod
    def at(cls, path: Path | str | None = None) -> "Home":
        return cls(Path(path or os.environ.get("FRAUD_HOME") or "data").expanduser().resolve())

    @property
    def has_own_data(self) -> bool:
        return any(self.records.glob("deliveries/[!.]*"))

    @contextmanager
    def locked(self, on_wait: Callable[[str], object], path: Path | None = None) -> Iterator[None]:
        """Creates and stamps a new home. The system frees the lock if its holder is killed."""
        from filelock import FileLock, Timeout

        self.format_version()
        self.inbox.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path or self.run_lock)
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            on_wait("Another run is using this home. Waiting for it to finish.")
            held = lock.acquire()
        with held:
            if not self.stamp.exists():
                write_whole(self.stamp, f"{FORMAT_VERSION}\n".encode())
            yield

    def format_version(self) -> int:
        """Returns the home's format, and raises if a later version of the product wrote it."""
        found = self.stamp.read_text().strip() if self.stamp.exists() else str(FORMAT_VERSION)
        if not (found.isdigit() and int(found)):
            raise FraudError(
                f"{self.stamp} is damaged. Restore it from a backup, or write 1 to it."
            )
        if int(found) > FORMAT_VERSION:
            raise FraudError(
                f"{self.root} has format version {found}, and this fraud-assets reads versions up "
                f"to {FORMAT_VERSION}. Upgrade fraud-assets."
            )
        return int(found)
