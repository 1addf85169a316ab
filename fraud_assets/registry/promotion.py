"""Evaluates the candidate, and decides whether it takes over."""

from datetime import datetime

import polars as pl

from fraud_assets.evaluation.contenders import CANDIDATE, CHAMPION, Contender, evaluate
from fraud_assets.evaluation.metrics import Metrics
from fraud_assets.modeling.training_rows import newest_evaluation_window, training_rows
from fraud_assets.modeling.windows import (
    IS_COVERED,
    TooLittleData,
    Window,
    label_at,
)
from fraud_assets.records.models import ModelEntry, Promotion
from fraud_assets.registry.champions import Registry, load_as_of
from fraud_assets.registry.gate import GateResult, gate
from fraud_assets.settings import Settings
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.tables import Warehouse

SCORES_OF = """
    from evaluation_scores where model_version = $version order by occurred_at, transaction_id
"""


def write_evaluation(warehouse: Warehouse, registry: Registry, settings: Settings) -> pl.DataFrame:
    try:
        window = newest_evaluation_window(warehouse, settings)
    except TooLittleData:
        window = Window(datetime.min, datetime.min)
    contenders = {
        role: Contender(
            entry.number, load_as_of(registry.records, entry, window.start, settings.threshold)
        )
        for role, entry in _contenders(warehouse, registry).items()
    }
    fitted = [one.model.manifest.training.as_of for one in contenders.values()]
    window = Window(max([window.start, *fitted]), window.end)
    tested = training_rows(warehouse, window, window.start)
    tested = tested.filter(IS_COVERED).with_columns(label_at(clock.now(warehouse)))
    summary, scored = evaluate(tested.drop_nulls("is_fraud"), contenders)
    warehouse.write("evaluation", summary)
    warehouse.write("evaluation_scores", scored)
    return summary


def judge_candidate(
    warehouse: Warehouse, registry: Registry, settings: Settings
) -> Promotion | None:
    """Records the gate's outcome once for each model, so that no night undoes a person's choice."""
    entries, models = _contenders(warehouse, registry), registry.records.models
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
    result = tested
    if tested.is_promoted and candidate.doubt:
        suspect = _suspect_file(registry, entries.get(CHAMPION))
        advice = f"`fraud forget` a wrong file{suspect}, or else `fraud promote {candidate.number}`"
        result = GateResult(False, f"its new labels look spoiled: {candidate.doubt}; {advice}")
    earlier = models.outcomes(candidate.number)
    # A rejected candidate may have lost to a champion that can no longer score.
    is_due_again = earlier and earlier[-1].outcome == "rejected" and CHAMPION not in entries
    if earlier and not (is_due_again and result.is_promoted):
        return None
    may_promote = settings.auto_promote and not models.is_held()
    if tested.is_promoted and may_promote:
        registry.put_stand_in_first(candidate)
    figures = summary.filter(role=CANDIDATE).select(Metrics._fields).to_dicts()
    promotion = Promotion(
        version=candidate.number,
        outcome=("promoted" if may_promote else "waiting") if result.is_promoted else "rejected",
        reason=result.reason,
        metrics={
            name: value for row in figures for name, value in row.items() if value is not None
        },
    )
    return models.promotions.append(promotion)


def _suspect_file(registry: Registry, champion: ModelEntry | None) -> str:
    """Names the largest file of reports that the champion has not learnt from."""
    seen = champion.deliveries if champion else []
    reports = registry.records.deliveries.in_force("reports")
    unseen = sorted((one.rows_accepted, one.file) for one in reports if one.position not in seen)
    return f" (the most new reports are in {unseen[-1][1]})" if unseen else ""


def _contenders(warehouse: Warehouse, registry: Registry) -> dict[str, ModelEntry]:
    candidate = registry.records.models.entry(
        warehouse.value("select model_version from candidate")
    )
    champion = registry.champion()
    if candidate and (candidate == champion or registry.why_unusable(candidate)):
        candidate = None
    return {role: entry for role, entry in ((CANDIDATE, candidate), (CHAMPION, champion)) if entry}
