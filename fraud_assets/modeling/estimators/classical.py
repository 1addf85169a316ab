"""Fits scikit-learn's and imbalanced-learn's estimators."""

from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fraud_assets.modeling.estimators.arrays import Forest, Kernel, Linear, Neighbours
from fraud_assets.modeling.examples import Columns, Examples


def _fitted(estimator: Any, examples: Examples) -> Any:
    # Penalties are set against the number of rows, whatever each stands for.
    return estimator.fit(examples.x, examples.is_fraud, examples.weight / examples.weight.mean())


def logistic_regression(examples: Examples, _: Columns, **parameters: Any) -> Linear:
    return Linear.of(_fitted(LogisticRegression(**parameters), examples))


def lda(examples: Examples, _: Columns, **parameters: Any) -> Linear:
    """Fits without weights: LDA takes none, and class weights would move only its intercept."""
    return Linear.of(LinearDiscriminantAnalysis(**parameters).fit(examples.x, examples.is_fraud))


def knn(examples: Examples, _: Columns, n_neighbors: int) -> Neighbours:
    """Keeps the rows without weights, since class weights would not change the ranking."""
    return Neighbours(examples.x, examples.is_fraud, min(n_neighbors, len(examples.x)))


def svm(examples: Examples, _: Columns, C: float, gamma: float) -> Kernel:
    """`gamma` is a multiple of scikit-learn's "scale"."""
    gamma /= examples.x.shape[1] * float(examples.x.var())
    fitted = _fitted(SVC(C=C, gamma=gamma), examples)
    return Kernel(fitted.support_vectors_, fitted.dual_coef_[0], fitted.intercept_[0], gamma)


def decision_tree(examples: Examples, _: Columns, **parameters: Any) -> Forest:
    tree = DecisionTreeClassifier(**{"random_state": 0, **parameters})
    return Forest.averaging([_fitted(tree, examples)])


def random_forest(examples: Examples, _: Columns, **parameters: Any) -> Forest:
    forest = RandomForestClassifier(**{"random_state": 0, "n_jobs": -1, **parameters})
    return Forest.averaging(_fitted(forest, examples).estimators_)


def balanced_random_forest(examples: Examples, _: Columns, **parameters: Any) -> Forest:
    """Each tree draws as many genuine rows as frauds, which weights would undo."""
    from imblearn.ensemble import BalancedRandomForestClassifier

    forest = BalancedRandomForestClassifier(**{"random_state": 0, "n_jobs": -1, **parameters})
    return Forest.averaging(forest.fit(examples.x, examples.is_fraud).estimators_)


def adaboost(examples: Examples, _: Columns, max_depth: int, **parameters: Any) -> Forest:
    tree = DecisionTreeClassifier(max_depth=max_depth, max_features=0.3)
    fitted = _fitted(AdaBoostClassifier(tree, **{"random_state": 0, **parameters}), examples)
    return Forest.voting(fitted.estimators_, fitted.estimator_weights_)


def bagging(examples: Examples, _: Columns, max_depth: int, **parameters: Any) -> Forest:
    tree = DecisionTreeClassifier(max_depth=max_depth, min_samples_leaf=3)
    fitted = _fitted(BaggingClassifier(tree, **{"random_state": 0, **parameters}), examples)
    return Forest.averaging(fitted.estimators_, fitted.estimators_features_)
