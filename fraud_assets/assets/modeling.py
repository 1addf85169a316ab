"""From features to a champion."""

from fraud_assets.assets.loading import features, training_set
from fraud_assets.assets.run import Run
from fraud_assets.assets.step import Check, Outcome, step
from fraud_assets.evaluation.nightly import CANDIDATE, CHAMPION
from fraud_assets.nightly import champions, training

ENOUGH_FRAUDS = Check(
    "enough_frauds", "There are enough known frauds to train on.", is_warning=True
)
TRAINING_SUCCEEDED = Check("training_succeeded", "Training ran without an error.")
CHAMPION_IN_PLACE = Check(
    "champion_in_place", "There is a champion that can score.", is_warning=True
)
HEADLINE = ("average_precision", "roc_auc", "precision", "recall", "f2")


@step(
    reads=[features, training_set],
    checks=[ENOUGH_FRAUDS, TRAINING_SUCCEEDED],
    kinds=["xgboost", "scikitlearn"],
)
def candidate(run: Run) -> Outcome:
    """Fitted on what was known at the start of the newest days whose labels are in."""
    attempt = training.train(run.warehouse, run.records, run.settings, retrain=run.options.retrain)
    run.warehouse.write("candidate", attempt.table())
    problem = [attempt.message]
    return Outcome(
        attempt.message,
        [
            ENOUGH_FRAUDS.result(problem * (attempt.outcome == "too little data"), "There are."),
            TRAINING_SUCCEEDED.result(problem * (attempt.outcome == "failed"), "No error."),
        ],
    )


@step(reads=[features, candidate], kinds=["duckdb"])
def evaluation(run: Run) -> Outcome:
    """None of the models was fitted on those days. Also writes `evaluation_scores`."""
    summary, scored = champions.evaluate_contenders(run.warehouse, run.records, run.settings)
    run.warehouse.write("evaluation", summary)
    run.warehouse.write("evaluation_scores", scored)
    roles = {row["role"]: row for row in summary.drop_nulls("average_precision").rows(named=True)}
    if not roles:
        return Outcome("nothing to evaluate")
    models = [roles[role] for role in (CHAMPION, CANDIDATE) if role in roles]
    changes = [
        f"{name.replace('_', ' ')} " + " → ".join(f"{model[name] or 0:.3f}" for model in models)
        for name in HEADLINE
    ]
    compared = "before → after: " if len(models) > 1 else ""
    return Outcome(
        compared + ", ".join(changes), metadata={name: models[-1][name] for name in HEADLINE}
    )


@step(reads=[features, evaluation], checks=[CHAMPION_IN_PLACE])
def champion(run: Run) -> Outcome:
    """A candidate that beats largest amounts first, and is no worse than the champion, wins."""
    verdict = champions.promote_if_better(run.warehouse, run.records)
    usable, problems = champions.usable_champions(run.warehouse, run.records)
    run.warehouse.write("champion", champions.verdicts(run.records, usable))
    standing = f"model {usable[0].number} is the champion" if usable else "there is no champion"
    summary = f"{verdict}; {standing}" if verdict else standing
    if not usable:
        problems.append(f"No transaction is scored: {summary}.")
    return Outcome(summary, [CHAMPION_IN_PLACE.result(problems, summary)])
