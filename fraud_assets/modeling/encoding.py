"""From named feature columns to the matrix that an estimator takes."""

from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

MAX_CATEGORIES = 200
LARGEST = float(np.finfo(np.float32).max)


class FeatureEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Finds columns by name, and codes text by the categories of the training rows.

    So a row is encoded the same alone or in a batch. An unseen category is a missing value.
    """

    def __init__(self, features: list[str]) -> None:
        self.features = features

    def fit(self, rows: pl.DataFrame, labels: object = None) -> Self:
        self.categories_ = {
            name: _most_common(rows[name])
            for name in self.features
            if rows[name].dtype == pl.String
        }
        return self

    def transform(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        return rows.select(map(self._encoded, self.features)).to_numpy(order="c")

    def _encoded(self, name: str) -> pl.Expr:
        if name not in self.categories_:
            return pl.col(name).cast(pl.Float32).clip(-LARGEST, LARGEST)
        codes = {category: code for code, category in enumerate(self.categories_[name])}
        return (
            pl.col(name)
            .cast(pl.String)
            .replace_strict(codes, default=None, return_dtype=pl.Float32)
        )


def _most_common(column: pl.Series) -> list[str]:
    counts = column.drop_nulls().alias("value").value_counts()
    return (
        counts.sort("count", "value", descending=[True, False])["value"]
        .head(MAX_CATEGORIES)
        .to_list()
    )
