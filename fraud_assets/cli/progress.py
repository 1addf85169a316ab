"""Runs a job with a line for each finished step, and a spinner for the current one."""

import logging
from typing import TYPE_CHECKING, Any

from rich.status import Status
from rich.text import Text

from fraud_assets.cli.common import console, printable
from fraud_assets.errors import FraudError
from fraud_assets.storage.home import Home

if TYPE_CHECKING:
    from fraud_assets.assets.launch import RunResult


class ProgressLines(logging.Handler):
    def __init__(self, spinner: Status) -> None:
        super().__init__()
        self.spinner = spinner

    def emit(self, record: logging.LogRecord) -> None:
        message, details = printable(record.getMessage()), vars(record)
        if record.levelno == logging.DEBUG:
            self.spinner.update(Text(message))
        elif "step" in details:
            timing = f"{details['seconds']:5.1f} s  "
            console.print(
                Text.assemble(("✓ ", "green"), f"{details['step']:<21}", (timing, "dim"), message)
            )
        else:
            console.print(message, style="yellow")


def run_job(job: str, home: Home, **options: Any) -> "RunResult":
    """Raises if nothing was published."""
    logger = logging.getLogger("fraud_assets.progress")
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    with console.status("starting") as spinner:
        from fraud_assets.assets.launch import launch

        logger.addHandler(handler := ProgressLines(spinner))
        try:
            result = launch(job, home, **options)
        finally:
            logger.removeHandler(handler)
    if result.failure:
        raise FraudError(result.failure)
    return result
