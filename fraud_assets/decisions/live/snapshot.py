"""Holds in memory what live scoring needs from one published warehouse."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import CLEANING_COLUMNS, REUSED_ID_SUFFIX
from fraud_assets.decisions.live.index import IdFilter, Index
from fraud_assets.decisions.live.labels import Labeller
from fraud_assets.decisions.live.stored import stored_clearings, stored_transactions
from fraud_assets.features.build import Features, build_features
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.features.checkpoint import Checkpoint
from fraud_assets.features.rows import RowQuery, parse_queries
from fraud_assets.features.table import catalogue_of
from fraud_assets.features.wording import Wording
from fraud_assets.ingest.cards import long_id_forms
from fraud_assets.ingest.layouts import Layout, layout_of, settings_of
from fraud_assets.ingest.messages import MessageReader
from fraud_assets.ingest.reused_ids import GIVEN_ID
from fraud_assets.ingest.transactions import Precedent
from fraud_assets.quality.suites import SUITES, hard_bounds
from fraud_assets.records.home import Home
from fraud_assets.records.integrity import verify_records
from fraud_assets.records.key import token_key
from fraud_assets.records.live import Reading
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry
from fraud_assets.settings import Settings
from fraud_assets.settings.mistakes import naming_lines
from fraud_assets.warehouse.generations import newest_name
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.time_span import TimeSpan

NEWEST_IDS = """
    select columns('^(transaction|card|merchant|customer|device)_id$')::text
    from cleaned_transactions order by occurred_at desc limit 10000
"""
NO_LABELS = "from labels limit 0"
IS_REUSED = pl.col("transaction_id").str.contains(REUSED_ID_SUFFIX)
OLDER_IDS = "select transaction_id from cleaned_transactions where occurred_at < $horizon"
IDS_AT_ONCE = 1_000_000
# These few rows are enough for every feature to exist, as it does on all rows.
FEW_ROWS = """
    (from cleaned_transactions where card_id is not null limit 1)
    union (from cleaned_transactions where merchant_id is not null limit 1)
    union (from cleaned_transactions limit 1)
    order by occurred_at, transaction_id
