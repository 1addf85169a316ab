"""What the service keeps of one published warehouse: enough of each row to be history."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from fraud_assets import bundled
from fraud_assets.database import identifier
from fraud_assets.errors import FraudError
from fraud_assets.features.build import build_features
from fraud_assets.features.history import PASSES, label_lists
from fraud_assets.features.merchant import CARD_INPUTS
from fraud_assets.features.rows import QUERIES, RowQuery, parse_queries
from fraud_assets.ingest.cards import long_id_forms
from fraud_assets.ingest.layouts import layout_of, settings_of
from fraud_assets.ingest.messages import MessageReader
from fraud_assets.ingest.transactions import Precedent
from fraud_assets.nightly.champions import Standing
from fraud_assets.quality.suites import SUITES, hard_bounds
from fraud_assets.settings import Settings
from fraud_assets.storage.generations import newest_name
from fraud_assets.storage.home import Home
from fraud_assets.storage.key import token_key
from fraud_assets.storage.live import Reading
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

KEPT = ("transaction_id", "occurred_at", "card_id", "type", *PASSES["card_id"].reads)
DERIVED = ("local_time", "is_reversal", "reverses_id", "is_multi_swipe")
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


class Index:
    """Finds rows by one column. A dictionary of a million ids would take ten times the memory."""

    def __init__(self, rows: pl.DataFrame, key: str) -> None:
        self.rows, self.key, self._nothing = rows, key, rows.clear()
        hashes = rows[key].hash()
        self._places = hashes.arg_sort().to_numpy()
        self._hashes = hashes.to_numpy()[self._places]

    def find(self, values: Sequence[str]) -> pl.DataFrame:
        wanted = np.unique(pl.Series(values, dtype=pl.String).hash())
        starts, ends = (self._hashes.searchsorted(wanted, side) for side in ("left", "right"))
        places = [self._places[start:end] for start, end in zip(starts, ends, strict=True)]
        if not any(map(len, places)):
            return self._nothing
        found = self.rows[np.concatenate(places)]
        # Different values may share a hash.
        is_exact = set(found[self.key].unique()) <= set(values)
        return found if is_exact else found.filter(found[self.key].is_in(values))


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
            settings, exports = (
                settings_of(home, records),
                records.deliveries.in_force("transactions"),
            )
            if not exports:
                raise FraudError("This home has no transactions. Run `fraud run FILE` first.")
            layout, key_digest = layout_of(home, records), records.deliveries.key_digest()
            key = token_key(home, key_digest) if key_digest else ""
            queries = parse_queries(bundled.texts(QUERIES, home.root))
            few = warehouse.query(FEW_ROWS)
            built = build_features(few, warehouse.query("from labels limit 0"), queries, settings)
            if built.leaks:
                raise FraudError(f"{built.leaks[0]} looks at other rows. Fix it.")
            digests = {one.name: one.digest for one in built.definitions}
            if not (standing := Standing(records, digests)).champion():
                cause = standing.problem() or "There is no champion to score with."
                raise FraudError(f"{cause} Run `fraud run` first.")
            reports = warehouse.query("from raw_labels where known_at is not null")
            verdicts = records.verdicts.table()
            features = [name for name in CARD_INPUTS if name in digests]
            kept = [name for name in KEPT if name in few.columns]
            rows = warehouse.query(
                ROWS.format(
                    columns=", ".join(map(identifier, [*kept, *features])),
                    features="".join(f", {name}" for name in features),
                )
            )
            # The warehouse's own labels stop at its newest transaction, and later ones are to come.
            warehouse.connection.register("verdicts", verdicts)
            labels = warehouse.query(
                bundled.sql("cleaned/labels"),
                label_delay=settings.label_delay,
                silence_until=reports["known_at"].max(),
            )
        rows = rows.hstack([label_lists(rows["transaction_id"], labels)]).rechunk()
        keys = [key for key in PASSES if rows[key].count()]
        forms = {name: long_id_forms(rows[name].tail(10_000)) for name in ("transaction_id", *keys)}
        if "transaction_id" not in layout.mapping("transactions").columns:
            # The ids there are our own hashes, of which a few have no letter.
            forms["transaction_id"] = frozenset()
        precedent = replace(Precedent.of(exports), long_id_forms=forms)
        bounds = hard_bounds(bundled.texts(SUITES, home.root))
        decisions = records.decisions.scores(records.deliveries.withdrawn_positions()).rechunk()
        return cls(
            generation,
            records,
            settings,
            MessageReader(layout, lambda: key, precedent, bounds),
            Reading(
                layout=layout.name,
                mapping_digest=layout.mapping_digest("transactions"),
                key_digest=key_digest,
            ),
            few.drop(DERIVED).schema,
            queries,
            digests,
            {one.name: one.description for one in built.definitions},
            rows,
            {key: Index(rows, key) for key in ("transaction_id", *keys)},
            keys,
            Index(decisions, "transaction_id"),
            reports,
            verdicts,
            rows.select(pl.max("occurred_at")).item(),
        )
