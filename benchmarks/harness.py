"""What the benchmarks share: running the product as a user does, and printing tables."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

FRAUD = Path(sys.executable).with_name("fraud")
PUBLIC_DATA = Path(os.environ.get("FRAUD_PUBLIC_DATA", Path(__file__).parents[2] / "shared/data"))


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def print_row(cells: Sequence[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print("|" + "---|" * len(names))