"""


@dataclass(frozen=True)
class Snapshot:
    generation: str | None
    home: Home
    records: Records
    settings: Settings
    reader: MessageReader
    reading: Reading
    columns: pl.Schema
    """A mapped transaction has these columns."""
    queries: list[RowQuery]
    feature_digests: dict[str, str]
    wordings: dict[str, Wording]
    catalogue: Catalogue
    checkpoint: Checkpoint
    """This stands for the transactions before the horizon."""
    rows: pl.DataFrame
    """These are the transactions from the horizon on. The few requests for older ones can wait."""
    ids: IdFilter
    """This knows the ids that the `rows` came with, and those of the `decisions`."""
    older_ids: IdFilter
    by: dict[str, Index]
    """These find rows by their id, and by the key of each entity."""
    decisions: Index
    clearings: pl.DataFrame
    unnamed_clearings: pl.DataFrame
    """These have found no purchase by its id."""
    labeller: Labeller
    verdicts: pl.DataFrame
    """The labels in `rows` take account of these verdicts."""
    span: TimeSpan
    deliveries: set[int]
    """The warehouse was built from these."""
    features: pl.Schema
    reused: Index
    """This finds the rows whose id has a suffix by the id that they came with."""

    @property
    def horizon(self) -> datetime:
        return self.checkpoint.horizon

    @classmethod
    def load(cls, home: Home) -> "Snapshot":
        generation = newest_name(home)
        with closing(Warehouse.published(home, needs="features")) as warehouse:
            verify_records(records := Records(home))
            layout = layout_of(home, records)
            settings, few = settings_of(home, records), warehouse.query(FEW_ROWS)
            queries = parse_queries(bundled.texts(bundled.ROW_FEATURES, home.root))
            with naming_lines(home.settings_file):
                catalogue, no_labels = catalogue_of(warehouse, settings), warehouse.query(NO_LABELS)
                built = build_features(few, no_labels, queries, settings)
            digests = {one.name: one.digest for one in built.definitions}
            _check_can_score(built, Registry(records, digests))
            span = TimeSpan.of(warehouse, "cleaned_transactions", "occurred_at")
            verdicts, ids = warehouse.read("verdicts"), warehouse.query(NEWEST_IDS)
            loaded = set(warehouse.read("deliveries")["delivery"])
            defined = {one.name: one for one in built.definitions if one.name in catalogue.schema}
            checkpoint = Checkpoint.read(warehouse, catalogue, defined)
            labeller = Labeller.of(warehouse, settings.label_delay)
            recent = "occurred_at >= $horizon"
            rows = stored_transactions(warehouse, catalogue, recent, horizon=checkpoint.horizon)
            rows = labeller.labelled(rows, verdicts).rechunk()
            columns = few.drop(CLEANING_COLUMNS).schema
            clearings = stored_clearings(warehouse, columns, checkpoint.horizon)
            older_ids = IdFilter(_older_ids(warehouse, checkpoint.horizon))
        keys = [plan.key for plan in catalogue.passes]
        withdrawn = records.deliveries.withdrawn_positions()
        decisions = records.decisions.scores_since(
            checkpoint.horizon, rows["transaction_id"], withdrawn
        )
        needs_key = layout.settings.transactions.needs_key
        key = token_key(home, records.deliveries.key_digest()) if needs_key else None
        reader = _reader(home, records, layout, key, ids)
        return cls(
            generation=generation,
            home=home,
            records=records,
            settings=settings,
            reader=reader,
            reading=Reading(
                layout=layout.name,
                mapping_digest=layout.mapping_digest("transactions"),
                key_digest=digest(key) if key else None,
            ),
            columns=columns,
            queries=queries,
            feature_digests=digests,
            wordings={one.name: one.wording for one in built.definitions},
            catalogue=catalogue,
            checkpoint=checkpoint,
            rows=rows,
            ids=IdFilter([rows["transaction_id"], decisions["transaction_id"]]),
            older_ids=older_ids,
            by={key: Index(rows, key) for key in ("transaction_id", *keys)},
            decisions=Index(decisions.rechunk(), "transaction_id"),
            clearings=clearings.drop("matched_by"),
            unnamed_clearings=clearings.filter(pl.col("matched_by").ne_missing("id")),
            labeller=labeller,
            verdicts=verdicts,
            span=span,
            deliveries=loaded,
            features=built.table.drop("occurred_at").schema,
            reused=Index(rows.filter(IS_REUSED).with_columns(GIVEN_ID), "given_id"),
        )


def _check_can_score(built: Features, registry: Registry) -> None:
    """Raises if the home has had a champion, and none can score with today's features."""
    if built.leaks:
        raise FraudError(f"{built.leaks[0]} looks at other rows. Fix it.")
    if not registry.champion() and (cause := registry.why_champion_unusable()):
        raise FraudError(f"{cause} Run `fraud run` first.")


def _older_ids(warehouse: Warehouse, horizon: datetime) -> Iterator[pl.Series]:
    found = warehouse.connection.sql(OLDER_IDS, params={"horizon": horizon})
    return (pl.Series(part[0]) for part in found.to_arrow_reader(IDS_AT_ONCE))


def _reader(
    home: Home, records: Records, layout: Layout, key: str | None, ids: pl.DataFrame
) -> MessageReader:
    def real_key() -> str:
        assert key, "a layout with tokens has a key"
        return key

    forms = {column.name: long_id_forms(column) for column in ids}
    if "transaction_id" not in layout.mapping("transactions").columns:
        # The ids there are our own hashes, of which a few have no letter.
        forms["transaction_id"] = frozenset()
    forms["original_id"] = forms["transaction_id"]
    precedent = Precedent.of(records.deliveries, records.deliveries.in_force("transactions"))
    precedent = replace(precedent, long_id_forms=forms, is_request=True)
    bounds = hard_bounds(bundled.texts(SUITES, home.root))
    exports = records.deliveries.in_force("transactions")
    stored = (column.name for one in exports for column in one.source_columns if column.stored_as)
    return MessageReader(
        layout.with_extra_among(dict.fromkeys(stored)), real_key, precedent, bounds
    )
