"""Checks a user's declarations against the home's columns, and makes features of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import duckdb
import polars as pl

from fraud_assets.base.database import connect
from fraud_assets.base.errors import did_you_mean
from fraud_assets.base.schema import OUTCOME_COLUMNS, extra_name, plain_name
from fraud_assets.features.aggregates import aggregate
from fraud_assets.features.entity import Entity
from fraud_assets.features.feature import Feature
from fraud_assets.features.lookback import EVER
from fraud_assets.features.meaning import split_select
from fraud_assets.features.one_row import columns_read
from fraud_assets.features.row_values import Sql, row_values
from fraud_assets.features.terms import number, text
from fraud_assets.features.wording import Wording, spell_window, title_of
from fraud_assets.settings.declarations import Declaration
from fraud_assets.settings.mappings import TransactionMapping
from fraud_assets.settings.mistakes import BadSetting

NEVER_READ = {
    "is_fraud": "a label comes late, so only each entity's standard features may count labels",
    "settled_amount": "a settlement comes days later, so it would let a feature see the future",
    "repeats_purchase": "use is_multi_swipe, which means the same in a feature",
    "reverses_id": "a reversal's match may lie in the future",
}
SAYS = {
    "count": "{this} has {{}} transactions{scope}",
    "sum": "{of} adds up to {{}} for {this}{scope}",
    "mean": "{of} averages {{}} for {this}{scope}",
    "max": "{of} reaches {{}} for {this}{scope}",
    "distinct": "{this} has {{}} different values of {of}{scope}",
    "seconds_since": "{this}'s last transaction{scope} was {{}} seconds ago",
}


class NotYetDelivered(Exception):
    """The mapping has this column, but no file has had a value for it."""


@dataclass(frozen=True)
class Names:
    """Finds our name for a column, which a user may also call by its header."""

    mapping: TransactionMapping
    columns: pl.Schema

    def of(self, given: str, place: str) -> str:
        ours = {
            plain_name(headers[0]): "card_id" if name == "card_number" else name
            for name, headers in self.mapping.columns.items()
            if len(headers) == 1
        }
        names = [
            given.lower(),
            extra_name(given, self.mapping.columns),
            ours.get(plain_name(given)),
        ]
        for name in filter(None, names):
            if name in NEVER_READ:
                raise BadSetting(place, f"{given} cannot be used: {NEVER_READ[name]}")
            if name in self.columns:
                return name
        if self.mapping.lists_as_extra(given) or self.mapping.columns.keys() & set(names):
            raise NotYetDelivered(given)
        if (unmapped := f"{given}_id") in self.mapping.fields:
            raise BadSetting(place, f"map {unmapped} under [transactions.columns] first")
        usable = self.columns.keys() - NEVER_READ.keys()
        raise BadSetting(
            place,
            f'there is no column "{given}"{did_you_mean(given, usable)}. Use one that is mapped, '
            "or listed in `extra`. In SQL, text goes in 'single quotes'",
        )

    def of_key(self, given: Sequence[str], place: str) -> tuple[str, ...]:
        columns = tuple(dict.fromkeys(self.of(one, place) for one in given))
        for name in set(columns).intersection(OUTCOME_COLUMNS):
            raise BadSetting(place, f"{name} is not known yet when a payment is scored")
        return columns


def declared_feature(name: str, declared: Declaration, entity: Entity, names: Names) -> Feature:
    place, window = f"features.{name}", declared.window
    if name in names.columns:
        raise BadSetting(place, f"the name {name} is taken by a column. Choose another")
    seconds = round(window.total_seconds()) if window else EVER
    of = declared.of and _row_value(declared.of, f"{place}.of", names)
    where = declared.where and _row_value(declared.where, f"{place}.where", names)
    if where and where.dtype != pl.Boolean:
        raise BadSetting(
            f"{place}.where", "it must be true or false, as `amount < 5` and `type = 'refund'` are"
        )
    is_number = of and (of.dtype.is_numeric() or of.dtype == pl.Boolean)
    if declared.aggregate in ("sum", "mean", "max") and not is_number:
        raise BadSetting(f"{place}.of", f"the {declared.aggregate} needs a number")
    reads = sorted({column for one in (of, where) if one for column in one.sql.columns})
    read = number if declared.aggregate in ("sum", "mean", "max") else text
    term = aggregate(
        entity,
        declared.aggregate,
        seconds,
        read(of.column) if of else None,
        number(where.column) == 1 if where else None,
        # The row's own response is not known yet, so then only earlier rows count.
        skips_own_row=not set(reads).isdisjoint(OUTCOME_COLUMNS),
    )
    is_count = declared.aggregate in ("count", "distinct")
    meaning = [
        declared.aggregate,
        seconds,
        *(one and split_select(one.sql.text) for one in (of, where)),
    ]
    return Feature(
        name,
        _wording(name, declared, entity, seconds),
        term,
        pl.Int32 if is_count else pl.Float64,
        grows=not window,
        reads=tuple("response" if one == "is_declined" else one for one in reads),
        declaration=meaning,
        sql=tuple(one.sql for one in (of, where) if one and one.column == one.sql.name),
    )


@dataclass(frozen=True)
class RowValue:
    sql: Sql
    dtype: pl.DataType

    @property
    def column(self) -> str:
        return self.sql.text if self.sql.columns == (self.sql.text,) else self.sql.name


def _row_value(given: str, place: str, names: Names) -> RowValue:
    if names.mapping.has_header(given) or given.isidentifier():
        name = names.of(given, place)
        return RowValue(Sql(name, (name,)), names.columns[name])
    with connect() as connection:
        columns = columns_read(connection, given, place)
    for column in columns:
        if (ours := names.of(column, place)) != column:
            raise BadSetting(place, f'in SQL, call "{column}" by our name for it: {ours}')
    sql, nothing = Sql(given, tuple(columns)), pl.DataFrame(schema=names.columns)
    try:
        values = row_values([sql]).run(nothing).to_series()
    except duckdb.Error as error:
        raise BadSetting(place, str(error).splitlines()[0]) from None
    return RowValue(sql, values.dtype)


def _wording(name: str, declared: Declaration, entity: Entity, seconds: int) -> Wording:
    title = declared.title or title_of(name)
    scope = f" where {declared.where}" if declared.where else ""
    span = "" if seconds == EVER else f" in the last {spell_window(seconds)}"
    if declared.aggregate != "seconds_since":
        scope += span
    says = declared.says or SAYS[declared.aggregate].format(
        this=entity.noun, of=declared.of, scope=scope
    )
    is_money = declared.of == "amount" and declared.aggregate in ("sum", "mean", "max")
    if declared.aggregate == "seconds_since" and "{} seconds" not in says:
        says = says.replace("{} ago", "{} seconds ago")
    if_missing = f"{entity.noun} has no transaction{span} that counts for “{title}”"
    return Wording(says, title, "money" if is_money else "", if_missing=if_missing)
