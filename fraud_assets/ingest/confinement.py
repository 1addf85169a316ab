"""Decodes a binary file in a process of its own, within a budget of memory.

A few bytes of a workbook or of Parquet can call for gigabytes, and the libraries abort the whole
process when they cannot have them. Only decoding shows it, since a file's own sizes may be false.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Lock
from typing import IO, TypeVar, cast

import psutil

from fraud_assets.base.errors import BadFile

R = TypeVar("R")
WATCH_SECONDS = 0.01
# A process takes longer to start than most files take to decode, so a small one is reused.
REUSABLE_BYTES = 2**28


class OverBudget(Exception):
    """The decoder needed more memory than it may or could have."""


class Decoder:
    """This runs the decoding process, which starts when needed and takes one file at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = Lock()

    def run(self, decode: Callable[[], R], budget_bytes: int) -> R:
        """Returns or raises as `decode` does. The function and its result must be picklable."""
        with self._lock, ThreadPoolExecutor(1) as pool:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = _start()
            process, is_reusable = self._process, False
            try:
                exchange = pool.submit(_exchange, process, decode)
                while wait([exchange], WATCH_SECONDS).not_done:
                    if _memory_of(process) > budget_bytes:
                        raise OverBudget
                result = exchange.result()
                is_reusable = _memory_of(process) < REUSABLE_BYTES
            finally:
                if not is_reusable:
                    process.kill()
                    pool.shutdown()
                    self.stop()
        if isinstance(result, Exception):
            raise result
        return cast(R, result)

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve_requests; serve_requests()"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # The libraries' error messages quote values, which may be card numbers.
        stderr=subprocess.DEVNULL,
    )


def _exchange(process: subprocess.Popen[bytes], decode: Callable[[], object]) -> object:
    try:
        _send(decode, cast(IO[bytes], process.stdin))
        return pickle.load(cast(IO[bytes], process.stdout))
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        # A library that is denied memory aborts, and the system kills what takes too much.
        if process.wait() < 0:
            raise OverBudget from None
        raise BadFile("its decoder failed on it. Get it again, or export it as CSV.") from None


def _memory_of(process: subprocess.Popen[bytes]) -> int:
    try:
        return int(psutil.Process(process.pid).memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def _send(value: object, stream: IO[bytes]) -> None:
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def serve_requests() -> None:
    """Runs in the decoding process, and answers each request until its input ends."""
    # A core dump would hold the file's card numbers.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        try:
            _send(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)
        except BadFile as cause:
            _send(cause, sys.stdout.buffer)
        except MemoryError:
            # The caller reads death by a signal as a lack of memory.
            os.kill(os.getpid(), signal.SIGKILL)


DECODER = Decoder()
atexit.register(DECODER.stop)
