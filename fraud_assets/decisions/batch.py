"""Decides each transaction once, with a model that had not seen it and the policy in force."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.decisions.policy.actions import Decider, rule_reasons
from fraud_assets.decisions.policy.stored import with_columns
from fraud_assets.decisions.reasons import decide
from fraud_assets.decisions.scores import write_scores
from fraud_assets.features.table import definitions
from fraud_assets.modeling.windows import Window
from fraud_assets.records.decisions import SCORES, Batch
from fraud_assets.records.journal import wall_clock
from fraud_assets.registry.champions import Registry, load_model
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.warehouse.built_until import current_until, mark_current
from fraud_assets.warehouse.tables import Warehouse

ID, BATCH_ROWS = "transaction_id", 1_000_000
NO_SCORE = {name: pl.lit(None, SCORES[name]) for name in ("score", "reasons")} | {
    "is_alert": pl.lit(False)
}
# The first model scores what only a run's rules have decided. An answer that was given stays.
UNSCORED = """
    select transaction_id, occurred_at from features
    anti join (from scores where score not null or is_live or not $has_model) using (transaction_id)
    where occurred_at >= $start
    order by occurred_at
"""


def score_new_rows(
    warehouse: Warehouse, registry: Registry, policy: ThresholdPolicy, decider: Decider
) -> tuple[int, pl.DataFrame]:
    """Returns how many rows it decided, and all the rows that it wrote to the table `scores`."""
    records, periods = registry.records, list(_periods(registry, decider))
    wordings = {one.name: one.wording for one in definitions(warehouse)}
    recorded_before = write_scores(warehouse, records)
    # A champion that reaches further back than any before has older rows to score.
    start = min((period.start for _, period in periods), default=datetime.max)
    scored_until = current_until(warehouse, "scores", method := digest(start))
    has_model = any(version for version, _ in periods)
    since = max(start, scored_until or start)
    unscored = warehouse.query(UNSCORED, start=since, has_model=has_model)
    for version, period in periods:
        if (own := unscored.filter(period.holds())).is_empty():
            continue
        model = load_model(records, version, policy) if version else None
        for new in _in_batches(warehouse, own):
            scores = (
                decide(model, new, wordings)
                if model
                else new.with_columns(**NO_SCORE)[list(NO_SCORE)]
            )
            read = {*decider.reads, *(model.features if model else ())}
            records.decisions.append(
                Batch(
                    model_version=version,
                    threshold=model and model.threshold,
                    threshold_policy=model and model.manifest.policy.name(),
                ),
                new[ID, "deliveries"].hstack(_with_actions(warehouse, decider, new, scores)),
                new.select(name for name in new.columns if name in read),
            )
    written = pl.concat([recorded_before, write_scores(warehouse, records)])
    mark_current(warehouse, "scores", method)
    warehouse.write("policies", records.policies.table())
    warehouse.write("list_entries", records.lists.table())
    return unscored.height, written


def _periods(registry: Registry, decider: Decider) -> Iterator[tuple[int | None, Window]]:
    """Yields each champion's period. Before there is any, rules and lists decide all of history."""
    yield from ((entry.number, period) for entry, period in registry.periods())
    if not registry.records.models.champions() and (decider.policy.rules or decider.lists.columns):
        yield None, Window(datetime.min, datetime.max)


def _with_actions(
    warehouse: Warehouse, decider: Decider, new: pl.DataFrame, scores: pl.DataFrame
) -> pl.DataFrame:
    rows = with_columns(warehouse, new.hstack(scores), decider.reads)
    decided = scores.hstack(decider.table(rows, wall_clock()))
    by_rules = decided.with_row_index().filter("needs_review", ~pl.col("is_alert"))
    said = [rule_reasons(decider.policy, one) for one in by_rules["rules"].to_list()]
    reasons = by_rules.select("index", reasons=pl.Series(said, dtype=SCORES["reasons"]))
    return decided.with_row_index().update(reasons, on="index").drop("index")


def _in_batches(warehouse: Warehouse, unscored: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Reads these transactions' features a part at a time, which bounds the memory."""
    for part in unscored.iter_slices(BATCH_ROWS):
        first, last = part["occurred_at"][[0, -1]]
        with warehouse.seeing(unscored=part):
            rows = warehouse.query(bundled.sql("marts/unscored_rows"), start=first, end=last)
        yield rows
