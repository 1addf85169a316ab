"""Maps the transactions of a request, with the code that maps files."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fraud_assets.base.errors import BadFile, FraudError
from fraud_assets.base.schema import AMOUNT_PARTS, FREE_NAMES, TRANSACTION_FIELDS, plain_name
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.layouts import Layout
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.reading import map_file
from fraud_assets.ingest.responses import keep_response
from fraud_assets.ingest.transactions import Precedent, content_ids
from fraud_assets.ingest.values import numbers
from fraud_assets.settings import validate

MAX_VALUE_LENGTH = 1_000
CENTURY = timedelta(days=36_500)
ID = "transaction_id"
ANSWER, DENIES = "challenge_answer", {"confirmed": False, "denied": True}


class BadMessage(FraudError):
    """A request is refused. Its values and unmapped keys may be card numbers, so none is quoted."""

    def __init__(self, cause: str, field: str | None = None, index: int | None = None) -> None:
        where = "" if index is None else f"At index {index}: "
        super().__init__(where + (f'"{field}" {cause}.' if field else cause))
        self.field, self.index = field, index


@dataclass(frozen=True)
class MessageReader:
    layout: Layout
    key: Callable[[], str]
    precedent: Precedent
    bounds: Mapping[str, tuple[float, float]]

    @cached_property
    def fields(self) -> list[str]:
        """Lists the fields that each transaction must have, if only as null. No label is read."""
        return list(dict.fromkeys(self.layout.required_headers("transactions")))

    @cached_property
    def optional_fields(self) -> list[str]:
        """Lists the fields that an authorisation has yet to get, or often lacks."""
        columns = dict(self.layout.settings.transactions.columns)
        optional = [name for ours in ("response", *FREE_NAMES) for name in columns.pop(ours, [])]
        return [name for name in optional if not any(name in one for one in columns.values())]

    @cached_property
    def has_ids(self) -> bool:
        return ID in self.layout.settings.transactions.columns

    @property
    def id_field(self) -> str:
        return self.layout.settings.transactions.columns.get(ID, [ID])[0]

    def read(self, objects: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
        """Returns one row for each object, in order, or refuses the whole request."""
        blanks = dict.fromkeys(map(plain_name, self.optional_fields))
        flat = [blanks | one for one in _by_plain_names(objects)]
        columns = {name: _values(name, flat) for name in self.fields}
        layout, given_ids = self.layout, None
        if not self.has_ids and any(one.get(plain_name(ID)) is not None for one in flat):
            given_ids = _values(ID, [{plain_name(ID): None} | one for one in flat])
            layout, columns[ID] = self._with_ids, ["-" if one is None else one for one in given_ids]
        mark = layout.settings.transactions.decimal_mark
        cells = pl.DataFrame([_column(name, values, mark) for name, values in columns.items()])
        if isinstance(file := self._mapped(cells, layout), BadFile):
            index = bisect_left(
                range(1, cells.height),
                True,
                key=lambda count: isinstance(self._mapped(cells.head(count), layout), BadFile),
            )
            refusal = BadMessage(str(file), None, index)
            refusal.field = next((name for name in columns if f'"{name}"' in str(file)), None)
            raise refusal
        if len(file.table.lines) < cells.height:
            empty = min(set(range(cells.height)) - set(file.table.lines))
            raise BadMessage("is empty", layout.settings.transactions.amount_headers[0], empty)
        for ours, (low, high) in self.bounds.items():
            values = file.typed.get(ours, ())
            for index, value in enumerate(values if ours in file.given else ()):
                if isinstance(value, float | Decimal) and not low <= value <= high:
                    cause = f"is not between {low:,} and {high:,}, as expectations/ has it"
                    raise BadMessage(cause, file.given[ours].name, index)
        for index, field, reason in file.rejected().rows():
            raise BadMessage(reason, field, index)
        rows = pl.DataFrame(list(file.typed.values()))
        if self.has_ids:
            return rows
        hashes = content_ids(file.typed) if given_ids else rows[ID]
        is_given = pl.Series([one is not None for one in given_ids or flat])
        return rows.with_columns(rows[ID].zip_with(is_given, hashes), row_hash=hashes)

    def read_drill(self, objects: Sequence[Mapping[str, Any]], own: Sequence[str]) -> pl.DataFrame:
        """Reads transactions in our `own` columns. They may lack some, and lie in the future."""
        extra = list(filter(self.layout.settings.transactions.is_extra, own))
        names = (name for name in own if name in TRANSACTION_FIELDS and name not in extra)
        columns = {name: name for name in names if name != "currency"}
        approved = self.layout.settings.transactions.approved_words
        mapping = {"columns": columns, "extra": extra, "approved_words": approved}
        reader = replace(
            self,
            layout=Layout("drill", validate({"transactions": mapping})),
            precedent=replace(self.precedent, currencies=frozenset(), clock_skew=CENTURY),
        )
        return reader.read([dict.fromkeys(reader.fields) | dict(one) for one in objects])

    def read_outcomes(self, objects: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
        """Returns `transaction_id`, `response`, `is_declined` and `is_denied` for each object."""
        mapping, flat = self.layout.settings.transactions, _by_plain_names(objects)
        denials = [_is_denied(one, index) for index, one in enumerate(flat)]
        headers = mapping.columns.get("response")
        if not headers and (None in denials or any(one.get("response") for one in flat)):
            raise BadMessage(
                f"This home has no responses, so only a `{ANSWER}` can be sent. For responses, map "
                "`response` in fraud.toml, and run."
            )
        fields = {ID: self.id_field, "response": headers[0] if headers else "response"}
        # Each field may have our name for it, as in an answer, or that of the home's files.
        for one in flat:
            for ours, theirs in fields.items():
                one.setdefault(plain_name(theirs), one.get(plain_name(ours)))
            one[plain_name(self.id_field)] = one.get(plain_name(ID), one[plain_name(self.id_field)])
        cells = pl.DataFrame([_column(name, _values(name, flat), None) for name in fields.values()])
        for index, ((own, response), denial) in enumerate(zip(cells.rows(), denials, strict=True)):
            if own is None or (response is None and denial is None):
                raise BadMessage("is missing", fields["response"] if own else ID, index)
        is_denied = pl.Series("is_denied", denials, pl.Boolean)
        columns = {ours: [theirs] for ours, theirs in fields.items()}
        table = Table.of(cells.columns, cells, pl.Series(np.arange(cells.height)))
        try:
            file = MappedFile(
                table,
                mapping.model_copy(update={"columns": columns}),
                "transactions",
                "UTC",
                self.precedent.long_id_forms,
            )
        except BadFile as cause:
            raise BadMessage(str(cause)) from None
        file.keep(ID, file.given[ID])
        with_response = mapping.columns | {"response": columns["response"]}
        keep_response(file, mapping.model_copy(update={"columns": with_response}))
        file.require(ID)
        if file.given["response"].has_nulls():
            file.reject(
                file.given["response"].is_null() & is_denied.is_null(), "response", "is empty"
            )
        file.mask_secrets()
        for index, field, reason in file.rejected().rows():
            raise BadMessage(reason, field, index)
        return pl.DataFrame([*file.typed.values(), is_denied])

    def _mapped(self, cells: pl.DataFrame, layout: Layout) -> MappedFile | BadFile:
        table = Table.of(cells.columns, cells, pl.Series(np.arange(cells.height)))
        try:
            return map_file(table, layout, "transactions", self.key, self.precedent)
        except BadFile as cause:
            return cause

    @cached_property
    def _with_ids(self) -> Layout:
        return self.layout.with_columns(self.layout.settings.transactions.columns | {ID: [ID]})


def as_messages(file: MappedFile, layout: Layout) -> pl.DataFrame:
    """Returns a file's mapped columns, with dates and numbers that are clear from one row alone."""
    cells = {name: file.table.column(name) for name in layout.required_headers("transactions")}
    for ours, typed in file.typed.items():
        if (given := file.given.get(ours)) is None or given.name not in cells:
            continue
        if typed.dtype == pl.Datetime and not file.mapping.time_origin:
            cells[given.name] = typed.dt.strftime("%FT%T%.fZ")
        elif typed.dtype == pl.Date:
            cells[given.name] = typed.dt.strftime("%F")
        elif typed.dtype.is_numeric() and (ours != "amount" or ours in file.mapping.columns):
            cells[given.name] = _spelt_clearly(given, file.decimal_mark)
    for ours in AMOUNT_PARTS.keys() & file.mapping.columns.keys():
        cells[file.given[ours].name] = _spelt_clearly(file.given[ours], file.decimal_mark)
    return pl.DataFrame(cells)


