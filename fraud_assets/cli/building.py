"""The commands that build or write something."""

from datetime import datetime, timedelta
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from fraud_assets.cli.common import HomeOption, console
from fraud_assets.cli.progress import run_job
from fraud_assets.errors import FraudError
from fraud_assets.storage.home import Home

FILES_HELP = "Files, archives or folders of transactions or fraud reports."
FINAL_CHECKS = ("files_accepted", "training_succeeded")


def run(
    files: Annotated[list[Path] | None, typer.Argument(help=FILES_HELP, show_default=False)] = None,
    home: HomeOption = None,
) -> None:
    """Load the files and the inbox, then train, score and report."""
    build("nightly", Home.at(home), files or [])


def load(
    files: Annotated[list[Path] | None, typer.Argument(help=FILES_HELP, show_default=False)] = None,
    home: HomeOption = None,
) -> None:
    """Load the files and the inbox, and stop after the features."""
    build("load", Home.at(home), files or [])


def forget(
    file: Annotated[
        Path, typer.Argument(help="A loaded file, or its name or hash in `deliveries`.")
    ],
    home: HomeOption = None,
) -> None:
    """Withdraw a delivery, retire the models that were fitted on it, and rebuild."""
    build("nightly", Home.at(home), [], forget=[str(file.absolute())])


def build(job: str, home: Home, files: list[Path], **options: object) -> None:
    result = run_job(job, home, files=[str(file.absolute()) for file in files], **options)
    from fraud_assets.cli.summary import print_summary

    print_summary(home, result, with_model=job == "nightly")
    # A suite's failures are already in its file's refusal.
    causes = [check.description for check in result.errors if check.name.endswith(FINAL_CHECKS)]
    if causes:
        raise FraudError("\n" + "\n".join(causes))


def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder.")], home: HomeOption = None
) -> None:
    """Copy the records and settings, from which `fraud run` rebuilds all else."""
    from fraud_assets.storage.backup import back_up

    back_up(place := Home.at(home), folder, console.print)
    key = f" Keep {place.key_file} apart from it." if place.key_file.exists() else ""
    console.print(f"Backed up to {folder}.{key}")


def simulate(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path("simulated"),
    cards: Annotated[int, typer.Option(min=1, help="Each makes about one payment a day.")] = 2_000,
    days: Annotated[int, typer.Option(min=1, max=3_650)] = 120,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    start: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"])] = datetime(2024, 1, 1),
) -> None:
    """Write simulated transactions and fraud reports."""
    from fraud_assets.simulation import files

    if start + timedelta(days=days) > datetime.now():
        raise FraudError("That would end in the future. Give an earlier --start or fewer --days.")
    if taken := [folder / name for name in files.NAMES if (folder / name).exists()]:
        raise FraudError(f"{taken[0]} exists, and is not overwritten. Name another folder.")
    simulation = files.simulate(cards, days, seed, start)
    simulation.write(folder)
    console.print(
        f"Wrote {simulation.transactions.height:,} transactions and "
        f"{simulation.reports.height:,} fraud reports. Load them into a home of their own:\n"
        f"fraud run --home simulated-home {quote(str(folder))}"
    )
