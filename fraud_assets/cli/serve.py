"""Defines `fraud serve`, which starts the scoring service."""

import os
from typing import Annotated

import typer

from fraud_assets.cli.common import HomeOption, console, printable
from fraud_assets.records.home import Home

TOKEN_VARIABLE, PORT = "FRAUD_SERVICE_TOKEN", 8000


def serve(
    port: Annotated[int, typer.Option(min=1, max=65_535)] = PORT,
    host: Annotated[
        str, typer.Option(help=f"Any but loopback needs `fraud tokens`, or ${TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    home: HomeOption = None,
) -> None:
    """Score transactions as they happen, and serve the analysts' review pages."""
    # On one card's rows, handing work to other threads costs more than it saves.
    for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Polars would give a batch's memory back at once, and the next would wait to get it again.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000")
    from fraud_assets.service import app

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    app.serve(Home.at(home), host, port, token, lambda line: console.print(printable(line)))
