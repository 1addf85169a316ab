"""Tells a file that is whole from one that is still being written."""

import fcntl
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

QUIET_SECONDS = 2
"""A file that changed more recently than this is watched for the rest of that time."""
NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb")


class FileState(NamedTuple):
    """Any write to a file changes one of these."""

    size: int
    modified_at: float
    changed_at: float
    """No program can set this time, as it can `modified_at`."""


def state_of(path: Path) -> FileState | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return FileState(status.st_size, status.st_mtime, status.st_ctime)


def whole_files(paths: Iterable[Path], settle_seconds: float = 0) -> dict[Path, FileState]:
    """Returns the files that have stopped changing, and that no program has open for writing."""
    now = time.time()
    states = {
        path: state
        for path in paths
        if (state := state_of(path)) and abs(now - state.modified_at) >= settle_seconds
    }
    if not states:
        return {}
    quiet_for = now - max(state.changed_at for state in states.values())
    time.sleep(max(QUIET_SECONDS - max(quiet_for, 0), 0))
    held = _open_for_writing(states)
    closed = {path: state for path, state in states.items() if path not in held}
    return {path: state for path, state in closed.items() if state_of(path) == state}


def _open_for_writing(paths: Iterable[Path]) -> set[Path]:
    """The process list shows this user's writers. A lease shows anyone's, on this user's files."""
    listed = {
        Path(file.path)
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
        # macOS does not say how a file was opened.
        if getattr(file, "mode", "w") != "r"
    }
    # A network's file system may refuse every lease.
    mounts = psutil.disk_partitions(all=True)
    remote = [one.mountpoint for one in mounts if one.fstype.startswith(NETWORK_FILE_SYSTEMS)]
    return {
        path
        for path in paths
        if (real := path.resolve()) in listed
        or (not any(map(real.is_relative_to, remote)) and _refuses_lease(real))
    }


def _refuses_lease(path: Path) -> bool:
    """Linux grants no read lease on a file that is open for writing, even by a hidden sshd."""
    if sys.platform == "linux":
        with suppress(OSError), path.open("rb") as file:
            # A writer that came during the lease would otherwise end this process with SIGIO.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
    return False
