"""Scores each transaction once, with a model that had not seen it."""

from datetime import date, datetime

import polars as pl

from fraud_assets import bundled
from fraud_assets.modeling.reasons import decide
from fraud_assets.nightly import rows
from fraud_assets.nightly.champions import Standing, load_model
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.storage.decisions import Batch
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

BY_RISK = "order by score desc, transaction_id"
UNSCORED_TIMES = """
    select occurred_at from features anti join decided using (transaction_id)
    where occurred_at >= $start
"""


def score_new_rows(warehouse: Warehouse, standing: Standing, policy: ThresholdPolicy) -> int:
    records = standing.records
    descriptions = {one.name: one.description for one in rows.definitions(warehouse)}
    scored, periods = 0, list(standing.periods())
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
                new.select("transaction_id", "deliveries").hstack(decide(model, new, descriptions)),
                new.select("transaction_id", *model.features),
            )
            scored += new.height
    return scored


def all_scores(warehouse: Warehouse, records: Records) -> pl.DataFrame:
    decided = _decided(records)
    with warehouse.seeing(decided=decided.select("transaction_id")):
        ids = warehouse.query(
            "select transaction_id from features semi join decided using (transaction_id)"
        )
    return decided.join(ids, on="transaction_id", how="semi", maintain_order="left")


def alerts_of_day(warehouse: Warehouse, day: date) -> pl.DataFrame:
    return warehouse.query(f"from alerts where day = $day {BY_RISK}", day=day)


def newest_alerts(warehouse: Warehouse) -> pl.DataFrame:
    """All since the last whole day began and all of the last 24 hours, so no night omits any."""
    return warehouse.query(
        f"from alerts where day >= $day or occurred_at + interval 1 day > $now {BY_RISK}",
        day=rows.last_whole_day(warehouse),
        now=rows.now(warehouse),
    )


def _decided(records: Records) -> pl.DataFrame:
    return records.decisions.scores(records.deliveries.withdrawn_positions())
