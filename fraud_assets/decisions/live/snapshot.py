"""Holds in memory what live scoring needs from one published warehouse."""

from contextlib import closing
from dataclasses import dataclass, replace

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.database import identifier
from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import CLEANING_COLUMNS, REUSED_ID_SUFFIX
from fraud_assets.decisions.live.index import Index
from fraud_assets.features.build import Features, build_features
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.features.history import label_lists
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
from fraud_assets.warehouse.labels import Coverage, labels_query
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.time_span import TimeSpan

NEWEST_IDS = """
    select columns('^(transaction|card|merchant|customer|device)_id$')::text
    from cleaned_transactions order by occurred_at desc limit 10000
"""
NO_LABELS = "from labels limit 0"
IS_REUSED = pl.col("transaction_id").str.contains(REUSED_ID_SUFFIX)
KEPT = (
    *("transaction_id", "occurred_at", "local_time", "card_id", "merchant_id", "amount"),
    *("type", "category", "response", "is_declined", "merchant_name"),
)
"""The service and the review pages need these columns, besides those that the features read."""
MULTI_SWIPE = "is_multi_swipe"
# A clearing without an authorisation stands in for that, until it comes.
ROWS = """
    select
        {columns},
        settled_amount is not null as is_settled,
        alone.stands_in_for,
        label_columns.is_fraud as column_label
    from cleaned_transactions as transactions
    inner join (select transaction_id{features} from features) using (transaction_id)
    left join ({label_columns}) as label_columns using (transaction_id)
    left join (
        select transaction_id, coalesce(original_id, given_id_of(clearing_id)) as stands_in_for
        from clearings where matched_by is null
    ) as alone using (transaction_id)
"""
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
    rows: pl.DataFrame
    by: dict[str, Index]
    """These find rows by their id, and by the key of each entity."""
    decisions: Index
    reports: pl.DataFrame
    report_gaps: pl.DataFrame
    verdicts: pl.DataFrame
    """The labels in `rows` take account of these verdicts."""
    span: TimeSpan
    coverage: Coverage
    """Here silence extends as far as the reports reach, since later rows are still to come."""
    deliveries: set[int]
    """The warehouse was built from these."""
    no_features: pl.DataFrame
    """This has the columns of the features, and no row."""
    reused: Index
    """This finds the rows whose id has a suffix by the id that they came with."""

    @property
    def carried(self) -> list[str]:
        """Lists the features that later rows read, and that live rows are therefore kept with."""
        swipes = [MULTI_SWIPE] if MULTI_SWIPE in self.catalogue.columns else []
        return [*self.catalogue.carried, *swipes]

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
            reports, gaps = warehouse.read("matched_reports"), warehouse.read("report_gaps")
            span = TimeSpan.of(warehouse, "cleaned_transactions", "occurred_at")
            coverage = Coverage.read(warehouse)
            if coverage.reports_until:
                until = coverage.reports_until - settings.label_delay
                coverage = coverage._replace(silence_until=until)
            verdicts, ids = records.verdicts.table(), warehouse.query(NEWEST_IDS)
            loaded = set(warehouse.read("deliveries")["delivery"])
            rows = _history(warehouse, catalogue, settings, coverage, verdicts)
        keys = [plan.key for plan in catalogue.passes]
        decisions = records.decisions.scores(records.deliveries.withdrawn_positions())
        needs_key = layout.settings.transactions.needs_key
        key = token_key(home, records.deliveries.key_digest()) if needs_key else None
        reader = _reader(home, records, layout, key, ids)
        return cls(
            generation=generation,
            records=records,
            settings=settings,
            reader=reader,
            reading=Reading(
                layout=layout.name,
                mapping_digest=layout.mapping_digest("transactions"),
                key_digest=digest(key) if key else None,
            ),
            columns=few.drop(CLEANING_COLUMNS).schema,
            queries=queries,
            feature_digests=digests,
            wordings={one.name: one.wording for one in built.definitions},
            catalogue=catalogue,
            rows=rows,
            by={key: Index(rows, key) for key in ("transaction_id", *keys)},
            decisions=Index(decisions.rechunk(), "transaction_id"),
            reports=reports,
            report_gaps=gaps,
            verdicts=verdicts,
            span=span,
            coverage=coverage,
            deliveries=loaded,
            no_features=built.table.drop("occurred_at").clear(),
            reused=Index(rows.filter(IS_REUSED).with_columns(GIVEN_ID), "given_id"),
        )


def _check_can_score(built: Features, registry: Registry) -> None:
    """Raises unless a champion can score with the features as they are defined now."""
    if built.leaks:
        raise FraudError(f"{built.leaks[0]} looks at other rows. Fix it.")
    if not registry.champion():
        cause = registry.why_champion_unusable() or "There is no champion to score with."
        raise FraudError(f"{cause} Run `fraud run` first.")


def _history(
    warehouse: Warehouse,
    catalogue: Catalogue,
    settings: Settings,
    coverage: Coverage,
    verdicts: pl.DataFrame,
) -> pl.DataFrame:
    stored = warehouse.comments("cleaned_transactions")
    kept = [name for name in dict.fromkeys([*KEPT, *catalogue.columns]) if name in stored]
    names = [name for name in kept if name != MULTI_SWIPE] + catalogue.carried
    columns = ", ".join(map(identifier, names))
    columns += f", repeats_purchase as {MULTI_SWIPE}" if MULTI_SWIPE in kept else ""
    features = "".join(f", {name}" for name in catalogue.carried)
    labelled = bundled.sql("cleaned/label_columns")
    rows = warehouse.query(ROWS.format(columns=columns, features=features, label_columns=labelled))
    with warehouse.seeing(verdicts=verdicts):
        silence = coverage.silence(settings.label_delay)
        labels = warehouse.query(labels_query(), with_repeats=False, **silence)
    return catalogue.with_keys(rows).hstack([label_lists(rows["transaction_id"], labels)]).rechunk()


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
