"""Holds what the commands share: the --home option, the console and its formatting."""

import os
import re
import sys
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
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


class PipeSafeConsole(Console):
    def on_broken_pipe(self) -> None:
        """Discards further output. Rich would exit, so `fraud run | head` would stop the run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


# Text from files is never markup.
console = PipeSafeConsole(markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(value: object) -> str:
    """Returns the value as text without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", "" if value is None else str(value))


def command_for(home: Home, command: str) -> str:
    """Returns a command to suggest to the user, with --home if this home needs it."""
    return f"fraud {command}" + ("" if home == Home.at() else f" --home {quote(str(home.root))}")


def print_section(title: str, *lines: str) -> None:
    for place, line in enumerate(lines):
        console.print(Text.assemble((f"{'' if place else title:<8}", "bold"), printable(line)))


def table_of_figures(title: str, label: str, *headings: str) -> Table:
    table = Table(label, title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    table.padding = (0, 0, 0, 1)
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
