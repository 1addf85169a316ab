"""Keeps the table `scores` in line with the recorded decisions."""

from datetime import datetime

import polars as pl

from fraud_assets.records.decisions import SCORES, Batch
from fraud_assets.records.records import Records
from fraud_assets.warehouse.built_until import current_until, mark_current, note_change
from fraud_assets.warehouse.fingerprints import code_digest
from fraud_assets.warehouse.tables import Warehouse

BATCHES = pl.Schema(
    {"batch": pl.Int32(), "recorded_at": pl.Datetime("us"), "unmatched_ids": pl.List(pl.String)}
)
MATCHED = (
    "select transaction_id, occurred_at from features semi join decided using (transaction_id)"
)
DECIDED_BEFORE = "select 1 from scores semi join decided using (transaction_id) limit 1"
UNMATCHED = "select unnest(unmatched_ids) as transaction_id from decision_batches"
MATCHED_SINCE = f"select 1 from features semi join ({UNMATCHED}) using (transaction_id) limit 1"


def write_scores(warehouse: Warehouse, records: Records) -> pl.DataFrame:
    """Appends the new batches if it can, or else writes the table whole. Returns what it wrote."""
    batches, method = records.decisions.batches.entries, code_digest("scores")
    withdrawn, scores = records.deliveries.withdrawn_positions(), records.decisions.scores_of
    new = _new_batches(warehouse, batches, method)
    if new == []:
        return pl.DataFrame(schema=SCORES)
    if new is None or _is_any_decided(warehouse, decided := scores(new, withdrawn)):
        new, decided = batches, scores(batches, withdrawn)
        warehouse.write("scores", pl.DataFrame(schema=SCORES))
        warehouse.write("decision_batches", pl.DataFrame(schema=BATCHES))
        _note_new_scores(warehouse, None)
    written = _append(warehouse, new, decided)
    mark_current(warehouse, "decision_batches", method)
    return written


def _new_batches(warehouse: Warehouse, batches: list[Batch], method: str) -> list[Batch] | None:
    """Returns the batches that the table lacks, or None if its rows cannot all stay."""
    if not current_until(warehouse, "decision_batches", method) or warehouse.value(MATCHED_SINCE):
        return None
    taken = warehouse.query("select batch, recorded_at from decision_batches").rows()
    is_kept = taken == [(one.number, one.recorded_at) for one in batches[: len(taken)]]
    return batches[len(taken) :] if is_kept else None


def _is_any_decided(warehouse: Warehouse, decided: pl.DataFrame) -> bool:
    """The service may answer for a row that a run has scored, and its answer then counts."""
    ids = pl.concat([decided.select("transaction_id"), warehouse.query(UNMATCHED)])
    with warehouse.seeing(decided=ids):
        return ids.n_unique() < ids.height or bool(warehouse.value(DECIDED_BEFORE))


def _append(warehouse: Warehouse, batches: list[Batch], decided: pl.DataFrame) -> pl.DataFrame:
    """A decision whose id is no transaction's, such as a joined clearing's, is set aside."""
    with warehouse.seeing(decided=decided.select("transaction_id")):
        matched = warehouse.query(MATCHED)
    is_matched = decided["transaction_id"].is_in(matched["transaction_id"].implode())
    warehouse.append("scores", scores := decided.filter(is_matched).drop("batch"))
    unmatched = decided.filter(~is_matched).group_by("batch").agg(unmatched_ids="transaction_id")
    taken = pl.DataFrame(
        [(one.number, one.recorded_at, None) for one in batches], BATCHES, orient="row"
    )
    warehouse.append("decision_batches", taken.update(unmatched, on="batch"))
    if matched.height:
        _note_new_scores(warehouse, matched.select(pl.min("occurred_at")).item())
    return scores


def _note_new_scores(warehouse: Warehouse, first_at: datetime | None) -> None:
    note_change(warehouse, first_at, except_for="daily_labels")
