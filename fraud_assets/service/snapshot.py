"""What the service keeps of one published warehouse: enough of each row to be history."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from fraud_assets import bundled
from fraud_assets.errors import FraudError
from fraud_assets.features.build import Features, build_features
from fraud_assets.features.history import PASSES, label_lists
from fraud_assets.features.merchant import CARD_INPUTS
from fraud_assets.features.rows import QUERIES, RowQuery, parse_queries
from fraud_assets.ingest.cards import long_id_forms
from fraud_assets.ingest.layouts import Layout, layout_of, settings_of
from fraud_assets.ingest.messages import MessageReader
from fraud_assets.ingest.transactions import Precedent
from fraud_assets.nightly.champions import Standing
from fraud_assets.quality.suites import SUITES, hard_bounds
from fraud_assets.schema import CLEANING_COLUMNS
from fraud_assets.service.index import Index
from fraud_assets.settings import Settings
from fraud_assets.storage.generations import newest_name
from fraud_assets.storage.home import Home
from fraud_assets.storage.key import token_key
from fraud_assets.storage.live import Reading
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

KEPT = ("transaction_id", "occurred_at", "card_id", "type", *PASSES["card_id"].reads)
ROWS = """
    select {columns}, label_columns.is_fraud as column_label
    from cleaned_transactions as transactions
    inner join (select transaction_id{features} from features) using (transaction_id)
    left join (
        select transaction_id, arg_max(is_fraud, (delivery, line)) as is_fraud
        from raw_labels where known_at is null group by transaction_id
    ) as label_columns using (transaction_id)
"""
# Enough for every feature to exist, as it does on all rows.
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
    """Of a mapped transaction."""
    queries: list[RowQuery]
    feature_digests: dict[str, str]
    descriptions: dict[str, str]
    rows: pl.DataFrame
    by: dict[str, Index]
    keys: list[str]
    """Those of card and merchant that the layout has."""
    decisions: Index
    reports: pl.DataFrame
    verdicts: pl.DataFrame
    """Those that `labels` in `rows` take account of."""
    now: datetime

    @classmethod
    def load(cls, home: Home) -> "Snapshot":
        generation = newest_name(home)
        with closing(Warehouse.published(home, needs="features")) as warehouse:
            records = Records(home)
            layout = layout_of(home, records)
            settings, few = settings_of(home, records), warehouse.query(FEW_ROWS)
            queries = parse_queries(bundled.texts(QUERIES, home.root))
            built = build_features(few, warehouse.query("from labels limit 0"), queries, settings)
            digests = {one.name: one.digest for one in built.definitions}
            _check_can_score(built, Standing(records, digests))
            reports = warehouse.query("from raw_labels where known_at is not null")
            verdicts = records.verdicts.table()
            rows = _history(warehouse, [*few.columns, *digests], settings, reports, verdicts)
        keys = [key for key in PASSES if rows[key].count()]
        decisions = records.decisions.scores(records.deliveries.withdrawn_positions())
        reader = _reader(home, records, layout, rows.select("transaction_id", *keys))
        return cls(
            generation=generation,
            records=records,
            settings=settings,
            reader=reader,
            reading=Reading(
                layout=reader.layout.name,
                mapping_digest=reader.layout.mapping_digest("transactions"),
                key_digest=records.deliveries.key_digest(),
            ),
            columns=few.drop(CLEANING_COLUMNS).schema,
            queries=queries,
            feature_digests=digests,
            descriptions={one.name: one.description for one in built.definitions},
            rows=rows,
            by={key: Index(rows, key) for key in ("transaction_id", *keys)},
            keys=keys,
            decisions=Index(decisions.rechunk(), "transaction_id"),
            reports=reports,
            verdicts=verdicts,
            now=rows.select(pl.max("occurred_at")).item(),
        )


def _check_can_score(built: Features, standing: Standing) -> None:
    """With the features as they are defined now, which may be since the last run."""
    if built.leaks:
        raise FraudError(f"{built.leaks[0]} looks at other rows. Fix it.")
    if not standing.champion():
        cause = standing.problem() or "There is no champion to score with."
        raise FraudError(f"{cause} Run `fraud run` first.")


def _history(
    warehouse: Warehouse,
    available: Sequence[str],
    settings: Settings,
    reports: pl.DataFrame,
    verdicts: pl.DataFrame,
) -> pl.DataFrame:
    columns = ", ".join(name for name in (*KEPT, *CARD_INPUTS) if name in available)
    features = "".join(f", {name}" for name in CARD_INPUTS if name in available)
    rows = warehouse.query(ROWS.format(columns=columns, features=features))
    # The warehouse's own labels stop at its newest transaction, and later ones are to come.
    with warehouse.seeing(verdicts=verdicts):
        labels = warehouse.query(
            bundled.sql("cleaned/labels"),
            label_delay=settings.label_delay,
            silence_until=reports["known_at"].max(),
        )
    return rows.hstack([label_lists(rows["transaction_id"], labels)]).rechunk()


def _reader(home: Home, records: Records, layout: Layout, ids: pl.DataFrame) -> MessageReader:
    key_digest = records.deliveries.key_digest()
    key = token_key(home, key_digest) if key_digest else ""
    forms = {column.name: long_id_forms(column) for column in ids.tail(10_000)}
    if "transaction_id" not in layout.mapping("transactions").columns:
        # The ids there are our own hashes, of which a few have no letter.
        forms["transaction_id"] = frozenset()
    precedent = Precedent.of(records.deliveries.in_force("transactions"))
    bounds = hard_bounds(bundled.texts(SUITES, home.root))
    return MessageReader(layout, lambda: key, replace(precedent, long_id_forms=forms), bounds)
