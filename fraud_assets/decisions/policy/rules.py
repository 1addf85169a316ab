"""Checks the rules' conditions, and finds the rules that fire on each row."""

import re
from collections.abc import Mapping
from contextlib import suppress

import duckdb
import polars as pl
import polars.selectors as cs

from fraud_assets.base.columns import Rows
from fraud_assets.base.database import connect, literal
from fraud_assets.base.errors import did_you_mean
from fraud_assets.base.schema import CLEANING_COLUMNS, OUTCOME_COLUMNS
from fraud_assets.features.frame_query import FrameQuery
from fraud_assets.features.one_row import columns_read
from fraud_assets.ingest.card_numbers import unpadded
from fraud_assets.ingest.cards import masked_note
from fraud_assets.settings import Settings
from fraud_assets.settings.mistakes import BadSetting
from fraud_assets.settings.policy import Rule

SCORED = {"score": pl.Float64(), "is_alert": pl.Boolean()}
OTHER_IDS = {"merchant_id", "customer_id", "device_id"}
COMES_LATER = (*OUTCOME_COLUMNS, "is_fraud", "reverses_id")


def decidable_columns(row: pl.Schema, features: pl.Schema, settings: Settings) -> pl.Schema:
    """Returns all that is known of a payment when it is decided. Extra columns are features."""
    hidden = {*COMES_LATER, *CLEANING_COLUMNS, *filter(settings.transactions.is_extra, row)}
    known = {name: dtype for name, dtype in row.items() if name not in hidden}
    return pl.Schema(known | {"local_time": pl.Datetime("us")} | dict(features) | SCORED)


class Rules:
    """Its database holds no table, and can open no file. Only one thread may use it at a time."""

    def __init__(
        self, rules: Mapping[str, Rule], columns: pl.Schema, *, strict: bool = True
    ) -> None:
        """Unless it is `strict`, a rule that cannot be worked out on these columns never fires."""
        self._connection, self._columns = connect(), columns
        self._by_lower_case = {name.lower(): name for name in columns}
        conditions, reads = {}, set()
        for name, rule in rules.items():
            with suppress(*(() if strict else [BadSetting])):
                reads |= self._checked(rule.when, f"rules.{name}.when")
                conditions[name] = rule.when
        self.reads, self.broken = sorted(reads), [one for one in rules if one not in conditions]
        self._given = pl.Schema({name: columns[name] for name in self.reads or ["score"]})
        # Waking other threads takes longer than a request's rows do.
        self._connection.execute("set threads = 1")
        self._query = FrameQuery(self._connection, _select(conditions)) if conditions else None

    def fired(self, rows: Rows) -> list[tuple[str, ...]]:
        if not self._query or not len(rows):
            return [()] * len(rows)
        if isinstance(rows, pl.DataFrame):
            # To DuckDB, NaN is above every number. To a model and in a request, it is missing.
            finite = pl.when(cs.float().is_finite()).then(cs.float())
            found = self._query.run(rows[self._given.names()].with_columns(finite)).rows()
        else:
            found = self._query.tuples(rows, self._given)
        return [tuple(names.split(",")) if names else () for (names,) in found]

    def _checked(self, when: str, place: str) -> set[str]:
        """Returns the columns that a condition reads."""
        names = columns_read(self._connection, when, place)
        # One long merchant id in ten has a card's check digit, but few begin as a card does too.
        is_on_ids = "card_id" not in names and not OTHER_IDS.isdisjoint(names)
        text = re.sub(r"'(\d+)'", lambda one: unpadded(one[1]) or "''", when) if is_on_ids else when
        if masked_note(text) != " ".join(text.split()):
            raise BadSetting(
                place, "it seems to hold a card number. `fraud block` takes one safely"
            )
        reads = {self._column(name, place) for name in names}
        blank = self._columns.to_frame().select(*reads or ["score"]).clear(1)
        try:
            trial = FrameQuery(
                self._connection, f"select (\n{when}\n) from given", may_prepare=False
            )
            is_condition = trial.run(blank).dtypes == [pl.Boolean]
            FrameQuery(self._connection, f"select try(\n{when}\n) from given").run(blank)
        except duckdb.Error as error:
            raise BadSetting(place, masked_note(str(error).splitlines()[0])) from None
        if not is_condition:
            raise BadSetting(place, "it must be true or false, as `amount < 5` is")
        return reads

    def _column(self, name: str, place: str) -> str:
        if name in self._by_lower_case:
            return self._by_lower_case[name]
        if name in COMES_LATER:
            raise BadSetting(place, f"{name} is not known yet when a payment is decided")
        raise BadSetting(
            place,
            f'there is no column or feature "{name}"{did_you_mean(name, self._columns)}. A new one '
            "exists after `fraud run`. In SQL, text goes in 'single quotes'",
        )


def _select(conditions: Mapping[str, str]) -> str:
    """Returns the query of each row's fired rules. Two lists are quicker than a `case` for each."""
    # One odd value must not stop a payment, so a condition that fails on it counts as null.
    holds = ", ".join(f"try(\n{when}\n)" for when in conditions.values())
    fired = f"list_where([{', '.join(map(literal, conditions))}], [one is true for one in holds])"
    return f"select array_to_string({fired}, ',') from (select [{holds}] as holds from given)"
