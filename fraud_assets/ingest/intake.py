"""Takes in every file: each is accepted whole into the records, or refused with a reason."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.ingest.cut_copies import check_not_cut_copy, cut_copies_of
from fraud_assets.ingest.formats import read_table
from fraud_assets.ingest.known_hashes import KnownHashes
from fraud_assets.ingest.layouts import OWN, Layout, known_headers, recognise
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.neighbours import Neighbours
from fraud_assets.ingest.overlap import (
    check_comparable,
    check_overlap,
    with_lasting_ids,
    with_live_ids,
)
from fraud_assets.ingest.reading import check_readable, map_file
from fraud_assets.ingest.reused_ids import delivered, with_distinct_ids, with_lasting_suffixes
from fraud_assets.ingest.sources import Source, sources_at, sources_in
from fraud_assets.ingest.transactions import Precedent, numeric_extras
from fraud_assets.ingest.values.payment_words import type_meant
from fraud_assets.quality.findings import Finding
from fraud_assets.quality.suites import SUITES, get_ready, run_suites
from fraud_assets.records.deliveries import Delivery, DeliveryRecords, FileKind, Refusal, Withdrawal
from fraud_assets.records.home import Home
from fraud_assets.records.key import token_key

REFUSALS_SPELT_OUT = 10
READING_SETTINGS = {"timezone", "encoding", "max_rejected_share", "transactions", "labels"}


@dataclass
class Receipt:
    """A receipt says what became of each file in one run."""

    accepted: list[Delivery] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    already_loaded: list[str] = field(default_factory=list)
    """This lists only files that the user named."""
    refused_before: list[Refusal] = field(default_factory=list)
    growing: list[str] = field(default_factory=list)
    outdated: list[Delivery] = field(default_factory=list)
    """These were read under an earlier mapping, and their files could not be read again."""
    superseded: list[str] = field(default_factory=list)
    """Each sentence names a loaded file that has turned out to be a cut copy of a new one."""

    def refusal_messages(self) -> list[str]:
        """Returns the first few messages, since a new mapping can refuse a year of files."""
        messages = [refusal.message for refusal in self.refused]
        if (more := len(messages) - REFUSALS_SPELT_OUT) > 0:
            return [*messages[:-more], f"And {more:,} more: see the table `refused_files`."]
        return messages


@dataclass(frozen=True)
class ReadFile:
    """This holds a file that has passed every check, and the rows that would be stored."""

    layout: Layout
    kind: FileKind
    file: MappedFile
    rows: pl.DataFrame
    findings: list[Finding]
    size: int
    cut_copies: list[Delivery]


class Intake:
    def __init__(
        self,
        home: Home,
        records: DeliveryRecords,
        layouts: Mapping[str, Layout],
        on_read: Callable[[Source], object] = lambda _: None,
    ) -> None:
        self.home = home
        self.records = records
        self.layouts = layouts
        self.suites = bundled.texts(SUITES, home.root)
        self.receipt = Receipt()
        self._on_read = on_read
        self._neighbours = Neighbours(records)
        self._outdated: dict[int, bool] = {}
        self._index_by_hash()

    def take(self, inbox: Iterable[Path], named: Iterable[Path]) -> Receipt:
        """Tries every named file, and each inbox file that was not refused or forgotten."""
        if self.records.key_digest():
            self._key()
        self._reread_outdated()
        hashes = KnownHashes(self.home)
        for path in inbox:
            for source, sha256 in hashes.identified(path):
                self._load_if_new(source, sha256, is_named=False)
        # The built-in data is taken in apart from the inbox, and before any file of the user's.
        if self.home.has_own_data:
            hashes.save()
        for path in named:
            for source in sources_in(path):
                self._load_if_new(source, source.identity, is_named=True)
        files = [one for one in self.records.in_force() if not one.live]
        self.receipt.outdated = list(filter(self._is_outdated, files))
        return self.receipt

    def preview(self, source: Source) -> ReadFile:
        """Reads a file and raises as a load would, but stores nothing and makes no key."""
        key = self._key if self.records.key_digest() else secrets.token_hex
        return self._read(source, key, self._by_hash.get(source.identity), [])

    def _index_by_hash(self) -> None:
        self._by_hash = {one.sha256: one for one in reversed(self.records.in_force())}

    def _reread_outdated(self) -> None:
        outdated = [one for one in self.records.in_force() if self._is_outdated(one)]
        wanted = {delivery.sha256 for delivery in outdated}
        for path in dict.fromkeys(self.home.root / delivery.path for delivery in outdated):
            for source in sources_at(path):
                if source.identity in wanted:
                    self._load_if_new(source, source.identity, is_named=False)

    def _load_if_new(self, source: Source, sha256: str, is_named: bool) -> None:
        receipt, earlier = self.receipt, self._by_hash.get(sha256)
        if earlier and not self._is_outdated(earlier):
            if is_named and earlier not in receipt.accepted:
                receipt.already_loaded.append(source.name)
            return
        if any(refusal.sha256 == sha256 for refusal in receipt.refused):
            return
        rules = self._rules_digest()
        if not is_named:
            if not earlier and any(one.sha256 == sha256 for one in self.records.withdrawn.entries):
                return
            for refusal in self.records.refused.entries:
                if (refusal.sha256, refusal.rules_digest) == (sha256, rules):
                    receipt.refused_before.append(refusal)
                    return

        self._on_read(source)
        findings: list[Finding] = []
        try:
            read = self._read(source, self._key, earlier, findings)
        except BadFile as cause:
            refusal = Refusal(
                file=source.name,
                sha256=sha256,
                rules_digest=rules,
                reason=str(cause),
                findings=findings,
            )
            receipt.refused.append(self.records.refused.append(refusal))
        else:
            for cut in read.cut_copies:
                self.records.withdrawn.append(Withdrawal(sha256=cut.sha256, position=cut.position))
                receipt.superseded.append(
                    f"{cut.file} is forgotten: it was {source.name} cut short."
                )
            receipt.accepted.append(self._record(source, read, earlier))
            self._index_by_hash()

    def _read(
        self,
        source: Source,
        key: Callable[[], str],
        earlier: Delivery | None,
        findings: list[Finding],
    ) -> ReadFile:
        """Reads and checks a file. It appends to `findings`, so that a refusal keeps them too."""
        get_ready()
        encoding = next(iter(self.layouts.values())).settings.encoding
        content = source.read()
        size, cut_copies = len(content), cut_copies_of(content, self.records.in_force())
        if not earlier:
            check_not_cut_copy(content, self.records.in_force(), self.home.root)
        table = read_table(content, encoding, known_headers(self.layouts))
        del content
        exports = self.records.in_force("transactions")
        portfolio = exports[-1].layout if exports else None
        layout, kind = recognise(table, self.layouts, portfolio, source.path)
        current = [one for one in exports if not self._is_outdated(one)]
        precedent = Precedent.of(self.records, current)
        file = map_file(table, layout, kind, key, precedent)
        if kind == "transactions" and len(file.table.lines):
            findings += run_suites(file.every_row(), self.suites, self._usual_fraud_rate())
        check_readable(file, layout.settings.max_rejected_share)
        _check_findings(findings)
        rows = (
            self._reconciled_rows(file, layout, earlier, cut_copies)
            if kind == "transactions"
            else file.accepted()
        )
        return ReadFile(layout, kind, file, rows, findings, size, cut_copies)

    def _record(self, source: Source, read: ReadFile, earlier: Delivery | None) -> Delivery:
        layout, kind, file, rows = read.layout, read.kind, read.file, read.rows
        rejected, path = file.rejected(), source.path.absolute()
        is_export, mapping = kind == "transactions", layout.settings.transactions
        labels = rows.get_column("is_fraud", default=pl.Series(dtype=pl.Boolean))
        delivery = Delivery(
            file=source.name,
            path=masked_path(
                path.relative_to(self.home.root) if path.is_relative_to(self.home.root) else path
            ),
            sha256=source.sha256,
            kind=kind,
            layout=layout.name,
            mapping_digest=layout.mapping_digest(kind),
            key_digest=digest(self._key()) if is_export and mapping.needs_key else None,
            rereads=earlier.position if earlier else None,
            rows_accepted=rows.height,
            rows_rejected=rejected.height,
            rows_ignored=file.rows_ignored,
            rows_labelled=labels.count(),
            frauds=labels.sum(),
            total_amount=rows["amount"].sum() if is_export else None,
            first_at=rows["occurred_at" if is_export else "known_at"].min(),
            currencies=file.currencies,
            extra_is_number=numeric_extras(rows, mapping.is_extra) if is_export else {},
            source_columns=file.source_columns(),
            findings=read.findings,
            size=read.size,
        )
        files = {"rows.parquet": rows, "rejected.parquet": rejected}
        return self.records.accepted.append(delivery, files)

    def _rules_digest(self) -> str:
        """Digests the rules for reading. A refused file is tried again when they change."""
        settings = [
            one.settings.model_dump(include=READING_SETTINGS) for one in self.layouts.values()
        ]
        left_out = [sorted(one.settings.transactions.left_out) for one in self.layouts.values()]
        rereads = sum(delivery.rereads is not None for delivery in self.records.accepted.entries)
        return digest(settings, left_out, self.suites, rereads, len(self.records.withdrawn.entries))

    def _is_outdated(self, delivery: Delivery) -> bool:
        if delivery.number not in self._outdated:
            self._outdated[delivery.number] = self._would_read_otherwise(delivery)
        return self._outdated[delivery.number]

    def _would_read_otherwise(self, delivery: Delivery) -> bool:
        if delivery.kind in ("responses", "actions"):
            return False
        layout = self.layouts.get(delivery.layout) or self.layouts.get(OWN)
        if layout is None or layout.mapping_digest(delivery.kind) != delivery.mapping_digest:
            return True
        if delivery.rows_ignored is None and self._has_steps_by_other_words(delivery, layout):
            return True
        # Reports that repeat the export's columns pass for an export until they are mapped.
        filled = {
            plain_name(one.name): 1 - one.nulls / max(one.rows, 1)
            for one in delivery.source_columns
        }
        return delivery.kind == "transactions" and layout.kind_of(filled) == "reports"

    def _has_steps_by_other_words(self, delivery: Delivery, layout: Layout) -> bool:
        """Format 1 kept a type such as "settlement" as it came, and so as a payment of its own."""
        stored = self.records.scan(delivery, "rows").select(pl.selectors.matches("^type$"))
        listed = layout.settings.transactions.type_words
        return any(
            word == "clearing" or type_meant(word, listed) not in (word, "other", None)
            for column in stored.unique().collect()
            for word in column.drop_nulls()
        )

    def _reconciled_rows(
        self, file: MappedFile, layout: Layout, rereads: Delivery | None, cut_copies: list[Delivery]
    ) -> pl.DataFrame:
        rows, has_ids, scan = file.accepted(), "transaction_id" in file.given, self.records.scan
        if rows.is_empty():
            return rows
        replaced = (rereads, *cut_copies)
        loaded = [one for one in self.records.in_force("transactions") if one not in replaced]
        others = self._neighbours.of(rows, loaded)
        current = [scan(one, "rows") for one in others if not self._is_outdated(one)]
        if has_ids:
            if rereads:
                rows = with_lasting_suffixes(rows, scan(rereads, "rows"))
            before = [one for one in others if not rereads or one.position < rereads.position]
            mapping = layout.mapping_digest("transactions")
            rows = with_distinct_ids(rows, delivered(self.records, before), mapping)
        else:
            for outdated in filter(self._is_outdated, () if rereads else others):
                if not outdated.live:
                    check_comparable(rows, outdated.file, scan(outdated, "rows"))
            rows = with_lasting_ids(rows, scan(rereads, "rows") if rereads else None, current)
            for outdated in filter(self._is_outdated, others):
                if outdated.live:
                    rows = with_live_ids(rows, outdated.file, scan(outdated, "rows"))
        check_overlap(rows, current, has_ids=has_ids)
        return rows

    def _usual_fraud_rate(self) -> float | None:
        exports = self.records.in_force("transactions")
        frauds = sum(delivery.frauds for delivery in exports)
        return frauds / sum(delivery.rows_labelled for delivery in exports) if frauds else None

    def _key(self) -> str:
        return token_key(self.home, self.records.key_digest())


def _check_findings(findings: list[Finding]) -> None:
    if failed := [one for one in findings if not one.passed and not one.is_warning]:
        suites = " and ".join(sorted({f"expectations/{finding.suite}.json" for finding in failed}))
        raise BadFile(
            f"it fails these checks: {'; '.join(map(str, failed))}. Fix the file, or edit {suites}."
        )
