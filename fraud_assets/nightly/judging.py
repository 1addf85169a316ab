"""Evaluates the candidate, and decides whether it takes over."""

from datetime import datetime

import polars as pl

from fraud_assets.evaluation.gate import Verdict, gate
from fraud_assets.evaluation.metrics import Metrics
from fraud_assets.evaluation.nightly import CANDIDATE, CHAMPION, Contender, evaluate
from fraud_assets.modeling.windows import (
    IS_COVERED,
    TooLittleData,
    Window,
    evaluation_window,
    label_at,
)
from fraud_assets.nightly import rows
from fraud_assets.nightly.champions import Standing, load_as_of
from fraud_assets.settings import Settings
from fraud_assets.storage.models import ModelEntry, Promotion
from fraud_assets.storage.warehouse import Warehouse

SCORES_OF = """
    from evaluation_scores where model_version = $version order by occurred_at, transaction_id
"""


def evaluate_contenders(
    warehouse: Warehouse, standing: Standing, settings: Settings, label_times: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    try:
        window = evaluation_window(label_times, rows.now(warehouse), settings)
    except TooLittleData:
        window = Window(datetime.min, datetime.min)
    contenders = {
        role: Contender(
            entry.number, load_as_of(standing.records, entry, window.start, settings.threshold)
        )
        for role, entry in _contenders(warehouse, standing).items()
    }
    fitted = [one.model.manifest.training.as_of for one in contenders.values()]
    window = Window(max([window.start, *fitted]), window.end)
    tested = rows.training_rows(warehouse, label_times, window, window.start)
    tested = tested.filter(IS_COVERED).with_columns(label_at(rows.now(warehouse)))
    return evaluate(tested.drop_nulls("is_fraud"), contenders)


def judge_candidate(
    warehouse: Warehouse, standing: Standing, settings: Settings
) -> Promotion | None:
    """Records a verdict. A model gets one, so that no later night undoes a person's choice."""
    entries, models = _contenders(warehouse, standing), standing.records.models
    summary = warehouse.read("evaluation")
    if not (candidate := entries.get(CANDIDATE)):
        return None
    # Assets can be materialised one by one, so `evaluation` may be of other models than these.
    evaluated = summary["model_version"].drop_nulls().to_list()
    if evaluated not in ([], [entry.number for entry in entries.values()]):
        return None
    scores = {
        role: warehouse.query(SCORES_OF, version=entry.number) for role, entry in entries.items()
    }
    tested = gate(scores[CANDIDATE], scores.get(CHAMPION), settings.promotion_tolerance)
    verdict = tested
    if tested.is_promoted and candidate.doubt:
        advice = f"`fraud forget` a wrong file, or else `fraud promote {candidate.number}`"
        verdict = Verdict(False, f"its new labels look spoiled: {candidate.doubt}; {advice}")
    earlier = models.verdicts(candidate.number)
    # It may have lost to a champion that can no longer score.
    is_due_again = earlier and earlier[-1].outcome == "rejected" and CHAMPION not in entries
    if earlier and not (is_due_again and verdict.is_promoted):
        return None
    may_promote = settings.auto_promote and not models.is_held()
    if tested.is_promoted and may_promote:
        standing.put_stand_in_first(candidate)
    figures = summary.filter(role=CANDIDATE).select(Metrics._fields).to_dicts()
    promotion = Promotion(
        version=candidate.number,
        outcome=("promoted" if may_promote else "waiting") if verdict.is_promoted else "rejected",
        reason=verdict.reason,
        metrics={
            name: value for row in figures for name, value in row.items() if value is not None
        },
    )
    return models.promotions.append(promotion)


def _contenders(warehouse: Warehouse, standing: Standing) -> dict[str, ModelEntry]:
    candidate = standing.records.models.entry(
        warehouse.value("select model_version from candidate")
    )
    champion = standing.champion()
    if candidate and (candidate == champion or standing.why_unusable(candidate)):
        candidate = None
    return {role: entry for role, entry in ((CANDIDATE, candidate), (CHAMPION, champion)) if entry}
