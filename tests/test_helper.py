"""The second process answers as a function would, and never hangs or outlives its caller."""

import gc
import inspect
import os
import signal
import time
import weakref

import polars as pl
import pytest

from fraud_assets.helper import Helper, HelperEnded
from fraud_assets.helper import helper as shared_helper
from tests.support import HEADER, MAPPING, purchases, wait_for


@pytest.fixture
def helper():
    yield (one := Helper())
    one._stop()


def test_it_returns_and_raises_as_the_function_does(helper):
    helper.begin(int, "a failure that nobody waits for")
    assert helper.call(divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        helper.call(divmod, 7, 0)


def test_chores_fill_a_wait_and_cannot_fail_the_call(helper):
    done = []
    helper.chores += [lambda: 1 / 0, lambda: done.append("chore")]
    helper.begin(time.sleep, 0.2)
    assert (helper.call(abs, -1), done) == (1, ["chore"])


def test_its_end_is_one_plain_error_and_another_takes_over(helper):
    with pytest.raises(HelperEnded, match="code 3"):
        helper.call(os._exit, 3)
    assert helper.call(abs, -1) == 1


def test_an_interruption_in_the_middle_of_a_message_leaves_nothing_behind(helper):
    helper.begin(time.sleep, 60)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        helper.begin(len, bytes(50_000_000))
    signal.signal(signal.SIGALRM, before)
    assert helper.call(abs, -1) == 1


def test_it_ends_with_a_killed_caller_however_busy(start):
    caller = start(
        "python",
        "-c",
        "import os, time; from fraud_assets.helper import helper; pid = helper.call(os.getpid); "
        "helper.begin(time.sleep, 600); print(pid, flush=True); time.sleep(600)",
    )
    pid = caller.stdout.readline().strip()
    caller.kill()
    wait_for(lambda: os.popen(f"ps -o stat= -p {pid}").read().strip()[:1] in ("", "Z"), seconds=30)


def lengths_of_tables():
    return [len(one) for one in gc.get_objects() if type(one).__name__ == "DataFrame"]


def test_it_keeps_no_rows_of_a_judged_file(home):
    home.configure(MAPPING)
    home.deliver("export.csv", HEADER, *purchases(37))
    assert home.accept().accepted
    held = pl.DataFrame({"line": range(37)})
    assert held.height in lengths_of_tables(), "a table that is kept is seen"
    assert 37 not in shared_helper.call(lengths_of_tables)


def test_a_chores_garbage_does_not_keep_the_callers_rows_alive(helper):
    kept = []
    helper.chores.append(lambda: kept.append(inspect.currentframe()))

    def judge():
        rows = pl.DataFrame({"amount": [1]})
        helper.call(time.sleep, 0.2)
        return weakref.ref(rows)

    rows = judge()
    assert kept
    assert rows() is None
