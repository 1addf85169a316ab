"""Lists the estimators. A library is imported only when its estimator is used."""

from importlib import import_module
from typing import Any, NamedTuple

from fraud_assets.base import extras
from fraud_assets.base.errors import FraudError
from fraud_assets.modeling.examples import Columns, Examples, Predictor
from fraud_assets.settings.recipe import EstimatorName, Parameters, Scaling


class Range(NamedTuple):
    """A search tries values within this range. Integer bounds give integer values."""

    low: float
    high: float
    is_log: bool = False


class Estimator(NamedTuple):
    about: str
    module: str
    """This module has the function that fits the estimator, under the estimator's name."""
    form: str
    """The fitted estimator is stored as this class."""
    parameters: Parameters
    space: dict[str, Range]
    extra: str | None = None
    scaling: Scaling | None = "standard"
    """The scaling is None for an estimator that takes text and missing values as they are."""
    max_rows: int | None = None


BOOSTING = {
    "learning_rate": Range(0.02, 0.3, is_log=True),
    "subsample": Range(0.5, 1.0),
    "reg_lambda": Range(0.1, 30.0, is_log=True),
    "scale_pos_weight": Range(0.5, 20.0, is_log=True),
    "max_depth": Range(3, 8),
}
L1, GAMMA = Range(0.001, 10.0, is_log=True), Range(0.0, 5.0)
TREES = {"max_depth": Range(3, 20), "min_samples_leaf": Range(1, 50, is_log=True)}
FOREST: Parameters = {"n_estimators": 100, "max_depth": 14, "min_samples_leaf": 2}
NETWORK: Parameters = {"units": 64, "dropout": 0.2, "steps": 1_500, "learning_rate": 0.005}
NETWORKS = {"dropout": Range(0.0, 0.5), "learning_rate": Range(0.0005, 0.02, is_log=True)}

