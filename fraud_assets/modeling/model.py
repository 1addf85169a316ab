"""Holds a fitted model, and stores it as JSON and in formats that outlive library upgrades."""

import io
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from fraud_assets.base.columns import Rows
from fraud_assets.modeling.blend import Blend
from fraud_assets.modeling.calibration import Calibration
from fraud_assets.modeling.encoding import Encoder
from fraud_assets.modeling.estimators import load_predictor
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.member import Member, Value
from fraud_assets.modeling.thresholds import pick_threshold
from fraud_assets.modeling.tuning import Tried
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.settings.recipe import EstimatorName, Recipe

MANIFEST, MEMBERS, POINTS = "model.json", "members.json", "operating_points.parquet"


class Training(BaseModel, frozen=True):
    as_of: datetime
    train_from: datetime
    train_until: datetime
    train_rows: int
    train_frauds: int
    id_columns: list[str] = []
    """These features were left out, since their text names persons or things and not kinds."""


class Manifest(BaseModel, frozen=True):
    """Holds all of a model except its estimators."""

    recipe: Recipe
    """The recipe includes whatever a search or `auto` chose."""
    tried: list[Tried]
    typical: dict[str, Value]
    """This maps each feature that the model reads to its value in a typical genuine row."""
    calibration: Calibration
    policy: ThresholdPolicy = ThresholdPolicy()
    threshold: float
    training: Training
    importances: dict[str, float] = {}
    """These are the features' shares in what moves the scores of frauds, the greatest first."""

    @classmethod
    def load(cls, folder: Path, policy: ThresholdPolicy | None = None, prefix: str = "") -> Self:
        """Reads a manifest, and picks the threshold anew if `policy` is not the fitted one."""
        manifest = cls.model_validate_json((folder / (prefix + MANIFEST)).read_bytes())
        if policy is None or policy.name() == manifest.policy.name():
            return manifest
        points = _read_points(folder, prefix)
        if points.is_empty() and policy.score is None:
            return manifest
        threshold = pick_threshold(points, policy)
        return manifest.model_copy(update={"policy": policy, "threshold": threshold})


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
    operating_points: pl.DataFrame
    """The points come from held-out predictions. Any policy can pick its threshold among them."""

    def but(self, **changes: object) -> Self:
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    @property
    def features(self) -> list[str]:
        return list(self.manifest.typical)

    @property
    def threshold(self) -> float:
        return self.manifest.threshold

    def score(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns `score`, the probability of fraud, and `is_alert` for each row."""
        scores = self.probabilities(rows)
        return pl.DataFrame({"score": scores, "is_alert": self.are_alerts(scores)})

    def probabilities(self, rows: Rows) -> Floats:
        return self.manifest.calibration(self.blend.log_odds(rows))

    def are_alerts(self, scores: Floats) -> NDArray[np.bool_]:
        return scores >= self.threshold

    def contributions(self, rows: pl.DataFrame) -> Floats:
        """Returns how far each feature moves each row's log-odds."""
        return self.blend.contributions(rows, self.manifest.typical)

    def files(self, prefix: str = "") -> dict[str, bytes]:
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
        self.operating_points.write_parquet(points := io.BytesIO())
        files = {
            POINTS: points.getvalue(),
            MANIFEST: self.manifest.model_dump_json(indent=2).encode(),
            MEMBERS: blend.model_dump_json().encode(),
            **{
                f"{place}.{one.estimator}": one.predictor.to_bytes()
                for place, one in enumerate(self.blend.members)
            },
        }
        return {prefix + name: content for name, content in files.items()}

    @classmethod
    def load(cls, folder: Path, policy: ThresholdPolicy | None = None, prefix: str = "") -> Self:
        def read(name: str) -> bytes:
            return (folder / (prefix + name)).read_bytes()

        stored = StoredBlend.model_validate_json(read(MEMBERS))
        members = [
            Member(
                one.estimator,
                one.encoder,
                load_predictor(one.estimator, read(f"{place}.{one.estimator}")),
                one.fitted_rows,
            )
            for place, one in enumerate(stored.members)
        ]
        blend = Blend(members, [one.weight for one in stored.members], stored.intercept)
        return cls(Manifest.load(folder, policy, prefix), blend, _read_points(folder, prefix))


def _read_points(folder: Path, prefix: str) -> pl.DataFrame:
    """Reads the operating points. A format 1 model that was unusable at its upgrade has none."""
    path = folder / (prefix + POINTS)
    return pl.read_parquet(path.read_bytes()) if path.exists() else pl.DataFrame()
