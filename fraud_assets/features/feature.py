"""Defines a feature as one term, with the words for it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from fraud_assets.features.row_values import Sql
from fraud_assets.features.terms import Term
from fraud_assets.features.wording import Wording


class Feature(NamedTuple):
    name: str
    wording: Wording
    term: Term
    dtype: type[pl.DataType] = pl.Float32
    grows: bool = False
    """A growing feature shifts as history piles up, so its shift is no sign of drift."""
    reads: tuple[str, ...] = ()
    """The feature reads these columns besides its entity's, the time and the amount."""
    declaration: object = None
    """A user's feature has this meaning. That of a shipped one is found by probe.py."""
    sql: tuple[Sql, ...] = ()
    """The term reads these as columns."""


class Definition(NamedTuple):
    name: str
    group: str
    wording: Wording
    digest: str
    """The digest changes with the feature's meaning, which stops older models from using it."""
    grows: bool = False

    def row(self) -> dict[str, Any]:
        """Returns the row of `feature_definitions`."""
        own = {"name": self.name, "group": self.group, "description": self.wording.says}
        return own | {"digest": self.digest, "grows": self.grows} | self.wording.details()

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> "Definition":
        words = {name: row[name] for name in Wording._fields if name in row}
        wording = Wording(row["description"], **words)
        return cls(row["name"], row["group"], wording, row["digest"], row["grows"])


def money(says: str, title: str = "", if_missing: str = "") -> Wording:
    return Wording(says, title, "money", if_missing=if_missing)


def reading(features: Iterable[Feature], *columns: str) -> Iterator[Feature]:
    return (feature._replace(reads=columns) for feature in features)