ESTIMATORS: dict[EstimatorName, Estimator] = {
    "xgboost": Estimator(
        "XGBoost",
        "boosted",
        "boosted.XGBoost",
        # These were chosen on periods before those that docs/benchmarks.md shows.
        {
            "n_estimators": 300,
            "learning_rate": 0.06,
            "max_depth": 6,
            "subsample": 0.8,
            "colsample_bytree": 0.5,
            "gamma": 2,
            "reg_lambda": 3,
            "min_child_weight": 0.3,
            # With the usual 256 bins, a rule in the rare tail of a feature cannot be found.
            "max_bin": 1024,
            # With so few frauds, unbounded first steps overshoot.
            "max_delta_step": 2,
        },
        BOOSTING | {"gamma": GAMMA, "reg_alpha": L1},
        scaling=None,
    ),
    "lightgbm": Estimator(
        "LightGBM",
        "boosted",
        "boosted.LightGBM",
        {
            "n_estimators": 300,
            "learning_rate": 0.06,
            "max_depth": 6,
            "subsample": 0.8,
            "subsample_freq": 1,
            "colsample_bytree": 0.5,
            "min_split_gain": 1,
            "reg_lambda": 3,
            "max_bin": 1023,
            "max_delta_step": 2,
        },
        BOOSTING | {"min_split_gain": GAMMA, "reg_alpha": L1},
        extra="lightgbm",
        scaling=None,
    ),
    "catboost": Estimator(
        "CatBoost",
        "boosted",
        "boosted.CatBoost",
        {
            "n_estimators": 400,
            "learning_rate": 0.08,
            "max_depth": 6,
            "subsample": 0.8,
            "max_bin": 1024,
            "one_hot_max_size": 30,
        },
        BOOSTING,
        extra="catboost",
        scaling=None,
    ),
    "logistic_regression": Estimator(
        "Logistic regression",
        "classical",
        "arrays.Linear",
        {"C": 1.0, "solver": "newton-cholesky"},
        {"C": Range(0.001, 100.0, is_log=True)},
    ),
    "lda": Estimator(
        "Linear discriminant analysis",
        "classical",
        "arrays.Linear",
        {"solver": "lsqr", "shrinkage": 0.01},
        {"shrinkage": Range(0.0001, 1.0, is_log=True)},
    ),
    "knn": Estimator(
        "k-nearest neighbours, weighted by distance",
        "classical",
        "arrays.Neighbours",
        {"n_neighbors": 25},
        {"n_neighbors": Range(3, 100, is_log=True)},
        max_rows=10_000,
    ),
    "svm": Estimator(
        "A support vector machine with a radial kernel",
        "classical",
        "arrays.Kernel",
        {"C": 3.0, "gamma": 0.5},
        {"C": Range(0.1, 100.0, is_log=True), "gamma": Range(0.05, 5.0, is_log=True)},
        max_rows=10_000,
    ),
    "decision_tree": Estimator(
        "One decision tree, which the leaderboard draws",
        "classical",
        "arrays.Forest",
        {"max_depth": 7, "min_samples_leaf": 10, "criterion": "entropy"},
        TREES,
    ),
    "random_forest": Estimator(
        "A random forest", "classical", "arrays.Forest", FOREST | {"max_samples": 0.5}, TREES
    ),
    "balanced_random_forest": Estimator(
        "A random forest whose trees each see as many frauds as genuine rows",
        "classical",
        "arrays.Forest",
        FOREST,
        TREES,
    ),
    "adaboost": Estimator(
        "AdaBoost over shallow trees",
        "classical",
        "arrays.Forest",
        {"n_estimators": 100, "max_depth": 2, "learning_rate": 0.5},
        {"max_depth": Range(1, 4), "learning_rate": Range(0.05, 1.0, is_log=True)},
        max_rows=30_000,
    ),
    "bagging": Estimator(
        "The mean of trees, each fitted on a bootstrap of rows and half of the columns",
        "classical",
        "arrays.Forest",
        {"n_estimators": 30, "max_depth": 10, "max_features": 0.5},
        {"max_depth": Range(3, 20), "max_features": Range(0.3, 1.0)},
        max_rows=30_000,
    ),
    "dense": Estimator(
        "A network of two dense layers", "neural", "neural.Network", NETWORK, NETWORKS, "keras"
    ),
    "autoencoder": Estimator(
        "Fitted on genuine rows alone, and scores by its error in reconstructing a row",
        "neural",
        "neural.Autoencoder",
        NETWORK | {"dropout": 0.05},
        NETWORKS,
        "keras",
        scaling="min_max",
    ),
    "conv1d": Estimator(
        "Convolutions along a row's columns",
        "neural",
        "neural.Network",
        NETWORK | {"filters": 8, "steps": 800},
        NETWORKS,
        "keras",
    ),
    "conv2d": Estimator(
        "Convolutions over a row's columns, laid out as a square",
        "neural",
        "neural.Network",
        NETWORK | {"filters": 8, "steps": 800},
        NETWORKS,
        "keras",
    ),
}


def fit_estimator(
    name: EstimatorName, examples: Examples, columns: Columns, parameters: Parameters
) -> Predictor:
    entry = ESTIMATORS[name]
    fit = _imported(name, f"{entry.module}.{name}")
    try:
        predictor: Predictor = fit(examples, columns, **entry.parameters | parameters)
    except TypeError as error:
        if "unexpected keyword argument" not in str(error):
            raise
        unknown = str(error).partition("argument ")[2]
        raise FraudError(f"{name} has no parameter {unknown}. Fix [model] in fraud.toml.") from None
    return predictor


def load_predictor(name: EstimatorName, content: bytes) -> Predictor:
    predictor: Predictor = _imported(name, ESTIMATORS[name].form).from_bytes(content)
    return predictor


def _imported(estimator: EstimatorName, path: str) -> Any:
    extras.require(ESTIMATORS[estimator].extra, estimator)
    module, name = path.split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)
