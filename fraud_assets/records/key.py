"""Reads or creates the secret key for the card tokens."""

import os
import secrets

from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home

VARIABLE = "FRAUD_TOKEN_KEY"
MIN_LENGTH = 16


def token_key(home: Home, recorded_digest: str | None) -> str:
    """Returns the key. A home with tokens never gets a new one, which would split its cards."""
    key = os.environ.get(VARIABLE, "").strip() or _stored_key(home)
    if recorded_digest and digest(key) != recorded_digest:
        cause = "is not the one that" if key else "is missing, and"
        raise FraudError(
            f"The token key {cause} this home's cards were tokenised with{'' if key else ' it'}. "
            f"Restore {home.key_file} from your backup, or set {VARIABLE} to its content."
        )
    key = key or _new_key(home)
    check_key(key)
    return key


def check_key(key: str) -> None:
    """Refuses a short or empty key, since anyone could trace the tokens made with it."""
    if len(key) < MIN_LENGTH:
        raise FraudError(f"The token key is too short. Give {VARIABLE} {MIN_LENGTH}+ characters.")


def _stored_key(home: Home) -> str:
    return home.key_file.read_text().strip() if home.key_file.exists() else ""


def _new_key(home: Home) -> str:
    """Creates the key under its own lock, since the service and a run may both try at once."""
    from filelock import FileLock

    with FileLock(home.root / ".key.lock"):
        if not _stored_key(home):
            write_whole(home.key_file, f"{secrets.token_hex(32)}\n".encode(), mode=0o600)
        return _stored_key(home)
