"""Decides on new rows with the champion of their time, and follows promotions and rollbacks."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.decisions.reasons import reasons
from fraud_assets.modeling.estimators.boosted import XGBoost
from fraud_assets.modeling.model import Model
from fraud_assets.records.decisions import SCORES
from fraud_assets.records.journal import wall_clock
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry, load_model

ID = "transaction_id"
UNSCORED = dict.fromkeys(SCORES) | {"is_alert": False, "needs_review": False}


class Champions:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._read()

    @property
    def version(self) -> int | None:
        return next((version for version, _ in self._periods), None)

    def follow(self) -> None:
        """Rereads the champions if they changed, so that a rollback holds at the next request."""
        if any(folder.exists() for folder in self._next_records):
            self._read()

    def decide(self, times: Sequence[datetime | None], features: Sequence[Row]) -> list[Row]:
        """Scores each row with a model that has not seen it. A row older than all gets none."""
        unscored = UNSCORED | {"decided_at": wall_clock()}
        decisions = [unscored | {ID: one[ID]} for one in features]
        moments = [(at, one) for at, one in enumerate(times) if one]
        for version, period in self._periods:
            if places := [at for at, one in moments if period.start <= one < period.end]:
                made = self._decided(version, [features[at] for at in places])
                for place, one in zip(places, made, strict=True):
                    decisions[place] |= one
            if not (moments := [(at, one) for at, one in moments if one < period.start]):
                break
        return decisions

    def _decided(self, version: int, features: Sequence[Row]) -> list[Row]:
        model = self._model(version)
        shared = {
            "model_version": version,
            "threshold": model.threshold,
            "threshold_policy": model.manifest.policy.name(),
        }
        scores = model.probabilities(features)
        made = [shared | {"score": score} for score in scores.tolist()]
        if alerts := np.flatnonzero(model.are_alerts(scores)).tolist():
            rows = pl.DataFrame([features[at] for at in alerts], self._snapshot.features)
            for at, why in zip(
                alerts, reasons(model, rows, self._snapshot.wordings).to_list(), strict=True
            ):
                made[at] |= {"is_alert": True, "reasons": why}
        return made

    def _read(self) -> None:
        records = Records(self._snapshot.home)
        journals = records.models.promotions, records.deliveries.withdrawn
        next_records = [one.folder_of(one.next_number()) for one in journals]
        registry = Registry(records, self._snapshot.feature_digests)
        self._periods = [(entry.number, period) for entry, period in registry.periods()]
        self.has_had_one = bool(records.models.champions())
        self._models: dict[int, Model] = {}
        if self.version:
            self._model(self.version)
        self._next_records = next_records

    def _model(self, version: int) -> Model:
        if version not in self._models:
            snapshot = self._snapshot
            self._models[version] = load_model(
                snapshot.records, version, snapshot.settings.threshold
            )
            for member in self._models[version].blend.members:
                if isinstance(member.predictor, XGBoost):
                    # Waking other threads takes longer than a few rows do.
                    member.predictor.use_one_thread()
        return self._models[version]
