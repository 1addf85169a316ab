"""Turns named feature columns into the matrix that an estimator takes."""

from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from fraud_assets.base.columns import Rows, looked_up
from fraud_assets.modeling.examples import Floats, Matrix
from fraud_assets.modeling.scaling import Scale
from fraud_assets.modeling.selection import Projection, select
from fraud_assets.settings.recipe import Encoding, Scaling, Selection

MAX_CATEGORIES, MAX_ONE_HOT = 200, 30
TARGET_FOLDS = 5
LARGEST = float(np.finfo(np.float32).max)


class Encoder(BaseModel, frozen=True):
    """Finds columns by name, and holds all that it learnt from the training rows.

    So a row is encoded the same alone or in a batch. An unseen category is a missing value.
    """

    features: list[str]
    categories: dict[str, list[str]]
    encoding: Encoding | None = None
    """Without an encoding, a category becomes its index in `categories`."""
    fraud_rates: dict[str, list[float]] = {}
    """Target encoding uses the fraud rate of each category, and then that of all the others."""
    scale: Scale | None = None
    projection: Projection | None = None

    @classmethod
    def fit(
        cls,
        rows: pl.DataFrame,
        features: Sequence[str],
        encoding: Encoding | None = None,
        scaling: Scaling | None = None,
        selection: Selection = "none",
    ) -> tuple[Self, Matrix]:
        """Returns the encoder and the training matrix, whose target encoding is cross-fitted."""
        most = MAX_ONE_HOT if encoding == "one_hot" else MAX_CATEGORIES
        texts = [name for name in features if rows[name].dtype == pl.String]
        categories = {name: _most_common(rows[name], most) for name in texts}
        encoder = cls(features=features, categories=categories, encoding=encoding)
        x, is_fraud = encoder._codes(rows), rows["is_fraud"].to_numpy()
        rates, scale, projection = {}, None, None
        for name in texts if encoding == "target" else ():
            column = features.index(name)
            rates[name], x[:, column] = _fraud_rates(x[:, column], len(categories[name]), is_fraud)
        if encoding == "one_hot":
            x = encoder._one_hot(x)
        if scaling:
            x = (scale := Scale.fit(x, scaling))(x)
        if selection != "none":
            x = (projection := select(selection, x, is_fraud))(x)
        learnt = {"fraud_rates": rates, "scale": scale, "projection": projection}
        return encoder.model_copy(update=learnt), x

    def transform(self, rows: Rows) -> Matrix:
        x = self._codes(rows)
        for name, rates in self.fraud_rates.items():
            codes = x[:, self.features.index(name)]
            codes[:] = np.take(rates, np.nan_to_num(codes, nan=-1).astype(int))
        if self.encoding == "one_hot":
            x = self._one_hot(x)
        x = self.scale(x) if self.scale else x
        return self.projection(x) if self.projection else x

    def columns(self) -> list[tuple[str, str]] | None:
        """Returns each column's feature and name, or None if they are principal components."""
        columns = [(name, name) for name in self.features]
        if self.encoding == "one_hot":
            columns = [column for column in columns if column[0] not in self.categories]
            columns += [
                (name, f"{name} is {one}") for name, ones in self.categories.items() for one in ones
            ]
        if self.scale:
            columns += [(columns[at][0], f"{columns[at][1]} is missing") for at in self.scale.gaps]
        if not self.projection:
            return columns
        return None if self.projection.axes else [columns[at] for at in self.projection.kept]

    def unscaled(self, column: int, values: Floats) -> Floats:
        """Returns a column's values in the feature's own unit."""
        if not self.scale or (self.projection and self.projection.axes):
            return values
        return self.scale.undo(self.projection.kept[column] if self.projection else column, values)

    def _codes(self, rows: Rows) -> Matrix:
        if isinstance(rows, pl.DataFrame):
            columns = (
                looked_up(rows[name].cast(pl.String), self._codes_of[name], pl.Float32)
                if name in self.categories
                else rows[name].cast(pl.Float32)
                for name in self.features
            )
            x = pl.DataFrame(list(columns)).to_numpy(order="c", writable=True)
        else:
            values = np.array(list(map(itemgetter(*self.features), rows)), object).reshape(
                len(rows), -1
            )
            for name, codes in self._codes_of.items():
                at = self.features.index(name)
                values[:, at] = list(map(codes.get, values[:, at]))
            with np.errstate(over="ignore"):
                x = values.astype(np.float32)
        return np.clip(x, -LARGEST, LARGEST, out=x)

    @cached_property
    def _codes_of(self) -> dict[str, dict[str, float]]:
        return {
            name: {category: float(code) for code, category in enumerate(categories)}
            for name, categories in self.categories.items()
        }

    def _one_hot(self, x: Matrix) -> Matrix:
        numbers = x[:, [name not in self.categories for name in self.features]]
        flags = [
            x[:, [self.features.index(name)]] == np.arange(len(categories))
            for name, categories in self.categories.items()
        ]
        return np.hstack([numbers, *flags], dtype=np.float32)


def _most_common(column: pl.Series, most: int) -> list[str]:
    counts = column.drop_nulls().alias("value").value_counts()
    return counts.sort("count", "value", descending=[True, False])["value"].head(most).to_list()


def _fraud_rates(codes: Matrix, count: int, is_fraud: object) -> tuple[list[float], Floats]:
    """Each row gets the rate of the other blocks of time, never one with its own label in it."""
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import TargetEncoder

    encoder = TargetEncoder([np.arange(count + 1)], "binary", cv=KFold(TARGET_FOLDS))
    crossed = encoder.fit_transform(np.nan_to_num(codes, nan=count).astype(int)[:, None], is_fraud)
    return encoder.encodings_[0].tolist(), crossed[:, 0]
