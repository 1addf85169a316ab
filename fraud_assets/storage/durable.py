"""Writes that a crash leaves either done or not begun."""

import os
from pathlib import Path


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def commit(draft: Path, final: Path) -> None:
    """Renames a finished file or folder into place, once all of it is on the disk."""
    for path in [*draft.rglob("*"), draft]:
        flush(path)
    draft.replace(final)
    flush(final.parent)


def write_whole(path: Path, content: bytes, mode: int = 0o666) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode)
        draft.write_bytes(content)
        commit(draft, path)
    finally:
        draft.unlink(missing_ok=True)
