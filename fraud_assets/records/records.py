"""Gathers all the records of a home, from which every table can be rebuilt."""

from typing import Any

from fraud_assets.records import live
from fraud_assets.records.damage import verify_database
from fraud_assets.records.decisions import DecisionRecords
from fraud_assets.records.deliveries import DeliveryRecords
from fraud_assets.records.home import Home
from fraud_assets.records.journal import Journal
from fraud_assets.records.lists import ListRecords
from fraud_assets.records.models import ModelRecords
from fraud_assets.records.policies import PolicyRecords
from fraud_assets.records.verdicts import VerdictRecords


class Records:
    def __init__(self, home: Home) -> None:
        self.is_built_in = home.built_in.exists() and not home.has_own_data
        self.folder = home.built_in / "records" if self.is_built_in else home.records
        self.deliveries = DeliveryRecords(self.folder)
        self.models = ModelRecords(self.folder)
        self.decisions = DecisionRecords(self.folder)
        self.verdicts = VerdictRecords(self.folder)
        self.policies = PolicyRecords(self.folder)
        self.lists = ListRecords(self.folder)

    def journals(self) -> dict[Journal[Any], tuple[str, ...]]:
        """Returns each journal, with the tables that its records must have."""
        return {
            self.deliveries.accepted: ("rows.parquet", "rejected.parquet"),
            self.deliveries.refused: (),
            self.deliveries.withdrawn: (),
            self.models.promotions: (),
            self.models.trained: (),
            self.decisions.batches: ("scores.parquet", "features.parquet"),
        }

    def add_missing_checksums(self) -> None:
        """Adds the checksums that format 1 lacked, or that an interrupted rewrite left out."""
        for journal in self.journals():
            for entry in [one for one in journal.entries if not journal.has_checksums(one)]:
                journal.rewrite(entry)

    def verify(self, changed_since: float = 0) -> None:
        """Raises for the first record that is missing or damaged."""
        for journal, tables in self.journals().items():
            is_pruned = journal is self.models.trained
            journal.verify_none_missing(self.models.ever_promoted() if is_pruned else None)
            for entry in journal.entries:
                journal.verify(entry, *tables, changed_since=changed_since)
        for one in (self.verdicts, self.policies, self.lists):
            one.database.verify()
        verify_database(self.folder / live.NAME, live.LOSS)
