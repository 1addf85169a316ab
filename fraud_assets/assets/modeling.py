"""From features to a champion."""

from fraud_assets.assets.loading import features, training_set
from fraud_assets.assets.run import Run
from fraud_assets.assets.step import Check, Outcome, step
from fraud_assets.evaluation.nightly import HEADLINE, before_and_after
from fraud_assets.nightly.champions import HELD
from fraud_assets.nightly.judging import evaluate_contenders, judge_candidate
from fraud_assets.nightly.registering import begin_update, update_registry
from fraud_assets.nightly.training import train
from fraud_assets.nightly.webhook import News
from fraud_assets.storage.models import Promotion

ENOUGH_FRAUDS = Check(
    "enough_frauds", "There are enough known frauds to train on.", is_warning=True
)
TRAINING_SUCCEEDED = Check("training_succeeded", "Training ran without an error.")
CHAMPION_IN_PLACE = Check(
    "champion_in_place", "The last model to be promoted can score.", is_warning=True
)
NOT_REJECTED = Check("not_rejected", "The gate has not rejected the newest model.", is_warning=True)
MIRRORED = Check("mirrored", "MLflow holds what the records hold.", is_warning=True)


@step(
    reads=[features, training_set],
    checks=[ENOUGH_FRAUDS, TRAINING_SUCCEEDED],
    kinds=["xgboost", "scikitlearn"],
)
def candidate(run: Run) -> Outcome:
    """Fitted on all that is known now. Its twin is fitted as of the days that test it."""
    attempt = train(
        run.warehouse,
        run.standing,
        run.settings,
        run.label_times,
        method=run.fingerprints.of_method("candidate"),
        retrain=run.options.retrain,
    )
    # A run that only scores must not hide that the night's training failed.
    if attempt.outcome != "skipped" or not run.warehouse.has("candidate"):
        run.warehouse.write("candidate", attempt.table())
    shortage = [attempt.message] if attempt.outcome == "too little data" else []
    failure = [attempt.message] if attempt.outcome == "failed" else []
    return Outcome(
        attempt.message,
        [
            ENOUGH_FRAUDS.result(shortage, "There are."),
            TRAINING_SUCCEEDED.result(failure, "No error."),
        ],
        news=[News("run_failed", text) for text in failure],
    )


@step(reads=[features, candidate], page="model.html")
def evaluation(run: Run) -> Outcome:
    """A model that has seen those days is tested by its twin. Also writes `evaluation_scores`."""
    summary, scored = evaluate_contenders(
        run.warehouse, run.standing, run.settings, run.label_times
    )
    run.warehouse.write("evaluation", summary)
    run.warehouse.write("evaluation_scores", scored)
    figures = summary.select(HEADLINE).row(0, named=True) if summary.height else {}
    return Outcome(before_and_after(summary), metadata=figures)


@step(reads=[features, evaluation], checks=[CHAMPION_IN_PLACE, NOT_REJECTED], page="model.html")
def champion(run: Run) -> Outcome:
    """A candidate takes over unless it tests worse beyond chance, or its labels look spoiled."""
    standing, models = run.standing, run.records.models
    lost = standing.problem()
    # The run that follows a person's choice must not undo it.
    verdict = None if run.options.change else judge_candidate(run.warehouse, standing, run.settings)
    models.prune()
    run.warehouse.write("champion", standing.history())
    if "registry" in run.selected:
        begin_update(run.home, run.warehouse, standing, run.settings.threshold)
    changes = [verdict.message] if verdict else []
    entry = standing.champion()
    state = f"Model {entry.number} is the champion." if entry else "No champion, so no scores."
    summary = " ".join(filter(None, [lost, *changes, state, HELD if models.is_held() else None]))
    last = models.promotions.entries[-1:]
    rejections = [one.message for one in last if one.outcome == "rejected"]
    is_in_place = entry and not standing.problem()
    return Outcome(
        summary,
        [
            CHAMPION_IN_PLACE.result([] if is_in_place else [summary], summary),
            NOT_REJECTED.result(rejections, "It has not."),
        ],
        {"model_version": entry.number if entry else None},
        changes=changes,
        news=_news_of(verdict, models.promotions.entries[:-1]) if verdict else [],
    )


@step(reads=[features, champion], checks=[MIRRORED], kinds=["mlflow"], is_last=True)
def registry(run: Run) -> Outcome:
    """Mirrors the models into MLflow, where the alias `champion` follows the records."""
    problem = update_registry(run.home, run.warehouse, run.standing, run.settings.threshold)
    summary = problem or f"{len(run.records.models.trained.entries)} in MLflow"
    return Outcome(summary, [MIRRORED.result([problem] if problem else [], summary)])


def _news_of(verdict: Promotion, earlier: list[Promotion]) -> list[News]:
    """Rejections go on until their cause is mended, so only the first is told."""
    if verdict.outcome != "rejected":
        return [News("promotion", verdict.message)]
    is_known = earlier and earlier[-1].outcome == "rejected"
    return [] if is_known else [News("model_rejected", verdict.message)]
