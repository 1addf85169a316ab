"""Scores each transaction once, with a model that had not seen it."""

from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.decisions.reasons import decide
from fraud_assets.features.table import definitions
from fraud_assets.records.decisions import Batch
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry, load_model
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.warehouse.tables import Warehouse

UNSCORED_TIMES = """
    select occurred_at from features anti join decided using (transaction_id)
    where occurred_at >= $start
"""


def score_new_rows(warehouse: Warehouse, registry: Registry, policy: ThresholdPolicy) -> int:
    records = registry.records
    wordings = {one.name: one.wording for one in definitions(warehouse)}
    scored, periods = 0, list(registry.periods())
    start = min((period.start for _, period in periods), default=datetime.max)
    with warehouse.seeing(decided=_decided(records).select("transaction_id")):
        times = warehouse.query(UNSCORED_TIMES, start=start)
        for entry, period in periods:
            if not (first := times.filter(period.holds())["occurred_at"].min()):
                continue
            new = warehouse.query(bundled.sql("marts/unscored_rows"), start=first, end=period.end)
            model = load_model(records, entry.number, policy)
            records.decisions.append(
                Batch(
                    model_version=entry.number,
                    threshold=model.threshold,
                    threshold_policy=model.manifest.policy.name(),
                ),
                new.select("transaction_id", "deliveries").hstack(decide(model, new, wordings)),
                new.select("transaction_id", *model.features),
            )
            scored += new.height
    return scored


def write_scores(warehouse: Warehouse, records: Records) -> pl.DataFrame:
    decided = _decided(records)
    with warehouse.seeing(decided=decided.select("transaction_id")):
        ids = warehouse.query(
            "select transaction_id from features semi join decided using (transaction_id)"
        )
    scores = decided.join(ids, on="transaction_id", how="semi", maintain_order="left")
    warehouse.write("scores", scores)
    return scores


def _decided(records: Records) -> pl.DataFrame:
    return records.decisions.scores(records.deliveries.withdrawn_positions())
