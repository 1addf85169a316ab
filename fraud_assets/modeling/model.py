"""A fitted model, and its files: JSON and XGBoost's own format, which outlive library upgrades."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import xgboost
from numpy.typing import NDArray
from pydantic import BaseModel
from sklearn.pipeline import Pipeline

from fraud_assets.modeling.calibration import Calibration
from fraud_assets.modeling.encoding import FeatureEncoder
from fraud_assets.modeling.estimator import log_odds

MANIFEST, BOOSTER = "model.json", "booster.ubj"


class Training(BaseModel, frozen=True):
    """What a model was fitted on."""

    as_of: datetime
    train_from: datetime
    train_until: datetime
    train_rows: int
    train_frauds: int


class Manifest(BaseModel, frozen=True):
    features: list[str]
    categories: dict[str, list[str]]
    calibration: Calibration
    threshold: float
    training: Training


@dataclass(frozen=True)
class Model:
    pipeline: Pipeline
    calibration: Calibration
    threshold: float
    training: Training

    @property
    def features(self) -> list[str]:
        return list(self.pipeline["encode"].features)

    def score(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`score`, the probability of fraud, and `is_alert` for each row."""
        scores = self.calibration(log_odds(self.pipeline, rows))
        return pl.DataFrame({"score": scores, "is_alert": scores >= self.threshold})

    def contributions(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        """SHAP values: how far each feature moves each row's log-odds."""
        booster = self.pipeline["estimate"].get_booster()
        matrix = xgboost.DMatrix(
            self.pipeline["encode"].transform(rows),
            feature_types=booster.feature_types,
            enable_categorical=True,
        )
        return np.asarray(booster.predict(matrix, pred_contribs=True)[:, :-1])

    def importances(self) -> dict[str, float]:
        """Each feature's share of the trees' total gain, the greatest first."""
        gains = self.pipeline["estimate"].get_booster().get_score(importance_type="total_gain")
        total = sum(gains.values()) or 1
        shares = {
            name: gains.get(f"f{place}", 0) / total for place, name in enumerate(self.features)
        }
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def files(self) -> dict[str, bytes]:
        manifest = Manifest(
            features=self.features,
            categories=self.pipeline["encode"].categories_,
            calibration=self.calibration,
            threshold=self.threshold,
            training=self.training,
        )
        return {
            MANIFEST: manifest.model_dump_json(indent=2).encode(),
            BOOSTER: bytes(self.pipeline["estimate"].get_booster().save_raw("ubj")),
        }

    @classmethod
    def load(cls, folder: Path) -> "Model":
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        encoder = FeatureEncoder(manifest.features)
        encoder.categories_ = manifest.categories
        estimator = xgboost.XGBClassifier()
        estimator.load_model(bytearray((folder / BOOSTER).read_bytes()))
        pipeline = Pipeline([("encode", encoder), ("estimate", estimator)])
        return cls(pipeline, manifest.calibration, manifest.threshold, manifest.training)
