"""Stores what old transactions amount to, so that a night and the service need not read them.

For each entity, a checkpoint keeps the few old rows that an operator still looks at, and what
the others add up to. The same passes then run over it and the rows that came after it.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base.database import identifier
from fraud_assets.base.digest import digest
from fraud_assets.features.catalogue import Catalogue, Pass
from fraud_assets.features.codes import Codes, seconds_of_time
from fraud_assets.features.feature import Definition
from fraud_assets.features.history import (
    Shard,
    after,
    by_key,
    history_inputs,
    label_lists,
    over_shards,
)
from fraud_assets.settings import Settings
from fraud_assets.warehouse.labels import Coverage
from fraud_assets.warehouse.tables import Warehouse

TABLE, ID = "feature_checkpoint", "transaction_id"
COLUMNS = pl.Schema(
    {"key": pl.String(), "rows": pl.Binary(), "horizon": pl.Datetime("us"), "digest": pl.String()}
)
DISPUTES_END = timedelta(days=120)
"""Few rows are reported later than this, and only their keys have to be read again."""
LEAST_STEP_ROWS, MOST_STEP_ROWS = 500_000, 1_500_000
"""A checkpoint moves on only when that saves time, and in steps that fit in memory."""
ALL_LABELS = "select transaction_id, is_fraud, known_at from labels"
BETWEEN = "occurred_at >= $start and occurred_at < $end"
NTH_TIME = f"select occurred_at from cleaned_transactions where {BETWEEN} limit 1 offset $rows"


@dataclass(frozen=True)
class Checkpoint:
    catalogue: Catalogue
    meaning: str
    """A stored checkpoint is of no use once this digest of the passes has changed."""
    horizon: datetime = datetime.min
    rows: Mapping[str, pl.DataFrame] | None = None
    """By each pass's key, these stand for the transactions before the horizon."""

    @classmethod
    def read(
        cls,
        warehouse: Warehouse,
        catalogue: Catalogue,
        defined: Mapping[str, Definition],
        unchanged_until: datetime = datetime.max,
    ) -> "Checkpoint":
        """Returns the stored checkpoint or, if that does not hold, an empty one."""
        plans = [(one.key, one.plan.digest()) for one in catalogue.passes]
        meaning = digest(plans, [one.digest for one in defined.values()])
        holding = f"from {TABLE} where digest = $meaning and horizon <= $until"
        if not warehouse.has(TABLE):
            return cls(catalogue, meaning)
        if (stored := warehouse.query(holding, meaning=meaning, until=unchanged_until)).is_empty():
            return cls(catalogue, meaning)
        rows = {key: pl.read_parquet(content) for key, content in stored["key", "rows"].rows()}
        return cls(catalogue, meaning, stored["horizon"][0], rows)

    def write(self, warehouse: Warehouse) -> None:
        stored = []
        for key, rows in (self.rows or {}).items():
            rows.write_parquet(content := io.BytesIO())
            stored.append((key, content.getvalue(), self.horizon, self.meaning))
        warehouse.write(TABLE, pl.DataFrame(stored, COLUMNS, orient="row"))

    def with_new_labels(self, warehouse: Warehouse) -> "Checkpoint":
        """Takes in the old rows' labels that became known after the horizon.

        If such a row has been summed up already, the checkpoint of its key is made anew.
        """
        if not self.rows:
            return self
        labels = warehouse.query(f"{ALL_LABELS} where known_at >= $horizon", horizon=self.horizon)
        recent = f"select {ID} from cleaned_transactions where occurred_at >= $horizon"
        late = labels.join(warehouse.query(recent, horizon=self.horizon), on=ID, how="anti")
        with warehouse.seeing(late=late):
            labelled = warehouse.query(f"from cleaned_transactions semi join late using ({ID})")
        labelled, rows = self.catalogue.with_keys(labelled), {}
        for plan in self.catalogue.passes:
            old = self.rows[plan.key]
            settled = old.select(ID, "labels").explode("labels", empty_as_null=False)
            settled = settled.unnest("labels").filter(pl.col("known_at") < self.horizon)
            rows[plan.key] = old.with_columns(label_lists(old[ID], pl.concat([settled, late])))
            if (missed := labelled.drop_nulls(plan.key).join(old, on=ID, how="anti")).height:
                whole = self._of_keys(warehouse, plan, missed)
                others = rows[plan.key].join(missed, on=plan.key, how="anti", maintain_order="left")
                rows[plan.key] = pl.concat([others, summed_up(whole, plan, self.horizon)])
        return replace(self, rows=rows)

    def moved_on(self, warehouse: Warehouse, settings: Settings) -> "Checkpoint":
        """Returns the checkpoint as near to the newest transaction as late reports allow."""
        now = Coverage.read(warehouse).now_at
        if not now or not self.catalogue.passes:
            return self
        last = now - max(DISPUTES_END, 2 * settings.label_delay)
        last, moved = last.replace(microsecond=0), self
        while warehouse.value(NTH_TIME, start=moved.horizon, end=last, rows=LEAST_STEP_ROWS):
            far = warehouse.value(NTH_TIME, start=moved.horizon, end=last, rows=MOST_STEP_ROWS)
            end = far.replace(microsecond=0) + timedelta(seconds=1) if far else last
            moved = moved._moved_to(end, warehouse)
        return moved

    def _moved_to(self, end: datetime, warehouse: Warehouse) -> "Checkpoint":
        stored = stored_rows(warehouse, self.catalogue, BETWEEN, start=self.horizon, end=end)
        new = history_inputs(self.catalogue, *stored)
        rows = {
            plan.key: summed_up(after(self.of(plan), new, plan), plan, end)
            for plan in self.catalogue.passes
        }
        return replace(self, horizon=end, rows=rows)

    def of(self, plan: Pass) -> pl.DataFrame | None:
        return self.rows[plan.key] if self.rows else None

    def _of_keys(self, warehouse: Warehouse, plan: Pass, rows: pl.DataFrame) -> pl.DataFrame:
        with warehouse.seeing(wanted=rows.select(plan.per).unique()):
            condition = f"occurred_at < $end and {has_wanted_key(plan)}"
            stored = stored_rows(warehouse, self.catalogue, condition, end=self.horizon)
        return after(None, history_inputs(self.catalogue, *stored), plan)


