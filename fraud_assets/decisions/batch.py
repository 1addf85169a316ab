"""Scores each transaction once, with a model that had not seen it."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.decisions.reasons import decide
from fraud_assets.decisions.scores import write_scores
from fraud_assets.features.table import definitions
from fraud_assets.records.decisions import Batch
from fraud_assets.registry.champions import Registry, load_model
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.warehouse.built_until import current_until, mark_current
from fraud_assets.warehouse.tables import Warehouse

BATCH_ROWS = 1_000_000
UNSCORED = """
    select transaction_id, occurred_at from features anti join scores using (transaction_id)
    where occurred_at >= $start
    order by occurred_at
"""


def score_new_rows(
    warehouse: Warehouse, registry: Registry, policy: ThresholdPolicy
) -> tuple[int, pl.DataFrame]:
    """Returns how many rows it scored, and all the rows that it wrote to the table `scores`."""
    records, periods = registry.records, list(registry.periods())
    wordings = {one.name: one.wording for one in definitions(warehouse)}
    recorded_before = write_scores(warehouse, records)
    # A champion that reaches further back than any before has older rows to score.
    start = min((period.start for _, period in periods), default=datetime.max)
    scored_until = current_until(warehouse, "scores", method := digest(start))
    unscored = warehouse.query(UNSCORED, start=max(start, scored_until or start))
    for entry, period in periods:
        if (own := unscored.filter(period.holds())).is_empty():
            continue
        model = load_model(records, entry.number, policy)
        for new in _in_batches(warehouse, own):
            records.decisions.append(
                Batch(
                    model_version=entry.number,
                    threshold=model.threshold,
                    threshold_policy=model.manifest.policy.name(),
                ),
                new.select("transaction_id", "deliveries").hstack(decide(model, new, wordings)),
                new.select("transaction_id", *model.features),
            )
    written = pl.concat([recorded_before, write_scores(warehouse, records)])
    mark_current(warehouse, "scores", method)
    return unscored.height, written


def _in_batches(warehouse: Warehouse, unscored: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Reads these transactions' features a part at a time, which bounds the memory."""
    for part in unscored.iter_slices(BATCH_ROWS):
        first, last = part["occurred_at"][[0, -1]]
        with warehouse.seeing(unscored=part):
            rows = warehouse.query(bundled.sql("marts/unscored_rows"), start=first, end=last)
        yield rows
