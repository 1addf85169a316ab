"""Lists a home's history features, shipped and declared, as one pass for each entity."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fraud_assets.base.schema import FREE_NAMES
from fraud_assets.features.card import card_features
from fraud_assets.features.codes import as_text
from fraud_assets.features.declared import Names, NotYetDelivered, declared_feature
from fraud_assets.features.entity import Entity
from fraud_assets.features.feature import Feature
from fraud_assets.features.frame_query import FrameQuery
from fraud_assets.features.merchant import merchant_features
from fraud_assets.features.plan import Plan
from fraud_assets.features.row_values import Sql, row_values
from fraud_assets.features.standard import (
    customer_features,
    first_times,
    shared_features,
    standard_features,
)
from fraud_assets.settings import Settings
from fraud_assets.settings.mistakes import BadSetting

Definer = Callable[[Entity], Iterator[Feature]]
# The merchant comes after the card, since it reads one of the card's features.
ENTITIES: dict[str, tuple[str, Definer]] = {
    "card": ("card_id", card_features),
    "merchant": ("merchant_id", merchant_features),
    "customer": ("customer_id", customer_features),
    "device": ("device_id", shared_features),
    "ip_address": ("ip_address", shared_features),
    "email": ("email", shared_features),
}
ALWAYS_THERE = ("card_id", "merchant_id")
"""Every table of transactions has these columns, also if no row has a value."""
SEPARATOR = "\x1f"
OTHER_GROUPS = ("row", "extra", "declared")


@dataclass(frozen=True)
class Pass:
    """A pass brings together the rows of each key, and computes all the features of one entity."""

    group: str
    per: tuple[str, ...]
    key: str
    """This column holds the key as text, and null for a row without one."""
    features: list[Feature]

    @cached_property
    def plan(self) -> Plan:
        return Plan([one.term for one in self.features])

    @cached_property
    def inputs(self) -> list[str]:
        """Lists the columns, the values of SQL and the earlier passes' features that it reads."""
        return sorted({"occurred_at", *(one.column for one in self.plan.inputs)})

    def key_of(self, rows: pl.DataFrame) -> pl.Series:
        """An empty part is a value like any other, unless all the parts are empty."""
        parts = pl.DataFrame([as_text(rows[name]) for name in self.per])
        if rows.height == 1:
            row = parts.row(0)
            text = None if set(row) == {None} else SEPARATOR.join(one or "" for one in row)
            return pl.Series(self.key, [text], pl.String)
        joined = pl.concat_str(pl.all().fill_null(""), separator=SEPARATOR)
        key = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(joined)
        return parts.select(key.alias(self.key)).to_series()


