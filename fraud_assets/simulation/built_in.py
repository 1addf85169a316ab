"""Loads the simulator's data into a home that has never had a file of its own."""

import shutil
from collections.abc import Callable
from dataclasses import replace

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.arrivals import STILL_GROWING
from fraud_assets.ingest.intake import Intake, Receipt
from fraud_assets.ingest.layouts import shipped_layouts
from fraud_assets.records.deliveries import DeliveryRecords
from fraud_assets.records.home import Home
from fraud_assets.simulation.files import simulate

STREAMED_REPORTS = "reports-on-stream-{}.csv"
"""`fraud replay` adds files of this name to the built-in ones."""
BUILT_IN = (
    "This home has no files yet, so it uses the built-in simulated data. "
    "All of that is dropped when the first real file is accepted."
)


def own_or_built_in(home: Home, receipt: Receipt, tell: Callable[[str], object]) -> Receipt:
    """Takes the receipt of the user's files, and returns that of the data that the home uses."""
    if home.has_own_data:
        if home.built_in.exists():
            tell("Dropped the built-in data, with its models and decisions.")
            shutil.rmtree(home.mlflow, ignore_errors=True)
            shutil.rmtree(home.built_in)
        return receipt
    if refusals := receipt.refused or ([] if home.built_in.exists() else receipt.refused_before):
        # Going on with made-up data would look like success.
        raise FraudError("\n".join(refusal.message for refusal in refusals))
    if receipt.growing and not home.built_in.exists():
        raise FraudError(STILL_GROWING.format(", ".join(receipt.growing)))
    tell(BUILT_IN)
    built_in = _receive_built_in(home)
    return replace(built_in, refused_before=receipt.refused_before, growing=receipt.growing)


def _receive_built_in(home: Home) -> Receipt:
    records = DeliveryRecords(home.built_in / "records")
    folder = home.built_in / "files"
    if records.in_force("reports"):
        files = sorted(folder.glob(STREAMED_REPORTS.format("*")))
    else:
        files = simulate().write(folder)
    # The home's own mapping is for the home's own files.
    receipt = Intake(home, records, shipped_layouts()).take(files, [])
    if receipt.refused:
        shutil.rmtree(home.built_in)
        raise FraudError(f"The built-in {receipt.refused[0].message}")
    return receipt
