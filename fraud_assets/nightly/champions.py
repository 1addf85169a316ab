"""Which model is in charge, and whether the candidate takes over."""

from datetime import datetime
from typing import TYPE_CHECKING

import polars as pl

from fraud_assets.evaluation.nightly import CANDIDATE, CHAMPION, Contender, evaluate, gate
from fraud_assets.modeling.windows import TooLittleData, Window, evaluation_window, label_at
from fraud_assets.nightly import rows
from fraud_assets.settings import Settings
from fraud_assets.storage.models import ModelEntry, Promotion
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

if TYPE_CHECKING:
    from fraud_assets.modeling.model import Model


def load_model(records: Records, version: int) -> "Model":
    from fraud_assets.modeling.model import Model

    return Model.load(records.models.trained.folder_of(version))


def usable_champions(warehouse: Warehouse, records: Records) -> tuple[list[ModelEntry], list[str]]:
    """The champion and those before it; and why any that would come first cannot score."""
    meanings, withdrawn = rows.feature_digests(warehouse), records.deliveries.withdrawn_positions()
    usable: list[ModelEntry] = []
    problems = []
    for entry in records.models.champions():
        if not (cause := entry.why_unusable(meanings, withdrawn)):
            usable.append(entry)
        elif not usable:
            problems.append(f"Model {entry.number} can no longer score: {cause}.")
    return usable, problems[:1]


def evaluate_contenders(
    warehouse: Warehouse, records: Records, settings: Settings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    champion = next(iter(usable_champions(warehouse, records)[0]), None)
    entries = {CANDIDATE: _candidate(warehouse, records), CHAMPION: champion}
    if entries[CANDIDATE] == champion:
        del entries[CANDIDATE]
    present = {role: entry for role, entry in entries.items() if entry}
    try:
        window = evaluation_window(rows.label_times(warehouse), settings)
        window = Window(
            max([window.start, *(entry.as_of for entry in present.values())]), window.end
        )
    except TooLittleData:
        window = Window(datetime.min, datetime.min)
    tested = rows.training_rows(warehouse, window).with_columns(label_at(rows.now(warehouse)))
    contenders = {
        role: Contender(entry.number, load_model(records, entry.number))
        for role, entry in present.items()
    }
    return evaluate(tested.drop_nulls("is_fraud"), contenders)


def promote_if_better(warehouse: Warehouse, records: Records) -> str | None:
    """Judges the evaluated candidate, and says what came of it."""
    candidate, summary = _candidate(warehouse, records), warehouse.read("evaluation")
    if not candidate or candidate in records.models.champions():
        return None
    champions = usable_champions(warehouse, records)[0]
    # Assets can be materialised one by one, so `evaluation` may be of other models than these.
    expected = [entry.number for entry in (candidate, *champions[:1])]
    if summary.height and summary["model_version"].drop_nulls().to_list() != expected:
        return f"model {candidate.number} has not been evaluated yet"
    verdict = gate(summary, has_champion=bool(champions))
    promotion = Promotion(
        version=candidate.number,
        outcome="promoted" if verdict.is_promoted else "rejected",
        reason=verdict.reason,
    )
    last = records.models.last_verdict(candidate.number)
    if not last or last.reason != promotion.reason:
        records.models.promotions.append(promotion)
    return f"{promotion.outcome} model {candidate.number}: {verdict.reason}"


def verdicts(records: Records, usable: list[ModelEntry]) -> pl.DataFrame:
    in_force = records.models.last_verdict(usable[0].number) if usable else None
    columns = pl.Schema(
        {
            "model_version": pl.Int32(),
            "outcome": pl.String(),
            "reason": pl.String(),
            "is_champion": pl.Boolean(),
            "recorded_at": pl.Datetime("us"),
        }
    )
    history = [
        (one.version, one.outcome, one.reason, one == in_force, one.recorded_at)
        for one in records.models.promotions.entries
    ]
    return pl.DataFrame(history, columns, orient="row")


def _candidate(warehouse: Warehouse, records: Records) -> ModelEntry | None:
    if (version := warehouse.value("select model_version from candidate")) is None:
        return None
    entry, withdrawn = records.models.entry(version), records.deliveries.withdrawn_positions()
    return None if entry.why_unusable(rows.feature_digests(warehouse), withdrawn) else entry
