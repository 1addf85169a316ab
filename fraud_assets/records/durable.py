"""Writes files so that a crash leaves each write either done or not begun."""

import fcntl
import os
import sys
import zlib
from pathlib import Path

# A file system may keep times to the second, or to two.
CLOCK_SLACK_SECONDS = 2


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if sys.platform == "darwin":
            # On macOS, fsync leaves the data in the drive's cache.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        else:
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


def file_state(path: Path) -> str:
    """Returns what changes with any write, unless two fall within `CLOCK_SLACK_SECONDS`."""
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def checksum(path: Path) -> str:
    """Returns a fast checksum, which is meant to show accidents and not tampering."""
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            crc = zlib.crc32(chunk, crc)
        return f"{file.tell()} bytes, CRC-32 {crc:08x}"
