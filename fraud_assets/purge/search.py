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
from fraud_assets.purge.columns import TOKEN, Spoilt, masked_notes, spoilt_in, tracks_in
from fraud_assets.purge.file_names import in_names
from fraud_assets.records import live
from fraud_assets.records.decisions import Batch
from fraud_assets.records.deliveries import Delivery
from fraud_assets.records.durable import write_whole
from fraud_assets.records.journal import Entry, Journal
from fraud_assets.records.models import ModelEntry
from fraud_assets.records.records import Records

MEMORY, PLACES_BY_STATE = ".searched-for-card-data", TypeAdapter(dict[str, list[str]])
KEYLESS = "tokens that were made without the key"
TYPED = ("analyst", "note", "undone_by")
PEERS, PEER_ROWS = 3, 10_000


def find_card_data(records: Records, *, thoroughly: bool = False) -> list[str]:
    """A sentence for each place. A record is read once, and again only if it changes."""
    if not records.folder.exists():
        return []
    memory, known = records.folder / MEMORY, {}
    with suppress(OSError, ValueError):
        known = {} if thoroughly else PLACES_BY_STATE.validate_json(memory.read_bytes())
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
        # Without the memory, the next search only takes longer.
        with suppress(OSError):
            write_whole(memory, PLACES_BY_STATE.dump_json(places))
    found = chain(
        *places.values(), in_names(records.deliveries), _in_live_log(records), _in_verdicts(records)
    )
    return list(dict.fromkeys(found))


def spoilt_columns(
    records: Records,
    rows: pl.LazyFrame,
    origin: Delivery | live.Reading,
    keyed: Set[str] = frozenset(),
) -> dict[str, Spoilt]:
    """`keyed` are tokens that are known to be made with the key, whatever `origin` says."""
    if isinstance(origin, Delivery) and origin.size is not None:
        # Format 1 noted no size, so this file has been held to today's rules already.
        return {}
    found = {}
    for name, kind in rows.collect_schema().items():
        if kind == pl.String or kind.is_float():
            column = rows.select(name).collect().to_series()
            if spoilt := spoilt_in(column, partial(_peers, records, origin, name)):
                found[name] = spoilt
            elif name == "card_id" and _lacked_key(records, rows, origin):
                tokens = column.filter(column.str.contains(TOKEN) & ~column.is_in(keyed)).unique()
                if len(tokens):
                    found[name] = Spoilt(KEYLESS, tokens, is_whole_column=True)
    return found


def texts_of_model(folder: Path) -> pl.Series:
    """Its categories and its typical values are among these."""

    def texts(node: object) -> Iterator[str]:
        if isinstance(node, str):
            yield node
        elif isinstance(node, dict | list):
            for inner in node.values() if isinstance(node, dict) else node:
                yield from texts(inner)

    files = [json.loads(path.read_bytes()) for path in folder.glob("[!.]*.json")]
    return pl.Series(list(texts(files)), dtype=pl.String)


def _state_of(journal: Journal[Any], entry: Entry) -> str:
    """It changes when a record is rewritten, or restored from a backup."""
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
    for name, spoilt in spoilt_columns(records, rows, delivery).items():
        yield f"The record of {masked_path(delivery.file)} holds {spoilt.what} in `{name}`."


def _in_live_log(records: Records) -> Iterator[str]:
    with live.opened(records.folder) as log:
        for one in log.batches(after=0):
            for name, spoilt in spoilt_columns(records, one.rows.lazy(), one.reading).items():
                yield f"{live.NAME} holds {spoilt.what} in `{name}`."


def _in_decisions(records: Records, batch: Batch) -> Iterator[str]:
    features = records.decisions.batches.scan(batch, "features.parquet")
    for column in features.select(pl.col(pl.String)).collect():
        if len(tracks_in(column)):
            yield f"Model {batch.model_version}'s decisions hold track data in `{column.name}`."


def _in_model(records: Records, entry: ModelEntry) -> Iterator[str]:
    if len(tracks_in(texts_of_model(records.models.trained.folder_of(entry.number)))):
        yield f"Model {entry.number} holds track data among its categories."


def _in_verdicts(records: Records) -> Iterator[str]:
    for column in records.verdicts.table().select(TYPED):
        if masked_notes(column):
            yield f"{records.verdicts.path.name} holds card data in `{column.name}`."
