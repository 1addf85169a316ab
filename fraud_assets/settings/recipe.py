"""A recipe describes a model: [model] in fraud.toml, and a row of the leaderboard."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import BeforeValidator, Field, field_serializer, model_validator

from fraud_assets.settings.section import Duration, Section, Words, listed, spell_duration

EstimatorName = Literal[
    "xgboost",
    "lightgbm",
    "catboost",
    "logistic_regression",
    "lda",
    "knn",
    "svm",
    "decision_tree",
    "random_forest",
    "balanced_random_forest",
    "adaboost",
    "bagging",
    "dense",
    "autoencoder",
    "conv1d",
    "conv2d",
]
SequenceName = Literal["lstm", "transformer"]
EnsembleName = Literal["blending", "stacking"]
Imbalance = Literal[
    "softened",
    "none",
    "class_weights",
    "undersample",
    "undersample_recent",
    "smote",
    "smote_undersample",
    "adasyn",
    "gan",
    "vae",
]
Encoding = Literal["one_hot", "target"]
Scaling = Literal["standard", "min_max"]
Selection = Literal["none", "uncorrelated", "vif", "pca", "l1_logistic", "l1_svm"]
RowKind = Literal["reversals", "multi_swipes"]
Search = Literal["none", "grid", "random", "bayesian"]
Parameters = dict[str, bool | int | float | str]


class Recipe(Section, place="under [model]"):
    estimator: Literal[EstimatorName, SequenceName, EnsembleName, "auto"] = "xgboost"
    """What is fitted. `auto` chooses on validation rows."""
    parameters: Parameters = {}
    """The estimator's parameters, by its own library's names, over our defaults."""
    members: list[EstimatorName] = Field(
        ["xgboost", "random_forest", "logistic_regression"], min_length=2
    )
    """What `blending` and `stacking` combine."""
    feature_weights: dict[str, Annotated[float, Field(gt=0)]] = {}
    """How much more often than others XGBoost offers each of these features to a tree."""
    imbalance: Imbalance = "softened"
    """How the rarity of frauds is treated."""
    fraud_ratio: float = Field(0.5, gt=0, le=1)
    """Frauds for each genuine row after resampling."""
    encoding: Encoding | None = None
    """Of text: `one_hot` or `target`. Default: boosted trees take text as it is, others one-hot."""
    scaling: Scaling | None = None
    """`standard` or `min_max`. Default: only where something needs it."""
    selection: Selection = "none"
    """How columns are chosen or combined."""
    without: Words = []
    """Features to leave out, or groups of them: `row`, `extra`, or an entity such as `card`."""
    drop: Annotated[list[RowKind], BeforeValidator(listed)] = []
    """Rows to leave out of training: `reversals`, `multi_swipes`."""
    search: Search = "none"
    """Tunes the parameters on three time-ordered folds: `grid`, `random` or `bayesian`."""
    trials: int = Field(20, ge=1, le=10_000)
    """The most that a search tries."""
    time_budget: Duration = timedelta(minutes=5)
    """After this long, a search or `auto` starts no new trial."""

    @property
    def reads_sequences(self) -> bool:
        return self.estimator in ("lstm", "transformer")

    @property
    def is_ensemble(self) -> bool:
        return self.estimator in ("blending", "stacking")

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        has_own_parameters = not self.is_ensemble and self.estimator != "auto"
        if not has_own_parameters and (self.parameters or self.search != "none"):
            raise ValueError(f"{self.estimator} has no parameters of its own to set or search")
        if self.reads_sequences and self.search != "none":
            raise ValueError(f"{self.estimator} cannot be tuned by a search")
        if self.feature_weights and (self.estimator != "xgboost" or self.selection == "pca"):
            raise ValueError("feature_weights are for xgboost, and not after pca")
        return self

    @field_serializer("time_budget", when_used="json")
    def _spell(self, duration: timedelta) -> str:
        return spell_duration(duration)

    def but(self, **changes: object) -> "Recipe":
        return Recipe.model_validate(dict(self) | changes)

    def choices(self) -> dict[str, Any]:
        """Returns the estimator and every setting that is not the default, as in fraud.toml."""
        changed = [name for name, value in self if value != Recipe.model_fields[name].default]
        return self.model_dump(mode="json", include={"estimator", *changed})

    def name(self) -> str:
        """Returns a short name, such as `xgboost + smote + vif`."""
        parts: list[str] = [self.estimator]
        for setting, value in self.choices().items():
            if isinstance(value, list):
                parts.append(f"{setting} {', '.join(value)}")
            elif isinstance(value, dict):
                parts += [f"{key}={one}" for key, one in value.items()]
            elif setting in ("encoding", "scaling", "search") or value == "none":
                parts.append(f"{value.replace('none', 'no')} {setting}")
            elif setting in ("imbalance", "selection"):
                parts.append(value)
            elif setting != "estimator":
                parts.append(f"{setting}={value}")
        return " + ".join(parts).replace("no imbalance", "real balance")

    def toml(self) -> str:
        """Returns the [model] section to paste into fraud.toml."""
        return tomlkit.dumps({"model": self.choices()})
