"""Holds the warehouse while a run builds on it. Nobody else sees it until it is published."""

from collections.abc import Set
from datetime import datetime
from pathlib import Path

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.warehouse import generations, raw
from fraud_assets.warehouse.backlog import take_backlog
from fraud_assets.warehouse.fingerprints import STAMPED, Fingerprints
from fraud_assets.warehouse.tables import DAMAGED, Warehouse


class Draft:
    """A draft starts as a copy of the last warehouse. Its owner holds the home's lock."""

    def __init__(self, home: Home, *, is_empty: bool = False) -> None:
        self.home, self.records = home, Records(home)
        self.settings = settings_of(home, self.records)
        path, self.was_damaged = generations.start_draft(home, is_empty=is_empty)
        self.warehouse = Warehouse(path)
        self.built: set[str] = set()
        self.rebuild_from: datetime | None = None
        """The rows before this moment can stay as they are. Without one, tables are built whole."""
        self.loaded_before: int | None = None
        """With such a moment, this is the last delivery that the tables already held."""
        self.pages: dict[str, str] = {}
        """These are published with the tables."""
        self.changes: list[str] = []
        """The overview lists these as what the run has changed."""

    def fingerprints(self) -> Fingerprints:
        deliveries = self.records.deliveries.in_force()
        return Fingerprints.at(self.home.root, self.settings, deliveries, self.warehouse)

    def write_raw_tables(self) -> None:
        """Appends only the new files if it can, and notes how far back those reach."""
        # Analysts add verdicts during a run, so they are read only once.
        deliveries, verdicts = self.records.deliveries, self.records.verdicts.table()
        backlog = take_backlog(self.warehouse, self.fingerprints(), deliveries, verdicts)
        self.loaded_before, self.rebuild_from = backlog or (None, None)
        raw.write_transactions(self.warehouse, deliveries, self.loaded_before)
        raw.write_labels(self.warehouse, deliveries, verdicts, self.loaded_before)

    def require(self, tables: Set[str]) -> None:
        """Raises unless these tables can be built on."""
        if (earlier := tables - self.built) and self.was_damaged:
            raise FraudError(DAMAGED)
        self.fingerprints().require(earlier, self.warehouse)

    def mark_built(self, tables: Set[str]) -> None:
        self.built |= tables
        if STAMPED & tables:
            now, kept = self.fingerprints(), self.warehouse.fingerprint_of
            rows = [(one, now.of(one) if one in tables else kept(one)) for one in sorted(STAMPED)]
            columns = dict.fromkeys(("table_name", "fingerprint"), pl.String)
            self.warehouse.write("built_from", pl.DataFrame(rows, columns, orient="row"))

    def publish(self) -> list[Path]:
        """Publishes the draft, and returns the old warehouses that the user wrote to."""
        # Closing would checkpoint too, but would swallow the error of a full disk.
        self.warehouse.connection.execute("checkpoint")
        self.warehouse.close()
        return generations.publish(self.home, self.pages)

    def discard(self) -> None:
        self.warehouse.close()
        generations.discard_draft(self.home)
