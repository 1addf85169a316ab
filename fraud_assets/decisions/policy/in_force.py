"""Follows fraud.toml and the lists. A broken edit leaves the last good policy in force."""

import time
from contextlib import suppress
from pathlib import Path

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.policy.actions import Decider
from fraud_assets.decisions.policy.lists import Lists
from fraud_assets.decisions.policy.rules import Rules
from fraud_assets.ingest.cards import masked_note
from fraud_assets.records.lists import ListChanges
from fraud_assets.records.records import Records
from fraud_assets.settings import read_policy, read_toml
from fraud_assets.settings.mistakes import naming_lines
from fraud_assets.settings.policy import Policy

SAVING_SECONDS = 0.05
"""An editor empties or removes a file for a moment as it saves."""


class PolicyInForce:
    def __init__(self, settings_file: Path, records: Records, columns: pl.Schema) -> None:
        self._file, self._policies, self._columns = settings_file, records.policies, columns
        self._lists, self._list_changes = Lists(), ListChanges(records.lists)
        self._content = self._read()
        self.fault: str | None = None
        """This says why fraud.toml is refused, if it is."""
        if not (decider := self._of_file(self._content)):
            version, policy, _ = self._policies.newest()
            rules = Rules(policy.rules, columns, strict=False)
            decider = Decider(policy, rules, columns, version, self._lists)
        self.decider = decider
        self.follow()

    @property
    def refusal(self) -> str | None:
        if not self.fault:
            return None
        stays = f"policy {self.decider.version}" if self.decider.version else "the default policy"
        broken = ", ".join(self.decider.rules.broken)
        but = f" Of its rules, these can no longer fire: {broken}." if broken else ""
        return f"{self.fault} The edit is refused, and {stays} stays in force.{but}"

    def follow(self) -> None:
        self._lists.update(self._list_changes.take())
        if (content := self._read()) != self._content:
            if not content:
                time.sleep(SAVING_SECONDS)
                content = self._read()
            self.decider, self._content = self._of_file(content) or self.decider, content

    def _read(self) -> bytes | None:
        with suppress(OSError):
            return self._file.read_bytes()
        return None

    def _of_file(self, content: bytes | None) -> Decider | None:
        try:
            if content is None and self._policies.newest().policy != Policy():
                raise FraudError(f"{self._file} cannot be read. For no policy, save an empty one.")
            with naming_lines(self._file):
                policy = read_policy(read_toml(self._file, content))
                rules = Rules(policy.rules, self._columns)
        except FraudError as error:
            self.fault = masked_note(str(error))
            return None
        version, self.fault = self._policies.record(policy).number, None
        return Decider(policy, rules, self._columns, version, self._lists)
