"""Measures how the recorded decisions have turned out, and estimates it for the newest.

Where labels are not in, each score stands for its share of a fraud, as in NannyML's
confidence-based performance estimation. That holds as far as the scores stay calibrated, and is
blind to a new pattern, so each estimate comes with its error in the weeks that have been judged.
"""

from dataclasses import dataclass
from typing import Any

import polars as pl

from fraud_assets.evaluation.metrics import Metrics, Ranking
from fraud_assets.monitoring.control import Flags, flags_of

JUDGED_DAYS, JUDGED_WEEKS = 28, 12
FEWEST_FRAUDS = 5
"""A week with fewer frauds says too little of an estimate's error."""
DAY, IS_JUDGED = pl.col("day"), pl.col("caught").is_not_null()


@dataclass(frozen=True)
class DecisionResults:
    """Holds precision and recall by period. Each period is a row of `totals`."""

    judged: dict[str, Any] | None
    """This period is the newest days whose labels are in."""
    metrics: Metrics | None
    flags: Flags
    pending: dict[str, Any] | None
    """This period is the days after those, whose labels are still to come."""
    weeks: pl.DataFrame
    errors: dict[str, Any]
    """`precision` and `recall` are the estimates' mean absolute errors over that many `weeks`.

    `precision_bias` and `recall_bias` are the mean errors with their sign.
    """

    @classmethod
    def of(cls, days: pl.DataFrame, decisions: pl.DataFrame) -> "DecisionResults":
        """Summarises the `days` of `monitoring`. `decisions` are those of the `newest_judged`."""
        judged, pending = judged_days(days).tail(7 * JUDGED_WEEKS), pending_days(days)
        # Weeks are counted from the last judged day, so that none is judged only in part.
        weeks = pl.concat(
            [
                *map(totals, judged.reverse().iter_slices(7)),
                *map(totals, pending.tail(7 * JUDGED_WEEKS).iter_slices(7)),
                totals(days).clear(),
            ]
        ).sort("first_day", descending=True)
        misses = weeks.filter(pl.col("frauds") >= FEWEST_FRAUDS).select(
            (pl.col(f"estimated_{name}") - pl.col(name)).alias(name)
            for name in ("precision", "recall")
        )
        errors = misses.select(
            pl.all().abs().mean(), pl.all().mean().name.suffix("_bias"), weeks=pl.len()
        )
        newest, later = (
            totals(one).row(0, named=True) if one.height else None
            for one in (newest_judged(days), pending)
        )
        flags = flags_of(decisions)
        metrics = Ranking(flags.rows).measure() if flags.rows["control_weight"].sum() else None
        return cls(newest, metrics, flags, later, weeks, errors.row(0, named=True))


def judged_days(days: pl.DataFrame) -> pl.DataFrame:
    return days.filter(IS_JUDGED, pl.col("scored") > 0)


def newest_judged(days: pl.DataFrame) -> pl.DataFrame:
    return judged_days(days).tail(JUDGED_DAYS)


def pending_days(days: pl.DataFrame) -> pl.DataFrame:
    """Returns the days with decisions that follow the last day whose labels are in."""
    scored = days.filter(pl.col("scored") > 0)
    return scored.filter((DAY.filter(IS_JUDGED).max() < DAY).fill_null(True))


def totals(days: pl.DataFrame) -> pl.DataFrame:
    caught, missed = (pl.when(IS_JUDGED.all()).then(pl.sum(name)) for name in ("caught", "missed"))
    flagged, expected = pl.sum("flagged"), pl.sum("expected_caught")
    return days.select(
        first_day=DAY.min(),
        last_day=DAY.max(),
        scored=pl.sum("scored"),
        flagged=flagged,
        stopped_unseen=pl.sum("stopped_unseen"),
        frauds=caught + missed,
        precision=caught / flagged,
        recall=caught / (caught + missed),
        expected_frauds=expected + pl.sum("expected_missed"),
        estimated_precision=expected / flagged,
        estimated_recall=expected / (expected + pl.sum("expected_missed")),
    ).fill_nan(None)
