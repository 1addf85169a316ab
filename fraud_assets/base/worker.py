"""Runs Great Expectations and MLflow in a second process.

Each takes seconds to import, on one core, so it loads there while the run does its own work. The
executor is loky's, because the standard one would import the caller's main module again.
"""

import gc
import os
import time
from collections.abc import Callable
from threading import Thread
from typing import Any, ParamSpec, TypeVar, cast

from loky import BrokenProcessPool, get_reusable_executor

from fraud_assets.base.errors import FraudError

P = ParamSpec("P")
R = TypeVar("R")


class WorkerEnded(FraudError):
    """The worker process has died. The next call starts another."""


def call(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Runs the function in the worker, after any earlier work, and returns or raises as it does."""
    try:
        return cast(R, _executor().submit(function, *args, **kwargs).result())
    except BrokenProcessPool:
        raise WorkerEnded(
            "The process for Great Expectations and MLflow has ended. "
            "Check that memory has not run out, and run again."
        ) from None


def begin(function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
    """Starts work that nobody waits for. If it fails, so will the call that needs it."""
    _executor().submit(function, *args, **kwargs)


def stop() -> None:
    """Ends the worker, which Python would otherwise wait for as it exits."""
    _executor().shutdown(kill_workers=True)


def end_with(parent: int) -> None:
    """Ends this process as soon as its parent is gone, even after a `kill -9`."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _start(parent: int) -> None:
    end_with(parent)
    # The libraries load a million objects, and searching them for garbage would add seconds.
    gc.set_threshold(100_000)


def _executor() -> Any:
    # Loky would take the memory of the libraries for a leak, and start the process anew.
    patient = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}
    return get_reusable_executor(
        1, timeout=None, initializer=_start, initargs=(os.getpid(),), env=patient
    )
