"""Defines a feature as one expression with one description."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl


class Feature(NamedTuple):
    name: str
    description: str
    """The description is in plain words, with {} where the value goes."""
    expression: pl.Expr
    dtype: type[pl.DataType] = pl.Float32
    grows: bool = False
    """A growing feature shifts as history piles up, so its shift is no sign of drift."""
    reads: tuple[str, ...] = ()
    """The feature reads these columns besides its key, the time and the amount."""


class Definition(NamedTuple):
    name: str
    group: str
    description: str
    digest: str
    """The digest changes with the feature's meaning, which stops older models from using it."""
    grows: bool = False


def comment(description: str) -> str:
    """Formats a description as a column comment for the warehouse and the docs."""
    text = description.replace("{}", "…")
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith('…') else '.'}"


def ratio(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    return pl.when(denominator > 0).then(numerator / denominator)


def reading(features: Iterable[Feature], *columns: str) -> Iterator[Feature]:
    return (feature._replace(reads=columns) for feature in features)