def _spelt_clearly(given: pl.Series, decimal_mark: str) -> pl.Series:
    """Returns numbers, but keeps the text if a currency, CR or DR beside them adds meaning."""
    read = numbers.read_number(given, decimal_mark)
    is_marked = read.has_nulls() and numbers.read_marked(given, decimal_mark).count()
    return given if is_marked or numbers.currency_of(given).count() else read


def _is_denied(outcome: Mapping[str, Any], index: int) -> bool | None:
    if (answer := outcome.get(plain_name(ANSWER))) is None:
        return None
    if (word := str(answer).strip().lower()) not in DENIES:
        raise BadMessage("must be confirmed or denied; without an answer, send null", ANSWER, index)
    return DENIES[word]


def _by_plain_names(objects: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    flat = [dict(_flattened(one)) if dict in map(type, one.values()) else one for one in objects]
    names = {key: plain_name(key) for key in set().union(*flat)}
    return [dict(zip(map(names.__getitem__, one), one.values(), strict=True)) for one in flat]


def _flattened(value: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items():
        yield prefix + key, inner
        if isinstance(inner, dict):
            yield from _flattened(inner, f"{prefix}{key}.")


def _values(field: str, objects: Sequence[Mapping[str, Any]]) -> list[Any]:
    name, values = plain_name(field), []
    for index, one in enumerate(objects):
        if name not in one:
            raise BadMessage("is missing; send null if it has no value", field, index)
        if isinstance(value := one[name], (dict, list)):
            raise BadMessage("must be text, a number, true, false or null", field, index)
        if len(text := str(value)) > MAX_VALUE_LENGTH:
            raise BadMessage(f"is longer than {MAX_VALUE_LENGTH:,} characters", field, index)
        if "\0" in text:
            raise BadMessage("holds a NUL character", field, index)
        values.append(value)
    return values


def _column(name: str, values: Sequence[Any], decimal_mark: str | None) -> pl.Series:
    """Keeps JSON's fractions as numbers. As text they would follow the home's decimal mark."""
    values = [None if one == "" else one for one in values]
    kinds = set(map(type, values)) - {type(None)}
    if float in kinds and kinds <= {float, int}:
        return pl.Series(
            name, [None if one is None else float(str(one)) for one in values], pl.Float64
        )
    if float in kinds and (decimal_mark == "," or any("," in str(one) for one in values)):
        raise BadMessage("mixes JSON numbers with text in another notation; send one form", name)
    texts = [str(one).lower() if isinstance(one, bool) else one for one in values]
    return pl.Series(name, [None if one is None else str(one) for one in texts], pl.String)
