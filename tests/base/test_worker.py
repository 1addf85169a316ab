"""The second process answers as a function would, and never hangs or outlives its caller."""

import gc
import os
import signal
import time

import polars as pl
import pytest

from fraud_assets.base import worker
from fraud_assets.quality import suites
from tests.support import HEADER, MAPPING, purchases, wait_for


def test_it_returns_and_raises_as_the_function_does():
    worker.begin(int, "a failure that nobody waits for")
    assert worker.call(divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        worker.call(divmod, 7, 0)


def grow():
    vars(time).setdefault("ballast", b"x" * 400_000_000)


def test_it_is_not_restarted_for_growing():
    first = worker.call(os.getpid)
    worker.call(grow)
    worker.call(time.sleep, 1.1)
    assert worker.call(os.getpid) == first


def test_its_end_is_one_plain_error_and_another_takes_over():
    with pytest.raises(worker.WorkerEnded, match="memory"):
        worker.call(os._exit, 3)
    assert worker.call(abs, -1) == 1


def test_an_interrupted_call_leaves_no_answer_for_the_next():
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        worker.call(time.sleep, 0.5)
    signal.signal(signal.SIGALRM, before)
    assert worker.call(abs, -1) == 1


def test_it_ends_with_a_killed_caller_however_busy(start):
    caller = start(
        "python",
        "-c",
        "import os, time; from fraud_assets.base import worker; pid = worker.call(os.getpid); "
        "worker.begin(time.sleep, 600); print(pid, flush=True); time.sleep(600)",
    )
    pid = caller.stdout.readline().strip()
    caller.kill()
    wait_for(lambda: os.popen(f"ps -o stat= -p {pid}").read().strip()[:1] in ("", "Z"), seconds=30)


def lengths_of_tables():
    return [len(one) for one in gc.get_objects() if type(one).__name__ == "DataFrame"]


def test_it_keeps_no_rows_of_a_large_file(home, monkeypatch):
    monkeypatch.setattr(suites, "FREED_BYTES", 0)
    home.configure(MAPPING)
    home.deliver("export.csv", HEADER, *purchases(37))
    assert home.accept().accepted
    held = pl.DataFrame({"line": range(37)})
    assert held.height in lengths_of_tables(), "a table that is kept is seen"
    assert 37 not in worker.call(lengths_of_tables)
