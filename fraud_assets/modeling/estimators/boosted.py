"""Fits boosted trees, which use their library's own stable file format and SHAP values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from fraud_assets.modeling.examples import Columns, Examples, Floats, Matrix


@dataclass(frozen=True)
class Boosted(ABC):
    booster: Any

    @abstractmethod
    def shap(self, x: Matrix) -> Floats:
        """Returns how far each column moves each row's log-odds."""


class XGBoost(Boosted):
    def log_odds(self, x: Matrix) -> Floats:
        return np.asarray(self.booster.inplace_predict(x, predict_type="margin"), np.float64)

    def shap(self, x: Matrix) -> Floats:
        from xgboost import DMatrix

        matrix = DMatrix(x, feature_types=self.booster.feature_types, enable_categorical=True)
        return np.asarray(self.booster.predict(matrix, pred_contribs=True)[:, :-1], np.float64)

    def to_bytes(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        from xgboost import Booster

        return cls(Booster(model_file=bytearray(content)))

    def use_one_thread(self) -> None:
        self.booster.set_param("nthread", 1)


def xgboost(examples: Examples, columns: Columns, **parameters: Any) -> XGBoost:
    from xgboost import XGBClassifier

    _check_names(parameters, XGBClassifier())
    estimator = XGBClassifier(
        **parameters,
        enable_categorical=True,
        feature_types=["c" if is_category else "q" for is_category in columns.is_category],
        feature_weights=columns.weights and np.array(columns.weights),
    )
    estimator.fit(examples.x, examples.is_fraud, sample_weight=examples.weight)
    return XGBoost(estimator.get_booster())


class LightGBM(Boosted):
    def log_odds(self, x: Matrix) -> Floats:
        return np.asarray(self.booster.predict(x, raw_score=True))

    def shap(self, x: Matrix) -> Floats:
        return np.asarray(self.booster.predict(x, pred_contrib=True)[:, :-1])

    def to_bytes(self) -> bytes:
        return str(self.booster.model_to_string()).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        from lightgbm import Booster

        return cls(Booster(model_str=content.decode()))


def lightgbm(examples: Examples, columns: Columns, **parameters: Any) -> LightGBM:
    from lightgbm import LGBMClassifier

    own = ("max_bin", "max_delta_step", "scale_pos_weight")
    _check_names({name for name in parameters if name not in own}, LGBMClassifier())
    estimator = LGBMClassifier(**parameters, verbose=-1, deterministic=True, force_col_wise=True)
    categories = np.flatnonzero(columns.is_category).tolist()
    estimator.fit(examples.x, examples.is_fraud, examples.weight, categorical_feature=categories)
    return LightGBM(estimator.booster_)


class CatBoost(Boosted):
    def log_odds(self, x: Matrix) -> Floats:
        pool = _pool(x, self.booster.get_cat_feature_indices())
        return np.asarray(self.booster.predict(pool, prediction_type="RawFormulaVal"))

    def shap(self, x: Matrix) -> Floats:
        pool = _pool(x, self.booster.get_cat_feature_indices())
        return np.asarray(self.booster.get_feature_importance(pool, type="ShapValues")[:, :-1])

    def to_bytes(self) -> bytes:
        with TemporaryDirectory() as folder:
            self.booster.save_model(str(path := Path(folder, "model.cbm")))
            return path.read_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        from catboost import CatBoostClassifier

        return cls(CatBoostClassifier().load_model(blob=content))


def catboost(examples: Examples, columns: Columns, **parameters: Any) -> CatBoost:
    from catboost import CatBoostClassifier

    estimator = CatBoostClassifier(**parameters, verbose=False, allow_writing_files=False)
    categories = np.flatnonzero(columns.is_category).tolist()
    labels = examples.is_fraud.astype(int)
    estimator.fit(_pool(examples.x, categories, label=labels, weight=examples.weight))
    return CatBoost(estimator)


def _pool(x: Matrix, categories: list[int], **targets: Any) -> Any:
    """CatBoost wants categories as integers, and none missing."""
    import pandas as pd
    from catboost import Pool

    frame = pd.DataFrame(x)
    for column in categories:
        frame[column] = frame[column].fillna(-1).astype(int)
    return Pool(frame, cat_features=categories, **targets)


def _check_names(parameters: Any, estimator: Any) -> None:
    """Rejects a misspelt parameter, which XGBoost and LightGBM would ignore."""
    for name in set(parameters) - estimator.get_params().keys():
        raise TypeError(f"unexpected keyword argument '{name}'")
