"""Looks through the records for card data."""

import json
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from fraud_assets.base.digest import digest
from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.purge.columns import TOKEN, Exposed, exposed_in, masked_notes, tracks_in
from fraud_assets.records import live
from fraud_assets.records.decisions import Batch
from fraud_assets.records.deliveries import Delivery, DeliveryRecords
from fraud_assets.records.durable import write_whole
from fraud_assets.records.journal import Entry, Journal
from fraud_assets.records.models import ModelEntry
from fraud_assets.records.records import Records

CACHE, PLACES_BY_STATE = ".searched-for-card-data", TypeAdapter(dict[str, list[str]])
KEYLESS = "tokens that were made without the key"
FREE_TEXT = ("analyst", "note", "undone_by")
NAME_FIELDS = ("file", "path", "reason")
PEERS, PEER_ROWS = 3, 10_000


def find_card_data(records: Records, *, thoroughly: bool = False) -> list[str]:
    """Returns a sentence for each place with card data. A record is reread only if it changes."""
    if not records.folder.exists():
        return []
    cache, known = records.folder / CACHE, {}
    with suppress(OSError, ValueError):
        known = {} if thoroughly else PLACES_BY_STATE.validate_json(cache.read_bytes())
    searches: dict[Journal[Any], Callable[[Records, Any], Iterator[str]]] = {
        records.deliveries.accepted: _in_delivery,
        records.decisions.batches: _in_decisions,
        records.models.trained: _in_model,
    }
    places = {}
    for journal, search in searches.items():
        for entry in journal.entries:
            state = _state_of(journal, entry)
            places[state] = known[state] if state in known else list(search(records, entry))
    if places != known:
        # Without the cache, the next search only takes longer.
        with suppress(OSError):
            write_whole(cache, PLACES_BY_STATE.dump_json(places))
    found = chain(
        *places.values(), _in_file_names(records), _in_live_log(records), _in_verdicts(records)
    )
    return list(dict.fromkeys(found))


def exposed_columns(
    records: Records,
    rows: pl.LazyFrame,
    origin: Delivery | live.Reading,
    keyed: Set[str] = frozenset(),
) -> dict[str, Exposed]:
    """Returns the columns with card data. Tokens in `keyed` are safe, whatever `origin` says."""
    if isinstance(origin, Delivery) and origin.size is not None:
        # Format 1 noted no size, so this file has been held to today's rules already.
        return {}
    found = {}
    for name, kind in rows.collect_schema().items():
        if kind == pl.String or kind.is_float():
            column = rows.select(name).collect().to_series()
            if exposed := exposed_in(column, partial(_peers, records, origin, name)):
                found[name] = exposed
            elif name == "card_id" and _lacked_key(records, rows, origin):
                tokens = column.filter(column.str.contains(TOKEN) & ~column.is_in(keyed)).unique()
                if len(tokens):
                    found[name] = Exposed(KEYLESS, tokens, is_whole_column=True)
    return found


def texts_of_model(folder: Path) -> pl.Series:
    """Returns every string in a model's JSON files, such as its categories and typical values."""

    def texts(node: object) -> Iterator[str]:
        if isinstance(node, str):
            yield node
        elif isinstance(node, dict | list):
            for inner in node.values() if isinstance(node, dict) else node:
                yield from texts(inner)

    files = [json.loads(path.read_bytes()) for path in folder.glob("[!.]*.json")]
    return pl.Series(list(texts(files)), dtype=pl.String)


def masked_names(records: DeliveryRecords) -> Iterator[tuple[Journal[Any], Any]]:
    """Yields a masked copy of each entry that has a card number in its file's name or folder."""
    journals: list[Journal[Any]] = [records.accepted, records.refused]
    for journal in journals:
        for entry in journal.entries:
            texts = {name: text for name, text in entry if name in NAME_FIELDS}
            if (safe := {name: masked_path(text) for name, text in texts.items()}) != texts:
                yield journal, entry.model_copy(update=safe)


def _state_of(journal: Journal[Any], entry: Entry) -> str:
    """Returns a digest that changes when a record is rewritten, or restored from a backup."""
    folder = journal.folder_of(entry.number)
    changed_at = max(path.stat().st_ctime_ns for path in folder.iterdir())
    return digest(journal.folder.name, entry.number, changed_at)


def _peers(records: Records, origin: Delivery | live.Reading, name: str) -> Iterator[pl.Series]:
    journal = records.deliveries.accepted
    alike = [one for one in journal.entries if one.mapping_digest == origin.mapping_digest]
    for delivery in sorted(alike, key=lambda one: one.rows_accepted)[-PEERS:]:
        if name in (rows := journal.scan(delivery, "rows.parquet")).collect_schema():
            yield rows.select(name).head(PEER_ROWS).collect().to_series()


def _lacked_key(records: Records, rows: pl.LazyFrame, origin: Delivery | live.Reading) -> bool:
    return records.deliveries.would_lack_key(origin.mapping_digest, origin.key_digest, rows)


def _in_delivery(records: Records, delivery: Delivery) -> Iterator[str]:
    rows = records.deliveries.accepted.scan(delivery, "rows.parquet")
    for name, exposed in exposed_columns(records, rows, delivery).items():
        yield f"The record of {masked_path(delivery.file)} holds {exposed.what} in `{name}`."


def _in_file_names(records: Records) -> Iterator[str]:
    for _, entry in masked_names(records.deliveries):
        yield f"The record of {entry.file} holds a card number in the file's name or folder."


def _in_live_log(records: Records) -> Iterator[str]:
    with live.opened(records.folder) as log:
        for one in log.batches(after=0):
            for name, exposed in exposed_columns(records, one.rows.lazy(), one.reading).items():
                yield f"{live.NAME} holds {exposed.what} in `{name}`."


def _in_decisions(records: Records, batch: Batch) -> Iterator[str]:
    features = records.decisions.batches.scan(batch, "features.parquet")
    for column in features.select(pl.col(pl.String)).collect():
        if len(tracks_in(column)):
            yield f"Model {batch.model_version}'s decisions hold track data in `{column.name}`."


def _in_model(records: Records, entry: ModelEntry) -> Iterator[str]:
    if len(tracks_in(texts_of_model(records.models.trained.folder_of(entry.number)))):
        yield f"Model {entry.number} holds track data among its categories."


def _in_verdicts(records: Records) -> Iterator[str]:
    for column in records.verdicts.table().select(FREE_TEXT):
        if masked_notes(column):
            yield f"{records.verdicts.path.name} holds card data in `{column.name}`."
