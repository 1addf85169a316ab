"""Reads a home's fraud.toml during setup, when choices may be open and nothing is loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.card_paths import files_at
from fraud_assets.ingest.formats import read_table
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.guessing import guess_kind
from fraud_assets.ingest.layouts import OWN, known_headers, layouts_of
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.proposal import SECTIONS, origins
from fraud_assets.ingest.sources import Source, files_in, sources_in
from fraud_assets.records.deliveries import DeliveryRecords, FileKind
from fraud_assets.records.home import Home
from fraud_assets.settings import read_toml, validate
from fraud_assets.settings.mappings import TransactionMapping
from fraud_assets.settings.section import open_choices, without_open_choices

# A folder of downloads holds much else, so only so many of the newest tables in it are read.
NEIGHBOURS_READ = 20
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx", ".xls", ".gz"}


@dataclass(frozen=True)
class KnownIds:
    """These are the ids of the transactions that fraud reports can name."""

    ids: pl.Series
    files: list[str]
    """The ids come from these exports. The list is empty if they come from loaded ones."""


class Draft:
    def __init__(self, home: Home, encoding: str | None = None) -> None:
        self.home = home
        self.records = DeliveryRecords(home.records)
        self.given = read_toml(home.settings_file)
        path = home.settings_file
        self.text = path.read_text("utf-8-sig") if path.exists() else ""
        self.is_open = bool(open_choices(self.given))
        self.layouts = {} if self.is_open else layouts_of(home.settings_file)
        self.encoding = validate(
            {"encoding": encoding or self.given.get("encoding", "utf-8")}
        ).encoding

    def read(self, source: Source) -> Table:
        headers = known_headers(self.layouts) if OWN in self.layouts else set()
        return read_table(source.read(), self.encoding, headers)

    def has_room_for(self, kind: FileKind) -> bool:
        """A mapping cannot be added beside other settings, which may extend a shipped layout."""
        if kind == "reports":
            return "labels" not in self.given
        return self.given.keys() <= {"encoding", "labels"}

    def maps(self, table: Table, kind: FileKind) -> bool:
        if not self.is_open:
            return any(one.kind_of(table.filled) == kind for one in self.layouts.values())
        columns = self._settled_columns(kind)
        columns.pop("is_fraud", None)
        headers = [header for parts in columns.values() for header in parts]
        return self._has_columns(kind) and all(map(table.has, headers))

    def kind_of(self, table: Table, path: Path) -> FileKind:
        is_mapped = self._has_columns("transactions") or bool(self.records.in_force("transactions"))
        fits_export = self.maps(table, "transactions")
        if not self.is_open and self.maps(table, "reports"):
            return "reports"
        if fits_export and (not self._has_columns("transactions") or self._is_export(table, path)):
            return "transactions"
        return guess_kind(table, export_is_mapped=is_mapped, fits_export=fits_export)

    def known_ids(self, reports: Path) -> KnownIds:
        if exports := self.records.in_force("transactions"):
            ids = (self.records.scan(one, "rows").select("transaction_id") for one in exports)
            given = pl.concat(ids).collect().to_series().str.replace("-clearing$", "")
            return KnownIds(given, [])
        found = dict(self._ids_of_exports(reports))
        return KnownIds(pl.concat([pl.Series(dtype=pl.String), *found.values()]), list(found))

    @property
    def links_rows(self) -> bool:
        return "original_id" in self._settled_columns("transactions")

    def _has_columns(self, kind: FileKind) -> bool:
        section = self.given.get(SECTIONS[kind])
        return isinstance(section, dict) and isinstance(section.get("columns"), dict)

    def _settled_columns(self, kind: FileKind) -> dict[str, list[str]]:
        columns = self.given[SECTIONS[kind]]["columns"] if self._has_columns(kind) else {}
        return {
            ours: [str(part) for part in (theirs if isinstance(theirs, list) else [theirs])]
            for ours, theirs in without_open_choices(columns).items()
        }

    def _is_export(self, table: Table, path: Path) -> bool:
        """Reports may repeat the export's columns, but then they have one of their own too."""
        loaded = self.records.in_force("transactions")
        seen = {plain_name(column.name) for one in loaded for column in one.source_columns}
        first = [file for origin in origins(self.text)[:1] for file in files_at(origin)]
        return path.absolute() in first or table.filled.keys() <= seen

    def _ids_of_exports(self, reports: Path) -> Iterator[tuple[str, pl.Series]]:
        for path in self._possible_exports(reports):
            for source in sources_in(path):
                try:
                    ids = self._ids_in(self.read(source), path)
                except BadFile:
                    continue
                if ids is not None:
                    yield source.name, ids

    def _possible_exports(self, reports: Path) -> list[Path]:
        beside = [
            path
            for path in reports.absolute().parent.iterdir()
            if path.suffix.lower() in TABLE_SUFFIXES and path.is_file()
        ]
        beside.sort(key=lambda path: -path.stat().st_mtime_ns)
        proposed_from = (file for origin in origins(self.text) for file in files_at(origin))
        paths = [*proposed_from, *files_in(self.home.inbox), *beside[:NEIGHBOURS_READ]]
        unique = dict.fromkeys(path.absolute() for path in paths if path.is_file())
        return [path for path in unique if not path.samefile(reports)]

    def _ids_in(self, table: Table, path: Path) -> pl.Series | None:
        if not self.maps(table, "transactions") or self.kind_of(table, path) != "transactions":
            return None
        fitting = (one for one in self.layouts.values() if one.kind_of(table.filled))
        layout = next(fitting, None)
        columns = (
            layout.settings.transactions.columns
            if layout
            else self._settled_columns("transactions")
        )
        if "transaction_id" not in columns:
            return None
        mapping = TransactionMapping(columns={"transaction_id": columns["transaction_id"]})
        return MappedFile(table, mapping, "transactions", "UTC").given["transaction_id"]
