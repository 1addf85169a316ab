"""Card numbers in the names of the files that were accepted or refused."""

from collections.abc import Iterator
from typing import Any

from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.records.deliveries import DeliveryRecords
from fraud_assets.records.journal import Journal

NAME_FIELDS = ("file", "path", "reason")


def _in_file_names(records: DeliveryRecords) -> Iterator[str]:
    for _, entry in _masked_entries(records):
        yield f"The record of {entry.file} holds a card number in the file's name or folder."


def mask_names(records: DeliveryRecords) -> None:
    for journal, entry in list(_masked_entries(records)):
        journal.rewrite(entry)


def _masked_entries(records: DeliveryRecords) -> Iterator[tuple[Journal[Any], Any]]:
    journals: list[Journal[Any]] = [records.accepted, records.refused]
    for journal in journals:
        for entry in journal.entries:
            texts = {name: text for name, text in entry if name in NAME_FIELDS}
            if (safe := {name: masked_path(text) for name, text in texts.items()}) != texts:
                yield journal, entry.model_copy(update=safe)
