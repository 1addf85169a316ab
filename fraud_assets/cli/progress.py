"""Runs a job with a line for each finished step, and a spinner for the current one."""

import logging
import time
from typing import TYPE_CHECKING, Any

from rich.status import Status
from rich.text import Text

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import console, printable
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    from fraud_assets.assets.launch import RunResult


QUIET_SECONDS = 10
"""A pipe gets no spinner, so after this long without a line it is told what is being done."""


class ProgressLines(logging.Handler):
    def __init__(self, spinner: Status) -> None:
        super().__init__()
        self.spinner, self.step_began = spinner, time.time()
        self.printed_at = self.step_began

    def emit(self, record: logging.LogRecord) -> None:
        message, details = printable(record.getMessage()), vars(record)
        if record.levelno == logging.DEBUG:
            self.spinner.update(Text(message))
            if console.is_terminal or record.created - self.printed_at < QUIET_SECONDS:
                return
            console.print(f"… {message}")
        elif "step" in details:
            timing, self.step_began = f"{record.created - self.step_began:5.1f} s  ", record.created
            mark = ("✗ ", "red") if details["has_failed"] else ("✓ ", "green")
            console.print(Text.assemble(mark, f"{details['step']:<21}", (timing, "dim"), message))
        else:
            console.print(message, style="yellow")
        self.printed_at = record.created


def run_job(job: str, home: Home, **options: Any) -> "RunResult":
    """Runs the job, and raises if it published nothing."""
    with console.status("starting") as spinner:
        from fraud_assets.assets.launch import launch
        from fraud_assets.assets.resources import progress

        progress.addHandler(handler := ProgressLines(spinner))
        try:
            result = launch(job, home, **options)
        finally:
            progress.removeHandler(handler)
    if result.failure:
        raise FraudError(result.failure)
    return result
