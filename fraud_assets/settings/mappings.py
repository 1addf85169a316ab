"""Defines the settings that map a file's columns to ours."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from fraud_assets.base import schema
from fraud_assets.base.errors import did_you_mean
from fraud_assets.settings.section import Section, Words

NEVER_EXTRA = {
    "is_fraud": "the label cannot also be in extra: the model would see the answer",
    "response": "the response cannot also be in extra: it is not known when a payment is scored",
    "ip_address": "ip_address cannot also be in extra, which would store it in clear",
    "email": "email cannot also be in extra, which would store it in clear",
}


def _matches(header: str, pattern: str) -> bool:
    parts = map(schema.plain_name, pattern.split("*"))
    return re.fullmatch(".*".join(parts), schema.plain_name(header)) is not None


class FileMapping(Section):
    fields: ClassVar[Mapping[str, schema.Field]]
    required: ClassVar[tuple[str, ...]]

    columns: dict[str, Annotated[Words, Field(min_length=1)]] = {}
    """`ours = "theirs"`. A list joins several columns into one time or one id, and `false`
    leaves a column out, such as one of a shipped layout."""
    left_out: frozenset[str] = Field(frozenset(), exclude=True)
    time_format: str | None = None
    """A strftime pattern. Needed only where the file leaves day and month ambiguous."""
    time_origin: datetime | None = None
    """For times that are counted from an origin, such as `1970-01-01T00:00:00Z`."""
    time_unit: Literal["d", "h", "m", "s", "ms"] = "s"
    """What those times count."""
    fraud_words: Words = []
    """Labels that mean fraud, besides 1, true, yes and fraud."""
    genuine_words: Words = []
    """Labels that mean genuine, besides 0, false, no and genuine."""

    @model_validator(mode="before")
    @classmethod
    def _note_left_out(cls, given: object) -> object:
        """Keeps the names that are set to false, since the user need not be asked about those."""
        if isinstance(given, dict) and isinstance(columns := given.get("columns"), dict):
            return given | {"left_out": {ours for ours in columns if columns[ours] is False}}
        return given

    @field_validator("columns", mode="before")
    @classmethod
    def _leave_out_unmapped(cls, columns: object) -> object:
        if not isinstance(columns, dict):
            return columns
        for ours in cls.required:
            if columns.get(ours) is False:
                raise ValueError(f"{ours} is needed, so it cannot be false")
        # A misspelt name stays, to be refused as one.
        return {k: v for k, v in columns.items() if v is not False or k not in cls.fields}

    @field_validator("time_format")
    @classmethod
    def _check_time_format(cls, pattern: str) -> str:
        if "%" not in pattern:
            raise ValueError('write a strftime pattern, such as "%d/%m/%Y %H:%M"')
        if "%Z" in pattern:
            raise ValueError("a zone's abbreviation (%Z) fixes no offset; export with offsets")
        return pattern

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for ours, theirs in self.columns.items():
            if ours in type(self).model_fields:
                raise ValueError(f'"{ours}" is a setting, so it belongs above the columns\' table')
            if ours not in self.fields:
                raise ValueError(f'we have no column "{ours}"{did_you_mean(ours, self.fields)}')
            if len(theirs) > 1 and self.fields[ours].kind not in ("id", "time", "date", "secret"):
                raise ValueError(f"{ours} takes one column; only times and ids take several")
        return self


class TransactionMapping(FileMapping, place="under [transactions]"):
    fields = schema.TRANSACTION_FIELDS | schema.AMOUNT_PARTS
    required = ("occurred_at", "amount")

    extra: Words = []
    """Further columns to store and give to the model. `"V*"` takes all that begin with V and are
    not mapped. A file is refused if a pattern would take labels or addresses."""
    categorical: Words = []
    """Those of `extra` that hold codes, though they look like numbers."""
    decimal_mark: Literal[".", ","] | None = None
    """Needed only where every amount is as ambiguous as 1.234."""
    minor_units: int = Field(0, ge=0, le=3)
    """Digits of money that are decimals: 2 where the file counts cents. With
    `currency_rates`, 2 means each currency's own minor unit by ISO 4217."""
    currency_decimals: dict[str, Annotated[int, Field(ge=0, le=4)]] = {}
    """`minor_units` for single currencies, where the file departs from ISO 4217."""
    debits_are_negative: bool = False
    """Whether the file writes a purchase as a negative amount."""
    currency_rates: dict[str, Annotated[float, Field(gt=0)]] = {}
    """What one unit of each currency is worth in yours, where amounts mix currencies."""
    expiry_format: Literal["YYMM", "MMYY"] | None = None
    """Needed only where every card's expiry is as ambiguous as 1105."""
    purchase_words: Words = []
    """Values of `type` that mean a purchase or its authorisation, besides the known ones."""
    clearing_words: Words = []
    """Values of `type` that mean the clearing of a purchase, besides the known ones."""
    reversal_words: Words = []
    """Values of `type` that mean a reversal, besides the known ones."""
    refund_words: Words = []
    """Values of `type` that mean a refund, besides the known ones."""
    other_words: Words = []
    """Values of `type` that are payments of their own kind, and keep their word."""
    ignored_words: Words = []
    """Values of `type` whose rows are left out. `deliveries` counts them."""
    approved_words: Words = []
    """Values of `response` that mean an approval. Any other is then a decline."""
    reversals_share_ids: bool = False
    """Whether a reversal or refund has the id of its purchase. Its own then ends in
    `-reversal` or `-refund`."""
    clearings_are_negative: bool = False
    """Whether a clearing has the opposite sign of its authorisation, as at Stripe Issuing."""

    @property
    def type_words(self) -> dict[str, list[str]]:
        """Returns the user's words for each meaning of `type`."""
        meanings = ("purchase", "clearing", "reversal", "refund", "other", "ignored")
        return {meaning: getattr(self, f"{meaning}_words") for meaning in meanings}

    @property
    def needs_key(self) -> bool:
        return not self.columns.keys().isdisjoint(("card_number", *schema.TOKEN_COLUMNS))

    def is_extra(self, column: str) -> bool:
        is_free = column in schema.FREE_NAMES and column not in self.columns
        return schema.is_unreserved(column) or (is_free and self.lists_as_extra(column))

    def lists_as_extra(self, header: str) -> bool:
        return any(_matches(header, pattern) for pattern in self.extra)

    def is_categorical(self, header: str) -> bool:
        return any(_matches(header, pattern) for pattern in self.categorical)

    def has_header(self, header: str) -> bool:
        """Returns whether the mapping names this header outright, and not only by a pattern."""
        named = [*self.named_extra, *(one for headers in self.columns.values() for one in headers)]
        return header.lower() in map(str.lower, named)

    @property
    def named_extra(self) -> list[str]:
        return [header for header in self.extra if "*" not in header]

    def extra_among(self, headers: Iterable[str]) -> list[str]:
        """Returns the extra columns of a file with these headers. No pattern takes a mapped one."""
        mapped = (one for headers in self.columns.values() for one in headers)
        taken = set(map(schema.plain_name, (*mapped, *self.named_extra)))
        patterns = [pattern for pattern in self.extra if "*" in pattern]
        found = (one for one in headers if any(_matches(one, pattern) for pattern in patterns))
        return [
            *self.named_extra,
            *(one for one in found if schema.plain_name(one) not in {"", *taken}),
        ]

    @property
    def amount_headers(self) -> list[str]:
        """Returns the header of the amount, or those of the debit and credit, if mapped."""
        names = ("amount", *schema.AMOUNT_PARTS)
        return [header for ours in names for header in self.columns.get(ours, [])]

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if ("debit" in self.columns) != ("credit" in self.columns):
            raise ValueError("map both debit and credit, or amount alone")
        if {"amount", "debit"} <= self.columns.keys():
            raise ValueError("map amount, or debit and credit, not all three")
        if len(set(self.amount_headers)) < len(self.amount_headers):
            raise ValueError("debit and credit are two columns; map a single one as amount")
        if {"card_id", "card_number"} <= self.columns.keys():
            raise ValueError("map card_id or card_number, not both")
        if ("cvv" in self.columns) != ("entered_cvv" in self.columns):
            raise ValueError("map both cvv and entered_cvv, or neither")
        return self

    @model_validator(mode="after")
    def _check_extra(self) -> Self:
        extra = set(map(schema.plain_name, self.extra))
        for ours, cause in NEVER_EXTRA.items():
            if not extra.isdisjoint(map(schema.plain_name, self.columns.get(ours, []))):
                raise ValueError(cause)
        return self

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        meanings: dict[str, str] = {}
        for meaning, listed in self.type_words.items():
            for word in listed:
                if (first := meanings.setdefault(word.lower(), meaning)) != meaning:
                    raise ValueError(f'"{word}" is in both {first}_words and {meaning}_words')
        return self


class ReportMapping(FileMapping, place="under [labels]"):
    fields = schema.REPORT_FIELDS
    required = ("transaction_id", "known_at")

    fraud_reasons: Words = []
    """Values of `reason` that mean fraud. Other reports are disputes, and label nothing."""
    reports_from: date | None = None
    """The day from which the reports are complete. Default: the day of the first report."""

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if self.columns and not set(self.required) <= self.columns.keys():
            raise ValueError("map both transaction_id and known_at")
        if self.columns and ("reason" in self.columns) != bool(self.fraud_reasons):
            raise ValueError("the reason column and fraud_reasons go together: set both")
        return self
