"""Defines `fraud run`, `fraud load` and `fraud forget`, which change what is loaded."""

from pathlib import Path
from typing import Annotated

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import HomeOption
from fraud_assets.cli.progress import run_job
from fraud_assets.records.home import Home

FILES_HELP = "Files, archives or folders of transactions or fraud reports."
Files = Annotated[list[Path] | None, typer.Argument(help=FILES_HELP, show_default=False)]
FINAL_CHECKS = ("files_accepted", "training_succeeded", "policy_accepted")


def run(files: Files = None, home: HomeOption = None) -> None:
    """Load the files and the inbox, then train, score and report."""
    build("nightly", Home.at(home), files or [])


def load(files: Files = None, home: HomeOption = None) -> None:
    """Load the files and the inbox, and stop after the features."""
    build("load", Home.at(home), files or [], retrain=False)


def forget(
    file: Annotated[
        Path, typer.Argument(help="A loaded file, or its name or hash in `deliveries`.")
    ],
    home: HomeOption = None,
) -> None:
    """Withdraw a delivery, retire the models that were fitted on it, and rebuild."""
    build("nightly", Home.at(home), [], forget=[file.absolute()])


def build(job: str, home: Home, files: list[Path], **options: object) -> None:
    from fraud_assets.quality import suites

    suites.get_ready()
    result = run_job(job, home, files=[file.absolute() for file in files], **options)
    from fraud_assets.cli.summary import print_summary

    print_summary(home, result, with_model=job == "nightly")
    # A suite's failures are already in its file's refusal.
    causes = [check.description for check in result.errors if check.name.endswith(FINAL_CHECKS)]
    if causes:
        raise FraudError("\n" + "\n".join(causes))
