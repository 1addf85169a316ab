"""What the benchmarks share: running the product as a user does, and printing tables."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

FRAUD = Path(sys.executable).with_name("fraud")
PUBLIC_DATA = Path(os.environ.get("FRAUD_PUBLIC_DATA", Path(__file__).parents[2] / "shared/data"))
PAUSE = 0.05
"""Seconds between looks at the memory."""


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def cpu_seconds(*command: object) -> float:
    """Of a command and the processes that it starts."""
    before = os.times()
    output_of(*command)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def megabytes(pid: int) -> float:
    """Resident in a process and its children, by Linux's count; 0 once it has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = int((status.partition("VmRSS:")[2].split() or [0])[0]) / 1024
    return own + sum(megabytes(int(child)) for child in children)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def costs_of(*command: object) -> dict[str, Cost]:
    """Of a command's `start-up`, of each asset that it builds, and its `total`."""
    started, samples, costs, lines = time.perf_counter(), [0.0], {}, []
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment,
    )
    is_over = Event()

    def watch() -> None:
        while not is_over.wait(PAUSE):
            samples.append(megabytes(process.pid))

    (watcher := Thread(target=watch)).start()
    for line in process.stdout:
        lines.append(line)
        if step := re.match(r"✓ (\w+) +([\d.]+) s", line):
            waited = time.perf_counter() - started - float(step[2])
            costs.setdefault(
                "start-up", Cost(waited, samples[min(int(waited / PAUSE), len(samples) - 1)])
            )
            costs[step[1]] = Cost(float(step[2]), max(samples))
            del samples[:-1]
    is_over.set()
    watcher.join()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("".join(lines))
    peak = max(usage.ru_maxrss / 1024, *samples, *(one.megabytes for one in costs.values()))
    return costs | {"total": Cost(time.perf_counter() - started, peak)}


def print_row(cells: Sequence[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print("|" + "---|" * len(names))
