"""What every command shares."""

import os
import re
import sys
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from fraud_assets.records.home import Home

HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home",
        help="The portfolio's folder. Default: $FRAUD_HOME, or ./data.",
        show_default=False,
    ),
]


class SteadyConsole(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit, and so `fraud run | head` would stop the run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


# Text from files is never markup.
console = SteadyConsole(markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(value: object) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", "" if value is None else str(value))


def command_for(home: Home, command: str) -> str:
    """A command to suggest, which works on this home."""
    return f"fraud {command}" + ("" if home == Home.at() else f" --home {quote(str(home.root))}")


def print_section(title: str, *lines: str) -> None:
    for place, line in enumerate(lines):
        console.print(Text.assemble((f"{'' if place else title:<8}", "bold"), printable(line)))


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
