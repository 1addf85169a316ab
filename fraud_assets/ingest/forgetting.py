"""Withdraws a delivery. Its record stays, and nothing is derived from it any more."""

from pathlib import Path

from fraud_assets.errors import FraudError, did_you_mean
from fraud_assets.ingest.sources import sources_in
from fraud_assets.storage.deliveries import Delivery, DeliveryRecords, Withdrawal

HASH_DIGITS = 12


def forget(records: DeliveryRecords, path: Path) -> list[Delivery]:
    """Finds the file by its content or, if it is gone or has changed, by its name or hash."""
    in_force = records.in_force()
    hashes = {source.identity for source in sources_in(path)} if path.is_file() else set()
    found = [delivery for delivery in in_force if delivery.sha256 in hashes]
    if not found and hashes & {withdrawal.sha256 for withdrawal in records.withdrawn.entries}:
        raise FraudError(f"{path.name} has already been forgotten.")
    found = found or _by_name(in_force, path)
    for delivery in found:
        records.withdrawn.append(Withdrawal(sha256=delivery.sha256, position=delivery.position))
    return found


def _by_name(in_force: list[Delivery], path: Path) -> list[Delivery]:
    found = [
        delivery
        for delivery in in_force
        if path.name == Path(delivery.path).name
        or path.as_posix().endswith(f"/{delivery.file}")
        or (len(path.name) >= HASH_DIGITS and delivery.sha256.startswith(path.name))
    ]
    if not found:
        hint = did_you_mean(path.name, (delivery.file for delivery in in_force))
        raise FraudError(
            f"{path.name} is not a loaded file{hint}. The table `deliveries` lists them."
        )
    if len({delivery.file for delivery in found}) < len(found):
        choices = ", ".join(
            f"{one.sha256[:HASH_DIGITS]} (loaded {one.recorded_at:%Y-%m-%d %H:%M})" for one in found
        )
        raise FraudError(
            f"Several loaded files are called {path.name}. Give one's hash: {choices}."
        )
    return found
