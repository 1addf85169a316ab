"""Defines `fraud backup`, which copies what cannot be rebuilt."""

from pathlib import Path
from typing import Annotated

import typer

from fraud_assets.cli.common import HomeOption, console
from fraud_assets.records.home import Home


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder.")], home: HomeOption = None
) -> None:
    """Copy the records and settings, from which `fraud run` rebuilds all else."""
    from fraud_assets.records.backup import back_up
    from fraud_assets.records.integrity import verify_records
    from fraud_assets.records.records import Records

    place = Home.at(home)
    back_up(place, folder, lambda: verify_records(Records(place), thoroughly=True), console.print)
    key = f" Keep {place.key_file} apart from it." if place.key_file.exists() else ""
    console.print(f"Backed up to {folder}.{key}")
