"""Trains the night's candidate."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.evaluation.metrics import CONTEXT
from fraud_assets.features.table import definitions, feature_groups
from fraud_assets.modeling.failures import estimator_failures
from fraud_assets.modeling.known_rows import LABELLING, known_rows
from fraud_assets.modeling.model import Model
from fraud_assets.modeling.thresholds import WEEK
from fraud_assets.modeling.training_rows import newest_evaluation_window, training_rows
from fraud_assets.modeling.windows import (
    INSTANT,
    TooLittleData,
    Window,
    training_window,
)
from fraud_assets.records.models import TWIN, FeatureRecord, ModelEntry
from fraud_assets.registry.champions import Registry, load_model
from fraud_assets.registry.provenance import code_version
from fraud_assets.registry.spoiled_labels import doubt_backdated_labels, doubt_newest_labels
from fraud_assets.settings import Settings
from fraud_assets.settings.section import spell_duration
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.tables import Warehouse

FILES_SEEN = """
    select delivery, recorded_at from deliveries
    where first_at <= if(kind = 'reports', $as_of, $train_until)
"""
LEFT_OUT = "; left out as ids, which [entities] can give a history: {}"
LONGEST_IDLE = timedelta(days=7)
MAX_TWIN_AGE = timedelta(days=6, hours=12)
"""A twin is reused for just under a week, so weekly runs get a new one whatever their hour."""
TWIN_HELD_OUT_FRAUDS = 50
"""The gate judges a twin by its ranking, so a rough calibration will do, and saves two fits."""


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
    warehouse: Warehouse, registry: Registry, settings: Settings, *, method: str, retrain: bool
) -> Attempt:
    """Trains a candidate if one is due. `method` is the fingerprint of the code and settings."""
    if not retrain and registry.champion():
        return Attempt("skipped", "this run only scores; the nightly run retrains")
    try:
        return _train(warehouse, registry, settings, method)
    except TooLittleData as cause:
        return Attempt("too little data", str(cause))
    except FraudError as cause:
        return Attempt("failed", f"Training failed, and any champion stays in place: {cause}")


def _train(warehouse: Warehouse, registry: Registry, settings: Settings, method: str) -> Attempt:
    """Fits the candidate on all that is known, and an earlier twin that the gate can test."""
    from fraud_assets.modeling.fitting import fit

    now, trained = clock.now(warehouse), registry.records.models.trained
    as_of = now + INSTANT
    twin_as_of = newest_evaluation_window(warehouse, settings).start
    period = Window(training_window(twin_as_of, settings).start, as_of)
    table = training_rows(warehouse, period, as_of - WEEK)
    labels = table.select(*CONTEXT, *LABELLING)
    twin_rows, known = (known_rows(labels, one, settings) for one in (twin_as_of, as_of))
    files = _files_seen(warehouse, as_of, known["occurred_at"][-1])
    inputs = digest(method, twin_rows.hash_rows().sum(), known.hash_rows().sum(), files.rows())
    for entry in trained.entries[-1:]:
        if entry.inputs_digest == inputs:
            return Attempt("unchanged", f"nothing new to learn since model {entry.number}", entry)

    groups, champion = feature_groups(warehouse), registry.champion()
    # The days that the candidate has seen need another model, and an idle champion has gone stale.
    stands_in = not champion or twin_as_of - trained.entries[-1].as_of > LONGEST_IDLE
    with estimator_failures():
        twin = _fresh_twin(warehouse, registry, method, twin_as_of) or fit(
            table, groups, twin_as_of, settings, TWIN_HELD_OUT_FRAUDS
        )
        twin_as_of = twin.manifest.training.as_of
        # What a search has chosen for the twin is what the gate tests, so it is not chosen again.
        tuned = settings.model_copy(update={"model": twin.manifest.recipe})
        model = fit(table, groups, as_of, tuned).but(tried=twin.manifest.tried)
        doubt = doubt_newest_labels(table, twin, as_of, settings)
        if champion and not doubt:
            unseen = warehouse.query(bundled.sql("marts/unseen_frauds"), seen=champion.deliveries)
            trusted = load_model(registry.records, champion.number)
            doubt = doubt_backdated_labels(table, unseen.to_series(), trusted, twin_as_of)

    entry = _entry(warehouse, model, table.schema, settings).model_copy(
        update={
            "inputs_digest": inputs,
            "twin_as_of": twin_as_of,
            "twin_digest": _twin_digest(warehouse, method, twin_as_of),
            "doubt": doubt,
        }
    )
    if stands_in:
        stand_in = trained.append(_entry(warehouse, twin, table.schema, settings), twin.files())
        entry = entry.model_copy(update={"stand_in": stand_in.number})
    entry = trained.append(entry, model.files() | twin.files(TWIN))
    training = model.manifest.training
    return Attempt(
        "trained",
        f"model {entry.number}: {training.train_frauds:,} frauds in {training.train_rows:,} rows "
        f"from {training.train_from:%Y-%m-%d} to {training.train_until:%Y-%m-%d}"
        + (LEFT_OUT.format(", ".join(training.id_columns)) if training.id_columns else ""),
        entry,
    )


def _fresh_twin(
    warehouse: Warehouse, registry: Registry, method: str, wanted_as_of: datetime
) -> Model | None:
    """Returns the champion's twin if it is under a week old and would be fitted the same now."""
    champion = registry.champion()
    if not (champion and champion.twin_as_of):
        return None
    is_fresh = champion.twin_as_of <= wanted_as_of < champion.twin_as_of + MAX_TWIN_AGE
    if is_fresh and champion.twin_digest == _twin_digest(warehouse, method, champion.twin_as_of):
        return load_model(registry.records, champion.number, prefix=TWIN)
    return None


def _twin_digest(warehouse: Warehouse, method: str, as_of: datetime) -> str:
    return digest(method, _files_seen(warehouse, as_of, as_of).rows())


def _entry(
    warehouse: Warehouse, model: Model, columns: pl.Schema, settings: Settings
) -> ModelEntry:
    defined = {one.name: one for one in definitions(warehouse)}
    training = model.manifest.training
    files = _files_seen(warehouse, training.as_of, training.train_until)
    return ModelEntry(
        as_of=training.as_of,
        inputs_digest="",
        features={
            name: FeatureRecord(
                description=defined[name].wording.says,
                words=defined[name].wording.details(),
                digest=defined[name].digest,
                is_float=columns[name].is_float(),
            )
            for name in model.features
        },
        deliveries=files["delivery"].to_list(),
        settings={
            "label_delay": spell_duration(settings.label_delay),
            "train_days": settings.train_days,
            "recipe": settings.model.name(),
        },
        code_version=code_version(),
    )


def _files_seen(warehouse: Warehouse, as_of: datetime, train_until: datetime) -> pl.DataFrame:
    return warehouse.query(FILES_SEEN, as_of=as_of, train_until=train_until)
