"""Publishes each run's warehouse as a new generation, so that readers never block a run.

A generation holds the file twice: `warehouse.duckdb` is the user's to open, lock or write to,
and `original/warehouse.duckdb` is the product's.
"""

import fcntl
import filecmp
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fraud_assets.records.damage import LOST, DamagedRecord
from fraud_assets.records.durable import CLOCK_SLACK_SECONDS, checksum, commit, file_state, flush
from fraud_assets.records.home import Home

# DuckDB names the catalog after the file, so the name never changes.
NAME = "warehouse.duckdb"
ORIGINAL = Path("original", NAME)
LOG = f"{NAME}.wal"
CHECKSUM, COPY_STATE = "checksum", "state-of-copy"
PAGES = (
    "index.html",
    "model.html",
    "data.html",
    "backtest.html",
    "leaderboard.html",
    "synthetic.html",
    "losses.html",
    "alerts.csv",
    "exposed_cards.csv",
)
BUILT_IN_MARK = "of-built-in-data"


def _generations(home: Home) -> list[Path]:
    return sorted(home.generations.glob("[0-9]*"))


def last_original(home: Home) -> Path | None:
    """Returns the product's last warehouse, unless real data has replaced its built-in data."""
    for generation in _generations(home)[-1:]:
        is_outdated = (generation / BUILT_IN_MARK).exists() and home.has_own_data
        if (generation / ORIGINAL).exists() and not is_outdated:
            return generation / ORIGINAL
    return None


def newest_name(home: Home) -> str | None:
    return next((generation.name for generation in _generations(home)[-1:]), None)


def check_has_its_records(home: Home) -> None:
    """Raises if a home has lost its deliveries. It would pass for new, and get built-in data."""
    newest = _generations(home)[-1:]
    was_own = any(not (one / BUILT_IN_MARK).exists() for one in newest)
    lost = home.records / "deliveries" if home.records.exists() else home.records
    if was_own and not home.has_own_data and not Path(f"{lost}{LOST}").exists():
        raise DamagedRecord(lost, "it is missing or empty", "the home then starts anew")


def draft_folder(home: Home) -> Path:
    return home.generations / ".draft"


def is_damaged(original: Path) -> bool:
    """Verifies the checksum if the file was touched since publishing. A run always verifies it."""
    if not (noted := original.with_name(CHECKSUM)).exists():
        return False
    is_due = original.stat().st_ctime > noted.stat().st_ctime
    return is_due and noted.read_bytes() != checksum(original).encode()


def start_draft(home: Home, *, is_empty: bool = False) -> tuple[Path, bool]:
    """Copies the last warehouse unless it is damaged. Returns the draft, and whether it was."""
    discard_draft(home)
    draft = draft_folder(home) / ORIGINAL
    draft.parent.mkdir(parents=True)
    if not is_empty and (original := last_original(home)):
        found = _copy(original, draft)
        if (
            noted := original.with_name(CHECKSUM)
        ).exists() and noted.read_bytes() != found.encode():
            draft.unlink()
            return draft, True
    return draft, False


def discard_draft(home: Home) -> None:
    shutil.rmtree(draft_folder(home), ignore_errors=True)


def publish(home: Home, pages: dict[str, str]) -> list[Path]:
    """Publishes the draft, and returns the old warehouses kept because the user wrote to them."""
    draft, older = draft_folder(home), _generations(home)
    (draft / ORIGINAL).with_name(CHECKSUM).write_text(_copy(draft / ORIGINAL, draft / NAME))
    # Backdated, the user's copy shows even a write that comes at once.
    os.utime(draft / NAME, (backdated := time.time() - 2 * CLOCK_SLACK_SECONDS, backdated))
    (draft / ORIGINAL).with_name(COPY_STATE).write_text(file_state(draft / NAME))
    if not home.has_own_data:
        (draft / BUILT_IN_MARK).touch()
    for name, text in pages.items():
        (draft / name).write_text(text, encoding="utf-8")
    home.pages.mkdir(exist_ok=True)
    generation = home.generations / f"{int(older[-1].name) + 1 if older else 1:06d}"
    commit(draft, generation)

    kept = _set_aside_plain_file(home, older, generation.name)
    _put_log_with_its_file(home)
    link = home.root / f".{NAME}"
    link.unlink(missing_ok=True)
    link.symlink_to((generation / NAME).relative_to(home.root))
    link.replace(home.warehouse)
    flush(home.root)

    if home.has_own_data and any((old / BUILT_IN_MARK).exists() for old in older[-1:]):
        for name in PAGES:
            (home.pages / name).unlink(missing_ok=True)
    for name in pages:
        (generation / name).replace(home.pages / name)
    return kept + [old / NAME for old in older if _prune(old)]


def _copy(source: Path, target: Path) -> str:
    """Returns the source's checksum, which another core computes while it is being read anyway."""
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(checksum, source)
        shutil.copyfile(source, target)
        return found.result()


def _set_aside_plain_file(home: Home, older: list[Path], suffix: str) -> list[Path]:
    """Sets aside a warehouse that is no symlink, as after a copy or an early `duckdb` session."""
    if home.warehouse.is_symlink() or not home.warehouse.exists():
        return []
    if older and not _was_written_to(home.warehouse, older[-1] / ORIGINAL):
        return []
    folder = home.generations / f"yours-before-{suffix}"
    folder.mkdir(exist_ok=True)
    for path in home.root.glob(f"{NAME}*"):
        if path.name in (NAME, LOG):
            path.replace(folder / path.name)
    return [folder / NAME]


def _put_log_with_its_file(home: Home) -> None:
    """DuckDB 1.4 keeps its log beside the symlink, and would replay it onto the next warehouse."""
    if not (log := home.root / LOG).exists():
        return
    if home.warehouse.is_symlink() and home.warehouse.exists():
        log.replace(home.warehouse.resolve().with_name(LOG))
    else:
        log.replace(home.generations / f"yours-{log.stat().st_mtime_ns}.wal")


def _prune(generation: Path) -> bool:
    """Removes what it can of a generation. Returns True when it first finds the user's writes."""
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
    if ((log := theirs.with_name(LOG)).exists() and log.stat().st_size) or not original.exists():
        return True
    state = original.with_name(COPY_STATE)
    if state.exists() and state.read_bytes() == file_state(theirs).encode():
        return False
    if (noted := original.with_name(CHECKSUM)).exists():
        return noted.read_bytes() != checksum(theirs).encode()
    return not filecmp.cmp(theirs, original, shallow=False)


def _is_open_for_writing(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False
