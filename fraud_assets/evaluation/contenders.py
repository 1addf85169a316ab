"""Compares the candidate, the champion and the rule to beat on the same rows."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from fraud_assets.evaluation.metrics import CONTEXT, RULE, Metrics, Ranking, largest_amounts_first
from fraud_assets.modeling.model import Model

CANDIDATE, CHAMPION = "candidate", "champion"
HEADLINE = ("average_precision", "roc_auc", "precision", "recall", "f2")
COUNTS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
SUMMARY = pl.Schema(
    {
        "role": pl.String,
        "model_version": pl.Int32,
        "test_from": pl.Datetime("us"),
        "test_until": pl.Datetime("us"),
        "transactions": pl.Int64,
        "frauds": pl.Int64,
        "threshold": pl.Float64,
        **{name: pl.Int64 if name in COUNTS else pl.Float64 for name in Metrics._fields},
        "as_of": pl.Datetime("us"),
    }
)


class Contender(NamedTuple):
    version: int
    model: Model
    """This is that version's model or, if the model has seen the rows, its twin."""

    def figures(self) -> dict[str, object]:
        return {
            "model_version": self.version,
            "threshold": self.model.threshold,
            "as_of": self.model.manifest.training.as_of,
        }


def evaluate(
    rows: pl.DataFrame, contenders: Mapping[str, Contender]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns one row of metrics for each role, and each model's scores of the labelled `rows`."""
    scores = {
        role: rows.select(CONTEXT).hstack(contender.model.score(rows))
        for role, contender in contenders.items()
        if rows.height
    }
    no_scores = (
        rows.select(CONTEXT).clear().with_columns(score=0.0, is_alert=False, model_version=0)
    )
    versioned = [
        one.with_columns(model_version=contenders[role].version) for role, one in scores.items()
    ]
    if scores:
        scores[RULE] = largest_amounts_first(next(iter(scores.values())))
    summary = [
        {
            "role": role,
            **(contenders[role].figures() if role != RULE else {}),
            "test_from": rows["occurred_at"].min(),
            "test_until": rows["occurred_at"].max(),
            "transactions": rows.height,
            "frauds": rows["is_fraud"].sum(),
            **Ranking(scored).measure()._asdict(),
        }
        for role, scored in scores.items()
    ]
    return pl.DataFrame(summary, SUMMARY).fill_nan(None), pl.concat([no_scores, *versioned])


def before_and_after(summary: pl.DataFrame, retired: Mapping[str, float]) -> str:
    """Describes the champion's metrics and then the candidate's, where there are both.

    A champion that can no longer score is shown by the `retired` metrics of its own test.
    """
    models = summary.drop_nulls(["model_version", "average_precision"]).reverse()
    # While both share one twin, there is only one result.
    models = models.unique([*HEADLINE, "as_of"], maintain_order=True)
    heading = "before → after: " if models.height > 1 else ""
    if retired and models.height == 1:
        heading = "before (as tested then) → after: "
        models = pl.concat([pl.DataFrame([retired]), models], how="diagonal_relaxed")
    changes = [
        f"{name.replace('_', ' ')} "
        + " → ".join("n/a" if value is None else f"{value:.3f}" for value in models[name])
        for name in HEADLINE
    ]
    if models.is_empty():
        return "nothing to evaluate"
    return heading + ", ".join(changes)
