"""Defines `fraud simulate`, which writes simulated data to files."""

from datetime import datetime, timedelta
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import console


def simulate(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path("simulated"),
    cards: Annotated[int, typer.Option(min=1, help="Each makes about one payment a day.")] = 2_000,
    days: Annotated[int, typer.Option(min=1, max=3_650)] = 120,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    start: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"])] = datetime(2024, 1, 1),
    purchases_only: Annotated[
        bool, typer.Option("--purchases-only", help="A plain export: no declines or clearings.")
    ] = False,
) -> None:
    """Write a simulated processor's log, and its fraud reports."""
    from fraud_assets.simulation import files

    if start + timedelta(days=days) > datetime.now():
        raise FraudError("That would end in the future. Give an earlier --start or fewer --days.")
    if taken := [folder / name for name in files.NAMES if (folder / name).exists()]:
        raise FraudError(f"{taken[0]} exists, and is not overwritten. Name another folder.")
    simulation = files.simulate(cards, days, seed, start, as_log=not purchases_only)
    simulation.write(folder)
    console.print(
        f"Wrote {simulation.transactions.height:,} rows of transactions and "
        f"{simulation.reports.height:,} fraud reports. Load them into a home of their own:\n"
        f"fraud run --home simulated-home {quote(str(folder))}"
    )