def has_wanted_key(plan: Pass) -> str:
    """Returns the condition that one of `transactions` has the key of a row of `wanted`."""
    names = map(identifier, plan.per)
    same = " and ".join(f"wanted.{one} is not distinct from transactions.{one}" for one in names)
    return f"exists (from wanted where {same})"


def stored_rows(
    warehouse: Warehouse, catalogue: Catalogue, condition: str, **parameters: object
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns what the passes read of some transactions, in order, and their labels.

    A row that is in `features` already comes with its carried features.
    """
    read = dict.fromkeys([ID, "occurred_at", "repeats_purchase", *catalogue.columns])
    rows = warehouse.query(
        f"select {', '.join(map(identifier, read))} from cleaned_transactions as transactions "
        f"where {condition} order by occurred_at, {ID}",
        **parameters,
    )
    start, end = rows["occurred_at"].min(), rows["occurred_at"].max()
    with warehouse.seeing(found=rows.select(ID)):
        of_found = f"semi join found using ({ID}) where"
        labels = warehouse.query(f"{ALL_LABELS} {of_found} known_at >= $start", start=start)
        if catalogue.carried:
            carried = warehouse.query(
                f"select {', '.join([ID, *catalogue.carried])} from features "
                f"{of_found} occurred_at between $start and $end",
                start=start,
                end=end,
            )
            rows = rows.join(carried, on=ID, how="left", maintain_order="left")
    return rows, labels


def summed_up(rows: pl.DataFrame, plan: Pass, horizon: datetime) -> pl.DataFrame:
    def kept(shard: Shard) -> pl.DataFrame:
        return shard.timeline.checkpoint(shard.rows, seconds_of_time(horizon))

    return pl.concat(over_shards(rows, *by_key(rows[plan.key]), plan, Codes(), kept))
