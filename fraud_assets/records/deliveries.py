"""Records the files that were accepted, refused or withdrawn."""

from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel

from fraud_assets.base.schema import CLEANING_COLUMNS, OUTCOME_COLUMNS
from fraud_assets.quality.findings import Finding
from fraud_assets.records.journal import Entry, Journal

FileKind = Literal["transactions", "reports"]


class SourceColumn(BaseModel, frozen=True):
    """These counts are kept for each column of a file, even if its values are not."""

    name: str
    stored_as: str | None
    rows: int
    nulls: int
    distinct: int


class Delivery(Entry, frozen=True):
    """A delivery is an accepted file. Its folder holds rows.parquet and rejected.parquet."""

    file: str
    path: str
    """The file is sought here if the mapping changes. Inside the home, the path is relative."""
    sha256: str
    kind: FileKind | Literal["responses", "actions"]
    """The service makes the last two: of the responses that it was told, and of its own actions."""
    layout: str
    mapping_digest: str
    key_digest: str | None
    rereads: int | None
    """If this rereads a file under a changed mapping, this is the number of its first delivery."""
    rows_accepted: int
    rows_rejected: int
    rows_ignored: int | None = None
    """This counts the rows left out by `ignored_words`. It is None in records of format 1."""
    rows_labelled: int
    frauds: int
    total_amount: Decimal | None
    first_at: datetime | None
    currencies: list[str]
    extra_is_number: dict[str, bool]
    source_columns: list[SourceColumn]
    findings: list[Finding]
    live: tuple[int, int] | None = None
    """If the rows came through the service, these are their first and last numbers in its log."""
    size: int | None = None
    """The size of the unpacked content, in bytes, lets a longer copy of it be recognised."""

    @property
    def position(self) -> int:
        """Orders the files, so that later ones correct earlier ones. A reread keeps its place."""
        return self.rereads or self.number


class Refusal(Entry, frozen=True):
    file: str
    sha256: str
    rules_digest: str
    reason: str
    findings: list[Finding]

    @property
    def message(self) -> str:
        return f"{self.file} was refused: {self.reason}"


class Withdrawal(Entry, frozen=True):
    sha256: str
    position: int


class DeliveryRecords:
    def __init__(self, folder: Path) -> None:
        self.accepted = Journal(
            folder / "deliveries", Delivery, "its rows are then gone until you load its file again"
        )
        self.refused = Journal(folder / "refusals", Refusal, "its file is then tried again")
        self.withdrawn = Journal(
            folder / "withdrawals", Withdrawal, "its file is then back until you forget it again"
        )
        self.padding_mark = folder / "tokens-of-numbers-as-written"
        """Format 1 tokenised numbers with their padding. A home with this file still does."""

    def withdrawn_positions(self) -> set[int]:
        return {withdrawal.position for withdrawal in self.withdrawn.entries}

    def in_force(self, kind: str | None = None) -> list[Delivery]:
        """Returns the latest reading of each file that was not withdrawn, oldest file first."""
        latest = {delivery.position: delivery for delivery in self.accepted.entries}
        withdrawn = self.withdrawn_positions()
        return [
            delivery
            for position, delivery in sorted(latest.items())
            if position not in withdrawn and kind in (None, delivery.kind)
        ]

    def key_digest(self) -> str | None:
        """Returns the digest of the key that the cards were tokenised with, if any were."""
        return next((one.key_digest for one in self.in_force() if one.key_digest), None)

    def lacked_key(self, delivery: Delivery) -> bool:
        """Returns whether the service of format 1 tokenised its cards with an empty key."""
        return delivery.live is not None and self.would_lack_key(
            delivery.mapping_digest, delivery.key_digest, self.scan(delivery, "rows")
        )

    def would_lack_key(self, mapping: str, key_digest: str | None, rows: pl.LazyFrame) -> bool:
        """Detects keyless tokens. If a file of that mapping needed no key, nor did these rows."""
        is_needless = (
            (one.mapping_digest, one.key_digest, one.live) == (mapping, None, None)
            for one in self.accepted.entries
        )
        return not key_digest and not any(is_needless) and "card_last4" in rows.collect_schema()

    def scan(self, delivery: Delivery, name: Literal["rows", "rejected"]) -> pl.LazyFrame:
        rows = self.accepted.scan(delivery, f"{name}.parquet")
        # In format 1, an extra column could have a name that is ours now.
        if taken := delivery.extra_is_number.keys() & {*OUTCOME_COLUMNS, *CLEANING_COLUMNS}:
            rows = rows.drop(taken, strict=False)
        return rows.select(pl.lit(delivery.position, pl.Int32).alias("delivery"), pl.all())
