"""The commands that look at a home."""

import os
import signal
import sys
from contextlib import closing
from typing import Annotated

import typer

from fraud_assets.assets.environment import DEFINITIONS, dagster_home
from fraud_assets.cli.common import HomeOption, console, printable
from fraud_assets.errors import FraudError
from fraud_assets.storage.home import Home


def sql(
    query: Annotated[str, typer.Argument(help='Such as "from alerts limit 10".')],
    home: HomeOption = None,
    max_rows: Annotated[int, typer.Option(min=1, help="The most rows to show.")] = 100,
) -> None:
    """Query the warehouse, read-only."""
    import duckdb

    from fraud_assets.storage.warehouse import Warehouse

    with closing(Warehouse.published(Home.at(home))) as warehouse:
        try:
            if (result := warehouse.connection.sql(query)) is not None:
                result.show(
                    max_rows=max_rows,
                    max_width=console.width if console.is_terminal else 100_000,
                    max_col_width=1_000,
                )
        except duckdb.Error as error:
            raise FraudError(printable(error)) from None


def ui(
    home: HomeOption = None,
    port: Annotated[int, typer.Option(min=1, max=65_535)] = 3000,
) -> None:
    """Open Dagster on this home. The nightly schedule runs while it is open."""
    from fraud_assets.nightly.last_good import last_good

    place = Home.at(home)
    # After a reboot, refusing to start would leave nothing running that could tell of the typo.
    if fault := last_good(place).fault:
        console.print(printable(f"{fault} Runs fail until it is mended."), style="yellow")
    environment = {"FRAUD_HOME": str(place.root), "DAGSTER_HOME": str(dagster_home(place))}
    console.print(f"Dagster is starting at http://127.0.0.1:{port}. Stop it with Ctrl+C.")
    command = [sys.executable, "-m", "dagster", "dev", "-m", DEFINITIONS, "--port", str(port)]
    # A shell ignores SIGINT in background jobs, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, command, os.environ | environment)