@dataclass(frozen=True)
class Catalogue:
    passes: list[Pass]
    waiting: dict[str, str]
    """These entities and features are left out until a file has a value in this column."""

    @classmethod
    def of(cls, settings: Settings, columns: pl.Schema, empty: Collection[str] = ()) -> "Catalogue":
        """`columns` are those of `cleaned_transactions`, and no row has one of those `empty`."""
        unused = {*empty, *(() if "response" in columns else ["is_declined"])}
        columns = pl.Schema({name: kind for name, kind in columns.items() if name not in unused})
        names = Names(settings.transactions, columns)
        waiting: dict[str, str] = {}
        entities = dict(_entities(settings, names, waiting))
        features = {per: _shipped(entity, settings) for per, entity in entities.items()}
        for name, declared in settings.features.items():
            try:
                per = _per(declared.per, entities.values(), settings, names, f"features.{name}.per")
                entity = entities.setdefault(per, Entity(_noun(per), per, columns))
                feature = declared_feature(name, declared, entity, names)
            except NotYetDelivered as column:
                waiting[name] = str(column)
            else:
                _make_room(name, entities, features)
                features.setdefault(per, {})[name] = feature
        named = {*ENTITIES, *settings.entities}
        return cls(
            [
                Pass(
                    entity.name if entity.name in named else "declared",
                    per,
                    per[0]
                    if [columns[one] for one in per] == [pl.String]
                    else f"key:{'+'.join(per)}",
                    list(features[per].values()),
                )
                for per, entity in entities.items()
                if features.get(per)
            ],
            waiting,
        )

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({each.name: each.dtype for one in self.passes for each in one.features})

    @cached_property
    def carried(self) -> list[str]:
        """Lists the features that a later pass reads."""
        return [name for name in self.schema if any(name in one.inputs for one in self.passes)]

    @cached_property
    def sql(self) -> list[Sql]:
        features = (feature for one in self.passes for feature in one.features)
        return list(dict.fromkeys(sql for feature in features for sql in feature.sql))

    @cached_property
    def columns(self) -> list[str]:
        """Lists the transactions' columns that any pass reads."""
        read = [name for one in self.passes for name in (*one.per, *one.inputs)]
        read += [name for one in self.sql for name in one.columns]
        made = {*self.carried, *(one.name for one in self.sql)}
        return [name for name in dict.fromkeys(read) if name not in made]

    def with_keys(self, rows: pl.DataFrame) -> pl.DataFrame:
        made = [one.key_of(rows) for one in self.passes if one.key not in one.per]
        return rows.with_columns(made) if made else rows

    def with_sql(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self.sql:
            return rows
        read = dict.fromkeys(["occurred_at", *(name for one in self.sql for name in one.columns)])
        return rows.hstack(self._row_values.run(rows[list(read)]))

    @cached_property
    def _row_values(self) -> FrameQuery:
        return row_values(self.sql)


def _entities(
    settings: Settings, names: Names, waiting: dict[str, str]
) -> Iterator[tuple[tuple[str, ...], Entity]]:
    taken: dict[tuple[str, ...], str] = {}
    # An extra column may be called `device_id`, and need not mean what ours does.
    namesakes = set(filter(settings.transactions.is_extra, FREE_NAMES))
    known = pl.Schema({name: kind for name, kind in names.columns.items() if name not in namesakes})
    for name, (column, _) in ENTITIES.items():
        if column in known:
            taken[column,] = name
    for name, given in settings.entities.items():
        place = f"entities.{name}"
        if name in (*taken.values(), "card", "merchant", *OTHER_GROUPS):
            raise BadSetting(place, f"the name {name} is taken. Choose another")
        try:
            if (other := taken.setdefault(names.of_key(given, place), name)) != name:
                raise BadSetting(place, f"these columns are the entity {other} already")
        except NotYetDelivered as column:
            waiting[name] = str(column)
    return ((per, Entity(name, per, known)) for per, name in taken.items())


def _shipped(entity: Entity, settings: Settings) -> dict[str, Feature]:
    definers: list[Definer] = [standard_features]
    if entity.name not in settings.entities:
        definers.insert(0, ENTITIES[entity.name][1])
    if entity.name == ("customer" if entity.has("customer_id") else "card"):
        definers.append(first_times)
    # An entity's own feature goes before a standard one of the same name.
    features: dict[str, Feature] = {}
    for feature in (one for define in definers for one in define(entity)):
        features.setdefault(feature.name, feature)
    return features


def _per(
    given: list[str], entities: Iterable[Entity], settings: Settings, names: Names, place: str
) -> tuple[str, ...]:
    """Each name is that of an entity, or else of a column."""
    known = {one.name: list(one.per) for one in entities}
    parts = (known.get(one) or settings.entities.get(one) or [one] for one in given)
    return names.of_key([column for part in parts for column in part], place)


def _noun(per: tuple[str, ...]) -> str:
    parts = " and ".join(column.removesuffix("_id") for column in per)
    return f"combination of {parts}" if len(per) > 1 else parts


def _make_room(
    name: str,
    entities: dict[tuple[str, ...], Entity],
    features: dict[tuple[str, ...], dict[str, Feature]],
) -> None:
    """A declaration replaces a standard feature, but none of the card's or the merchant's."""
    for per, own in features.items():
        if own.pop(name, None) and entities[per].name in ("card", "merchant"):
            raise BadSetting(f"features.{name}", f"the name {name} is taken. Choose another")
