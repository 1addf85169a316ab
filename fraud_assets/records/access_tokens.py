"""Keeps who may use the service. A token is stored only as its hash."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter, ValidationError

from fraud_assets.base.errors import FraudError, did_you_mean
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home
from fraud_assets.records.journal import wall_clock

Role = Literal["analyst", "scoring", "metrics"]


class Holder(BaseModel, frozen=True):
    name: str
    role: Role
    added_at: datetime


HOLDERS = TypeAdapter(dict[str, Holder])


def hash_of(token: str) -> str:
    """A token is random and long, so a plain hash cannot be guessed back."""
    return hashlib.sha256(token.encode()).hexdigest()


class AccessTokens:
    def __init__(self, home: Home) -> None:
        self.path = home.access_tokens

    def holders(self) -> dict[str, Holder]:
        """Returns each holder by the hash of their token."""
        try:
            return HOLDERS.validate_json(self.path.read_bytes()) if self.path.exists() else {}
        except ValidationError:
            raise FraudError(f"{self.path} is damaged. Restore it, or delete it.") from None

    def add(self, name: str, role: Role) -> str:
        with self._changing() as holders:
            if any(one.name.casefold() == name.casefold() for one in holders.values()):
                raise FraudError(f"{name} has a token already. Revoke it to give a new one.")
            token = secrets.token_hex(24)
            holders[hash_of(token)] = Holder(name=name, role=role, added_at=wall_clock())
        return token

    def revoke(self, name: str) -> None:
        with self._changing() as holders:
            if name not in (hashes := {one.name: own for own, one in holders.items()}):
                raise FraudError(f"Nobody of that name has a token{did_you_mean(name, hashes)}.")
            del holders[hashes[name]]

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Holder]]:
        with FileLock(self.path.with_name(".access.lock")):
            yield (holders := self.holders())
            write_whole(self.path, HOLDERS.dump_json(holders, indent=2), mode=0o600)
