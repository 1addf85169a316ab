"""What a run loads: the user's files or, in a home that never had one, the built-in data."""

import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from fraud_assets.errors import FraudError
from fraud_assets.ingest.intake import Intake, Receipt
from fraud_assets.ingest.layouts import layouts_of, shipped_layouts
from fraud_assets.ingest.sources import files_in
from fraud_assets.simulation.files import simulate
from fraud_assets.storage.deliveries import DeliveryRecords
from fraud_assets.storage.home import Home

STREAMED_REPORTS = "reports-on-stream-{}.csv"
"""Among the built-in files: what `fraud replay` adds."""
BUILT_IN = (
    "This home has no files yet, so it uses the built-in simulated data. "
    "All of that is dropped when the first real file is accepted."
)


def receive(
    home: Home, named: Sequence[Path], settle_seconds: float, tell: Callable[[str], object]
) -> Receipt:
    records, inbox = DeliveryRecords(home.records), files_in(home.inbox)
    settled = [path for path in inbox if is_settled(path, settle_seconds)]
    receipt = Intake(home, records, layouts_of(home.settings_file)).take(settled, _expanded(named))
    for name in receipt.already_loaded:
        tell(f"{name} was loaded before, and adds nothing.")

    if home.has_own_data:
        if home.built_in.exists():
            tell("Dropped the built-in data, with its models and decisions.")
            shutil.rmtree(home.mlflow, ignore_errors=True)
            shutil.rmtree(home.built_in)
    elif refusals := receipt.refused or (
        receipt.refused_before if not home.built_in.exists() else []
    ):
        # Going on with made-up data would look like success.
        raise FraudError("\n".join(refusal.message for refusal in refusals))
    elif inbox and not home.built_in.exists():
        raise FraudError("The files in the inbox are still being written. Run again in a minute.")
    else:
        tell(BUILT_IN)
        return _receive_built_in(home)
    return receipt


def is_settled(path: Path, seconds: float) -> bool:
    return abs(time.time() - path.stat().st_mtime) >= seconds


def _expanded(named: Sequence[Path]) -> list[Path]:
    files = []
    for path in named:
        if not path.exists():
            raise FraudError(f"There is no file or folder {path}.")
        if not (found := files_in(path) if path.is_dir() else [path]):
            raise FraudError(f"The folder {path} holds no files to load.")
        files += found
    return files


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
