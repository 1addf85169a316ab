"""Copies the parts of a home that cannot be rebuilt, while the service keeps running."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from fraud_assets.base.errors import FraudError
from fraud_assets.records.durable import commit
from fraud_assets.records.home import Home

LEFT_OUT = shutil.ignore_patterns(".*", "*.sqlite-*")


def back_up(
    home: Home, target: Path, verify: Callable[[], object], on_wait: Callable[[str], object]
) -> None:
    """Makes a copy that is itself a home, without the token key or the inbox's card numbers."""
    if not home.has_own_data:
        raise FraudError(f"{home.root} has no files of yours, and so nothing to back up.")
    if target.exists():
        raise FraudError(f"{target} exists, and is not overwritten. Name a new folder.")
    if target.resolve().is_relative_to(home.root):
        raise FraudError("A backup cannot lie inside its home. Name a folder elsewhere.")
    target.parent.mkdir(parents=True, exist_ok=True)
    overrides = [home.root / "expectations", home.root / "sql"]
    kept = [home.stamp, home.settings_file, home.access_tokens, home.records, *overrides]
    with home.locked(on_wait), TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        verify()
        (draft := Path(folder, "home")).mkdir()
        for path in filter(Path.exists, kept):
            if path.is_dir():
                shutil.copytree(path, draft / path.name, ignore=LEFT_OUT, copy_function=_copy)
            else:
                shutil.copy(path, draft)
        commit(draft, target)


def _copy(source: str, target: str) -> None:
    """Copies a database through SQLite, since a plain copy may be torn by a write."""
    if not source.endswith(".sqlite"):
        shutil.copy(source, target)
        return
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)
