"""A second process for Great Expectations and MLflow.

Each takes seconds to import, during which Python can use only one core. Here they load beside the
run's own work. multiprocessing would import the caller's main module again, and would leave its
worker behind after a `kill -9`; this one ends when its caller does.
"""

import atexit
import gc
import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from threading import Thread
from typing import Any, ParamSpec, TypeVar, cast

from fraud_assets.errors import FraudError

P = ParamSpec("P")
R = TypeVar("R")


class HelperEnded(FraudError):
    """The next call starts another."""


class Helper:
    """Does one thing after another. Each is a module's function, with arguments that pickle."""

    def __init__(self) -> None:
        self.chores: list[Callable[[], object]] = []
        """What the caller may get done, in this order, when it would only wait for an answer."""
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        atexit.register(self._stop)

    def call(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Returns what it returns, and raises what it raises."""
        with self._talking() as pipe:
            # Sending a large call to a busy process would block, with no chore done.
            self._ask(pipe, tuple, (), {})
            result, error = self._ask(pipe, function, args, kwargs)
        if error:
            raise error
        return cast(R, result)

    def begin(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """For work that nobody waits for. If it fails, so will the call that needs it."""
        with suppress(HelperEnded), self._talking() as pipe:
            pipe.send((function, args, kwargs, False))

    def finish(self) -> None:
        """Waits for all that was begun."""
        self.chores.clear()
        if self._running:
            with suppress(HelperEnded):
                self.call(tuple)

    def _ask(self, pipe: Connection, *call: object) -> Any:
        pipe.send((*call, True))
        while self.chores and not pipe.poll(0.01):
            # Whatever needs the chore will meet its failure again, and report it in its place.
            # On this stack, a library's garbage would hold the caller's frames, and so its rows.
            with ThreadPoolExecutor(1) as apart:
                apart.submit(self.chores.pop(0))
        return pipe.recv()

    @contextmanager
    def _talking(self) -> Iterator[Connection]:
        if self._running and self._running[0].poll() is not None:
            self._stop()
        process, pipe = self._running = self._running or _start()
        try:
            yield pipe
        except (EOFError, ConnectionError):
            code = process.wait()
            raise HelperEnded(
                f"The process for Great Expectations and MLflow ended with code {code}. "
                "Check that memory has not run out, and run again."
            ) from None
        except BaseException:
            # What is left in the pipe would be taken for part of the next call.
            self._stop()
            raise

    def _stop(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            with process, pipe:
                process.kill()


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    return process, ours


def _end_with_the_caller() -> None:
    """At once, since the caller's lock on the home is gone too."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _answer_next(pipe: Connection) -> None:
    function, args, kwargs, is_awaited = pipe.recv()
    result = failure = None
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        failure = error
    if is_awaited:
        pipe.send((result, failure))


helper = Helper()

if __name__ == "__main__":
    # The libraries load a million objects, which Python would search for garbage again and again.
    gc.set_threshold(1_000_000)
    Thread(target=_end_with_the_caller, daemon=True).start()
    calls = Connection(int(sys.argv[1]))
    while True:
        _answer_next(calls)
