"""A fitted model, and its files: JSON, and each estimator in a format that outlives upgrades."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import BaseModel

from fraud_assets.modeling.blend import Blend
from fraud_assets.modeling.calibration import Calibration
from fraud_assets.modeling.encoding import Encoder
from fraud_assets.modeling.estimators import load_predictor
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.member import Member, Value
from fraud_assets.modeling.tuning import Tried
from fraud_assets.settings.recipe import EstimatorName, Recipe

MANIFEST, MEMBERS = "model.json", "members.json"


class Training(BaseModel, frozen=True):
    """What a model was fitted on."""

    as_of: datetime
    train_from: datetime
    train_until: datetime
    train_rows: int
    train_frauds: int


class Manifest(BaseModel, frozen=True):
    """All of a model but its estimators."""

    recipe: Recipe
    """With whatever a search or `auto` chose."""
    tried: list[Tried]
    typical: dict[str, Value]
    """Each feature that the model reads, with its value in a typical genuine row."""
    calibration: Calibration
    threshold: float
    training: Training
    importances: dict[str, float] = {}
    """Each feature's share of what moves the scores of frauds, the greatest first."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / MANIFEST).read_bytes())


class StoredMember(BaseModel, frozen=True):
    estimator: EstimatorName
    encoder: Encoder
    fitted_rows: int
    weight: float


class StoredBlend(BaseModel, frozen=True):
    members: list[StoredMember]
    intercept: float


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    blend: Blend

    @property
    def features(self) -> list[str]:
        return list(self.manifest.typical)

    @property
    def threshold(self) -> float:
        return self.manifest.threshold

    def score(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`score`, the probability of fraud, and `is_alert` for each row."""
        scores = self.manifest.calibration(self.blend.log_odds(rows))
        return pl.DataFrame({"score": scores, "is_alert": scores >= self.threshold})

    def contributions(self, rows: pl.DataFrame) -> Floats:
        """How far each feature moves each row's log-odds."""
        return self.blend.contributions(rows, self.manifest.typical)

    def files(self) -> dict[str, bytes]:
        members = [
            StoredMember(
                estimator=one.estimator,
                encoder=one.encoder,
                fitted_rows=one.fitted_rows,
                weight=weight,
            )
            for one, weight in zip(self.blend.members, self.blend.weights, strict=True)
        ]
        blend = StoredBlend(members=members, intercept=self.blend.intercept)
        return {
            MANIFEST: self.manifest.model_dump_json(indent=2).encode(),
            MEMBERS: blend.model_dump_json().encode(),
            **{
                f"{place}.{one.estimator}": one.predictor.to_bytes()
                for place, one in enumerate(self.blend.members)
            },
        }

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = StoredBlend.model_validate_json((folder / MEMBERS).read_bytes())
        members = [
            Member(
                one.estimator,
                one.encoder,
                load_predictor(one.estimator, (folder / f"{place}.{one.estimator}").read_bytes()),
                one.fitted_rows,
            )
            for place, one in enumerate(stored.members)
        ]
        weights = [one.weight for one in stored.members]
        return cls(Manifest.load(folder), Blend(members, weights, stored.intercept))
