"""What a feature is: one expression with one description."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl


class Feature(NamedTuple):
    name: str
    description: str
    """Plain words, with {} where the value goes."""
    expression: pl.Expr
    dtype: type[pl.DataType] = pl.Float32
    grows: bool = False
    """Whether it shifts as history piles up, so that a shift is no sign of drift."""
    reads: tuple[str, ...] = ()
    """The columns that it reads besides its key, the time and the amount."""


class Definition(NamedTuple):
    name: str
    group: str
    description: str
    digest: str
    """Changes with the feature's meaning, so that no model scores with a new one."""
    grows: bool = False


def comment(description: str) -> str:
    """A description as it stands in the warehouse and the docs."""
    text = description.replace("{}", "…")
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith('…') else '.'}"


def ratio(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    return pl.when(denominator > 0).then(numerator / denominator)


def reading(features: Iterable[Feature], *columns: str) -> Iterator[Feature]:
    return (feature._replace(reads=columns) for feature in features)
