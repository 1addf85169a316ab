"""Publishes each run's warehouse as a new generation, so that readers never block a run.

A generation holds the file twice: `warehouse.duckdb` is the user's to open, lock or write to,
and `original/warehouse.duckdb` is the product's.
"""

import fcntl
import filecmp
import shutil
from pathlib import Path

from fraud_assets.storage.durable import commit, flush
from fraud_assets.storage.home import Home

# DuckDB names the catalog after the file, so the name never changes.
NAME = "warehouse.duckdb"
ORIGINAL = Path("original", NAME)
PAGES = (
    "index.html",
    "model.html",
    "data.html",
    "leaderboard.html",
    "synthetic.html",
    "alerts.csv",
)
BUILT_IN_MARK = "of-built-in-data"


def _generations(home: Home) -> list[Path]:
    return sorted(home.generations.glob("[0-9]*"))


def last_original(home: Home) -> Path | None:
    """The last warehouse that the product wrote, unless real data has replaced its data."""
    for generation in _generations(home)[-1:]:
        is_outdated = (generation / BUILT_IN_MARK).exists() and home.has_own_data
        if (generation / ORIGINAL).exists() and not is_outdated:
            return generation / ORIGINAL
    return None


def newest_name(home: Home) -> str | None:
    return next((generation.name for generation in _generations(home)[-1:]), None)


def draft_folder(home: Home) -> Path:
    return home.generations / ".draft"


def start_draft(home: Home) -> Path:
    discard_draft(home)
    draft = draft_folder(home) / ORIGINAL
    draft.parent.mkdir(parents=True)
    if original := last_original(home):
        shutil.copyfile(original, draft)
    return draft


def discard_draft(home: Home) -> None:
    shutil.rmtree(draft_folder(home), ignore_errors=True)


def publish(home: Home, pages: dict[str, str]) -> list[Path]:
    """Returns the old warehouses that are kept from now on, because the user wrote to them."""
    draft, older = draft_folder(home), _generations(home)
    shutil.copyfile(draft / ORIGINAL, draft / NAME)
    if not home.has_own_data:
        (draft / BUILT_IN_MARK).touch()
    for name, text in pages.items():
        (draft / name).write_text(text, encoding="utf-8")
    home.reports.mkdir(exist_ok=True)
    generation = home.generations / f"{int(older[-1].name) + 1 if older else 1:06d}"
    commit(draft, generation)

    kept = _set_aside_plain_file(home, older, generation.name)
    link = home.root / f".{NAME}"
    link.unlink(missing_ok=True)
    link.symlink_to((generation / NAME).relative_to(home.root))
    link.replace(home.warehouse)
    flush(home.root)

    if home.has_own_data and any((old / BUILT_IN_MARK).exists() for old in older[-1:]):
        for name in PAGES:
            (home.reports / name).unlink(missing_ok=True)
    for name in pages:
        (generation / name).replace(home.reports / name)
    return kept + [old / NAME for old in older if _prune(old)]


def _set_aside_plain_file(home: Home, older: list[Path], suffix: str) -> list[Path]:
    """A copy of the home, or opening the warehouse before the first run, leaves no symlink."""
    if home.warehouse.is_symlink() or not home.warehouse.exists():
        return []
    if older and not _was_written_to(home.warehouse, older[-1] / ORIGINAL):
        return []
    folder = home.generations / f"yours-before-{suffix}"
    folder.mkdir(exist_ok=True)
    for path in home.root.glob(f"{NAME}*"):
        if path.name in (NAME, f"{NAME}.wal"):
            path.replace(folder / path.name)
    return [folder / NAME]


def _prune(generation: Path) -> bool:
    """Removes what it can. True when the user's writes are found, which happens once."""
    theirs, original = generation / NAME, generation / ORIGINAL
    if theirs.exists() and not original.exists():
        return False
    if theirs.exists() and _was_written_to(theirs, original):
        shutil.rmtree(original.parent)
        return True
    # Someone who has it open for writing may write yet. A later run looks again.
    if not (theirs.exists() and _is_open_for_writing(theirs)):
        theirs.unlink(missing_ok=True)
        shutil.rmtree(generation)
    return False


def _was_written_to(theirs: Path, original: Path) -> bool:
    log = theirs.with_name(f"{NAME}.wal")
    has_log = log.exists() and log.stat().st_size > 0
    return has_log or not original.exists() or not filecmp.cmp(theirs, original, shallow=False)


def _is_open_for_writing(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False
