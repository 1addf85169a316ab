"""Names the paths in a home, the folder that holds one portfolio, and locks it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fraud_assets.base.errors import FraudError
from fraud_assets.records.durable import write_whole

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def at(cls, path: Path | str | None = None) -> "Home":
        return cls(Path(path or os.environ.get("FRAUD_HOME") or "data").expanduser().resolve())

    @property
    def settings_file(self) -> Path:
        return self.root / "fraud.toml"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def generations(self) -> Path:
        return self.root / "generations"

    @property
    def pages(self) -> Path:
        return self.root / "reports"

    @property
    def key_file(self) -> Path:
        return self.root / "token.key"

    @property
    def stamp(self) -> Path:
        return self.root / "format-version"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def mlflow_stamp(self) -> Path:
        """Says which state of the records MLflow was last brought into line with."""
        return self.mlflow / "mirrored"

    @property
    def lab(self) -> Path:
        """The results of `fraud compare` so far. They can be deleted at will."""
        return self.root / "lab"

    @property
    def records(self) -> Path:
        """The records of the user's own files."""
        return self.root / "records"

    @property
    def built_in(self) -> Path:
        """The built-in data and its records, apart from the user's so that they never mix."""
        return self.root / "built-in"

    @property
    def has_own_data(self) -> bool:
        return any(self.records.glob("deliveries/[!.]*"))

    @property
    def run_lock(self) -> Path:
        """Whoever writes records or publishes a warehouse holds this lock."""
        return self.root / ".lock"

    @property
    def study_lock(self) -> Path:
        """A backtest or a comparison holds this one, and so never keeps a night waiting."""
        return self.root / ".study.lock"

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
        if not found.isdigit():
            raise FraudError(
                f"{self.stamp} is damaged. Restore it from a backup, or write 1 to it."
            )
        if int(found) > FORMAT_VERSION:
            raise FraudError(
                f"{self.root} has format version {found}, and this fraud-assets reads versions up "
                f"to {FORMAT_VERSION}. Upgrade fraud-assets."
            )
        return int(found)
