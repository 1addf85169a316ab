"""A made-up `training_set` with a planted signal."""

from datetime import timedelta

import numpy as np
import polars as pl

from fraud_assets.modeling.estimators import ESTIMATORS
from fraud_assets.settings.recipe import Recipe
from tests.support import day

FEATURES = {"amount": "row", "signal": "card", "noise": "merchant", "category": "row"}


def quick(name):
    """The estimator, with fewer trees or steps than real data needs."""
    if name in ("blending", "stacking"):
        return Recipe(estimator=name, members=["lda", "decision_tree"])
    defaults = ESTIMATORS[name].parameters if name in ESTIMATORS else {"steps": None}
    fewer = {key: n for key, n in (("n_estimators", 30), ("steps", 250)) if key in defaults}
    return Recipe(estimator=name, parameters=fewer)


def training_set(count=24_000, days=80, boost=0):
    random = np.random.default_rng(0)
    signal, category = random.normal(size=count), random.choice(["food", "fuel", "travel"], count)
    log_odds = -6.5 + boost + 2.5 * signal + 1.5 * (category == "travel")
    rows = pl.DataFrame(
        {
            "transaction_id": [f"t{n:05}" for n in range(count)],
            "occurred_at": [day(n * days / count) for n in range(count)],
            "card_id": random.integers(400, size=count).astype(str),
            "amount": random.lognormal(3, 1, count),
            "signal": signal,
            "noise": random.normal(size=count),
            "category": category,
            "is_fraud": random.random(count) < 1 / (1 + np.exp(-log_odds)),
        }
    )
    beliefs = pl.List(pl.Struct({"is_fraud": pl.Boolean, "known_at": pl.Datetime("us")}))
    return rows.with_columns(
        weight=1.0,
        control_weight=1.0,
        label_certainty=1.0,
        is_covered=True,
        awaits_reports=False,
        fraud_reported_at=pl.lit(None, pl.Datetime("us")),
        is_first_fraud=pl.col("is_fraud") & (pl.col("is_fraud").cum_sum().over("card_id") == 1),
        day=pl.col("occurred_at").dt.date(),
        known_at=pl.col("occurred_at") + timedelta(days=7),
        earlier_labels=pl.lit(None, beliefs),
    )


def reported(rows, days_to_report):
    """The same rows, labelled by reports that take so long, and by silence after seven days."""
    time, is_fraud = pl.col("occurred_at"), pl.col("is_fraud")
    due_at = time + timedelta(days=7)
    reported_at = time + pl.duration(seconds=pl.lit(days_to_report * 86_400).cast(pl.Int64))
    silence = pl.concat_list(pl.struct(is_fraud=pl.lit(False), known_at=due_at))
    return rows.with_columns(
        awaits_reports=True,
        fraud_reported_at=pl.when(is_fraud).then(reported_at),
        known_at=pl.when(is_fraud).then(reported_at).otherwise(due_at),
        earlier_labels=pl.when(is_fraud & (reported_at > due_at)).then(silence),
    )
