"""Defines `fraud ui`, which starts Dagster and a server for the pages."""

import os
import signal
import socket
import subprocess
import sys
from typing import Annotated

import typer

from fraud_assets.assets.environment import DEFINITIONS, PAGES_URL, dagster_home
from fraud_assets.cli.common import HomeOption, console, printable
from fraud_assets.records.home import Home


def ui(
    home: HomeOption = None,
    port: Annotated[int, typer.Option(min=1, max=65_535)] = 3000,
) -> None:
    """Open Dagster on this home. The nightly schedule runs while it is open."""
    from fraud_assets.monitoring.last_good_settings import last_good

    place = Home.at(home)
    # Dagster starts despite a typo in fraud.toml: after a reboot, nothing else could warn of it.
    if fault := last_good(place).fault:
        console.print(printable(f"{fault} Runs fail until it is mended."), style="yellow")
    environment = {"FRAUD_HOME": str(place.root), "DAGSTER_HOME": str(dagster_home(place))}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        environment[PAGES_URL] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = [sys.executable, "-m", "fraud_assets.service.static_pages", str(place.pages)]
        subprocess.Popen([*server, str(listener.fileno())], pass_fds=[listener.fileno()])
    console.print(f"Dagster is starting at http://127.0.0.1:{port}. Stop it with Ctrl+C.")
    command = [sys.executable, "-m", "dagster", "dev", "-m", DEFINITIONS, "--port", str(port)]
    # A shell ignores SIGINT in background jobs, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, command, os.environ | environment)
