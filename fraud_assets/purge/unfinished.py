"""Keeps the note that marks a purge as unfinished, from its first change to its last."""

from pathlib import Path

from pydantic import BaseModel

from fraud_assets.base.errors import FraudError
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home


class Unfinished(BaseModel, frozen=True):
    """A token does not show which key made it, so a purge notes its own before it stores them."""

    key_digest: str | None = None
    tokens: set[str] = set()

    @classmethod
    def read(cls, home: Home) -> "Unfinished":
        path = note_of(home)
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def write(self, home: Home) -> None:
        write_whole(note_of(home), self.model_dump_json().encode())


def note_of(home: Home) -> Path:
    return home.records / "unfinished-purge.json"


def check_no_purge_is_unfinished(home: Home) -> None:
    """Until a purge ends, one card may have two ids, and a model would learn from that."""
    if note_of(home).exists():
        raise FraudError("A purge was cut off before its end. Run `fraud purge` to finish it.")
