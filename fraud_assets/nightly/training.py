"""Trains the night's candidate."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import polars as pl

from fraud_assets.digest import digest
from fraud_assets.errors import FraudError
from fraud_assets.modeling.failures import estimator_failures
from fraud_assets.modeling.windows import (
    TooLittleData,
    evaluation_window,
    label_at,
    training_window,
)
from fraud_assets.nightly import rows
from fraud_assets.nightly.champions import Standing
from fraud_assets.nightly.provenance import code_version
from fraud_assets.settings import Settings
from fraud_assets.settings.section import spell_duration
from fraud_assets.storage.models import FeatureRecord, ModelEntry
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse


@dataclass(frozen=True)
class Attempt:
    outcome: Literal["trained", "unchanged", "skipped", "too little data", "failed"]
    message: str
    entry: ModelEntry | None = None

    def table(self) -> pl.DataFrame:
        return pl.select(
            outcome=pl.lit(self.outcome),
            message=pl.lit(self.message),
            model_version=pl.lit(self.entry and self.entry.number, pl.Int32),
            as_of=pl.lit(self.entry and self.entry.as_of, pl.Datetime("us")),
        )


def train(
    warehouse: Warehouse,
    standing: Standing,
    settings: Settings,
    label_times: pl.DataFrame,
    *,
    method: str,
    retrain: bool,
) -> Attempt:
    """`method` is the fingerprint of the code and the settings."""
    if not retrain and standing.champion():
        return Attempt("skipped", "this run only scores; the nightly run retrains")
    try:
        as_of = evaluation_window(label_times, rows.now(warehouse), settings).start
        return _train(warehouse, standing.records, settings, label_times, as_of, method)
    except TooLittleData as cause:
        return Attempt("too little data", str(cause))
    except FraudError as cause:
        return Attempt("failed", f"Training failed, and any champion stays in place: {cause}")


def _train(
    warehouse: Warehouse,
    records: Records,
    settings: Settings,
    label_times: pl.DataFrame,
    as_of: datetime,
    method: str,
) -> Attempt:
    from fraud_assets.modeling.fitting import fit

    window = rows.training_rows(warehouse, label_times, training_window(as_of, settings), as_of)
    features = {
        one.name: FeatureRecord(
            description=one.description,
            digest=one.digest,
            is_float=window[one.name].dtype.is_float(),
        )
        for one in rows.definitions(warehouse)
    }
    chosen = {
        "label_delay": spell_duration(settings.label_delay),
        "train_days": settings.train_days,
        **settings.threshold.model_dump(exclude_none=True),
        "recipe": settings.model.name(),
    }
    seen = (
        window.select("transaction_id", "occurred_at", "amount", "is_covered", label_at(as_of))
        .hash_rows()
        .sum()
    )
    files = warehouse.query(
        "select delivery, recorded_at from deliveries where first_at <= $as_of", as_of=as_of
    )
    inputs = digest(method, as_of, seen, files.rows())
    for entry in records.models.trained.entries[-1:]:
        if entry.inputs_digest == inputs:
            return Attempt("unchanged", f"nothing new to learn since model {entry.number}", entry)

    with estimator_failures():
        model = fit(window, rows.feature_groups(warehouse), as_of, settings)
    entry = ModelEntry(
        as_of=as_of,
        inputs_digest=inputs,
        features={name: features[name] for name in model.features},
        deliveries=files["delivery"].to_list(),
        settings=chosen,
        code_version=code_version(),
    )
    entry = records.models.trained.append(entry, model.files())
    training = model.manifest.training
    return Attempt(
        "trained",
        f"model {entry.number}: {training.train_frauds:,} frauds in {training.train_rows:,} rows "
        f"from {training.train_from:%Y-%m-%d} to {training.train_until:%Y-%m-%d}",
        entry,
    )
