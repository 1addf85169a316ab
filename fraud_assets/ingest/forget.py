"""Withdraws a delivery. Its record stays, and nothing is derived from it any more."""

from pathlib import Path

from fraud_assets.base.errors import FraudError, did_you_mean
from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.ingest.sources import sources_in
from fraud_assets.records.deliveries import Delivery, DeliveryRecords, Withdrawal

HASH_DIGITS = 12


def forget(records: DeliveryRecords, path: Path) -> list[Delivery]:
    """Finds the file by its content or, if it is gone or has changed, by its name or hash."""
    in_force = records.in_force()
    hashes = {source.identity for source in sources_in(path)} if path.is_file() else set()
    found = [delivery for delivery in in_force if delivery.sha256 in hashes]
    if not found and hashes & {withdrawal.sha256 for withdrawal in records.withdrawn.entries}:
        raise FraudError(f"{masked_path(path.name)} has already been forgotten.")
    found = found or _by_name(in_force, path)
    for delivery in found:
        records.withdrawn.append(Withdrawal(sha256=delivery.sha256, position=delivery.position))
    return found


def _by_name(in_force: list[Delivery], path: Path) -> list[Delivery]:
    name = masked_path(path.name)
    found = [
        delivery
        for delivery in in_force
        if name == masked_path(Path(delivery.path).name)
        or masked_path(path.as_posix()).endswith(f"/{masked_path(delivery.file)}")
        or (len(path.name) >= HASH_DIGITS and delivery.sha256.startswith(path.name))
    ]
    if not found:
        hint = did_you_mean(name, (masked_path(delivery.file) for delivery in in_force))
        raise FraudError(f"{name} is not a loaded file{hint}. The table `deliveries` lists them.")
    # Other cards end alike, so a masked name cannot vouch for a file with other content.
    is_in_doubt = name != path.name and path.is_file()
    if is_in_doubt or len({delivery.file for delivery in found}) < len(found):
        choices = ", ".join(
            f"{one.sha256[:HASH_DIGITS]} (loaded {one.recorded_at:%Y-%m-%d %H:%M})" for one in found
        )
        cause = "Other loaded" if is_in_doubt else "Several loaded"
        raise FraudError(f"{cause} files are called {name}. Give one's hash: {choices}.")
    return found
