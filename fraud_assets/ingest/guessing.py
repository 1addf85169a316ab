"""Guesses which of our columns a file's are, from their names and values."""

import re
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from fraud_assets.errors import BadFile
from fraud_assets.ingest import cards
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.values import numbers, words
from fraud_assets.schema import TRANSACTION_FIELDS, plain_name
from fraud_assets.storage.deliveries import FileKind

SAMPLE_ROWS = 5_000
DATE = (
    r"(?i)^(\w{3,9},? )?(\d{1,4}[-/. ]+(\d\d?|[a-z]+)[-/., ]+\d{2,4}"
    r"|[a-z]{3,9} \d+\w*,? \d{4}|20\d{6}(\d{6})?$)"
)
CLOCK = r"(?i)^(1899-12-3\d )?\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?$"
ID = "(id|no|nr|num|number|ref|reference|key|nummer)"
TIME_NAMES = (
    "(trans|tx|auth|book|purchase|occur|buchung).*(time|date|at|ed|ts|tag)$|timestamp|datetime",
    "^(?!.*(birth|dob|open|expir|address|report)).*(date|time|datum|zeit|fecha|when|booked|^ts$)",
    "^(?!.*(birth|dob|open|expir|address|report))",
)
REPORT_DATE_NAMES = "report|dispute|chargeback|claim|known|gemeldet|melde"
# Patterns for a header's plain name, the surest first. Columns are handed out in this order.
NAMES = {
    "is_fraud": ("^(is)?fraud(ulent|flag|label|ind)?$|^betrug$", "^(class|label|target)$|fraud"),
    "entered_cvv": ("(entered|given|input|keyed).*cv[vc]|cv[vc]2?(entered|given)",),
    "cvv": ("^(card)?cv[vc]2?$",),
    "cvv_matches": ("cv[vc]2?(match|ok|correct)",),
    "card_last4": ("last(4|four)",),
    "credit_limit": ("limit$",),
    "available_credit": ("available|opentobuy",),
    "balance": ("balance|saldo",),
    "is_card_present": ("cardpresent",),
    "entry_mode": ("entrymode",),
    "condition_code": ("conditioncode",),
    "acquirer_country": ("acq.*country",),
    "merchant_country": ("merch.*country", "^(country|countrycode|land)$"),
    "merchant_latitude": ("merch.*lat(itude)?$",),
    "merchant_longitude": ("merch.*(lon|long|lng|longitude)$",),
    "home_latitude": ("^(home|customer)lat(itude)?$",),
    "home_longitude": ("^(home|customer)(lon|long|lng|longitude)$",),
    "account_opened_on": ("open.*(date|on)$|accountopened",),
    "address_changed_on": ("addresschange",),
    "card_expires_on": ("^(card)?exp(iry|iration|ires)?(date)?$",),
    "currency": ("^(transaction|txn?)?(currency|ccy|curr|währung|devise)(code)?$",),
    "category": ("^mcc|category|kategorie|branche",),
    "merchant_id": (
        f"^(merchant|terminal|händler|haendler|shop|store){ID}$|^[mt]id$",
        "^(merchant|terminal|händler|haendler|shop|store|payee|vendor|retailer)(name)?$",
    ),
    "card_id": (
        f"^(card|karten?|cc)({ID}|token|hash)?$",
        f"^(account|acct|konto|customer|cust|client|user|kunden?|cardholder){ID}?$",
    ),
    "type": ("^(transaction|trans|txn?|auth|buchungs)?(type|typ|art|kind)$",),
    "amount": (
        "(bill|settle).*(amount|amt)",
        "amount|amt|betrag|montant|importe",
        "value|sum|total|price|cents",
    ),
    "transaction_id": (
        f"(trans|tx|auth|payment|beleg|buchung).*{ID}$",
        f"^{ID}$|^(uuid|rrn|arn|referenz)$",
    ),
}
REVERSAL_WORDS = "revers|refund|void|storno|cancel|return|^rev$|^rv$|^r$"


@dataclass
class Guess:
    kind: FileKind = "transactions"
    columns: dict[str, list[str]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that belong beside the columns, under [transactions] or [labels]."""
    unused: dict[str, pl.Series] = field(default_factory=dict)
    """Samples of the columns that are not mapped."""

    def take(self, ours: str, *headers: str) -> pl.Series:
        self.columns[ours] = list(headers)
        samples = [self.unused.pop(header) for header in headers]
        return samples[0]

    def named(self, *patterns: str, values: str = "") -> str | None:
        """The first unused column with such a name, nearly all of whose values match."""
        for pattern in patterns:
            for header, sample in self.unused.items():
                share = sample.str.contains(values).mean() if len(sample) else 0
                if re.search(pattern, plain_name(header)) and share > 0.9:  # type: ignore[operator]
                    return header
        return None


def guess_mapping(table: Table) -> Guess:
    if any(re.search(cards.CARD_NUMBER, header) for header in table.headers):
        raise BadFile("it has no header row of column names. Export it again with one.")
    samples = {
        header: words.read_text(column.drop_nulls().head(SAMPLE_ROWS))
        for header, column in zip(table.headers, table.columns, strict=True)
        if header and not column.dtype.is_nested() and column.dtype != pl.Binary
    }
    guess = Guess(unused=samples)
    has_amount = guess.named(*NAMES["amount"], r"", values=r"\d[.,]\d\d\D*$") or guess.named(
        *NAMES["amount"]
    )
    report_date = guess.named(REPORT_DATE_NAMES, values=DATE)
    if report_date and len(samples[report_date]) < min(len(table.lines), SAMPLE_ROWS):
        report_date = None
    if report_date or (not has_amount and len(samples) <= 4):
        return _guess_reports(guess, report_date)

    for header, sample in samples.items():
        is_named_otherwise = any(
            re.search(NAMES[ours][0], plain_name(header))
            for ours in ("transaction_id", "merchant_id")
        )
        if cards.holds_card_numbers(
            "merchant_id" if is_named_otherwise else "card_id", header, sample
        ):
            guess.take("card_number", header)
            break
    _guess_time(guess)
    taken = _guess_by_name(guess)
    _guess_amount(guess, taken)
    _guess_words(guess, taken)
    return guess


def _guess_reports(guess: Guess, report_date: str | None) -> Guess:
    guess.kind = "reports"
    if header := report_date or guess.named("", values=DATE):
        guess.take("known_at", header)
    if header := guess.named(f"orig.*{ID}$", *NAMES["transaction_id"], f"{ID}$", "", values=r"\d"):
        guess.take("transaction_id", header)
    if header := guess.named(NAMES["is_fraud"][0]):
        guess.take("is_fraud", header)
    return guess


def _guess_time(guess: Guess) -> None:
    clock = guess.named("", values=CLOCK)
    parts = [guess.named(f"^{part}$", values=r"^\d+$") for part in ("year", "month", "day")]
    if all(parts):
        guess.take("occurred_at", *filter(None, [*parts, clock]))
    elif header := guess.named(*TIME_NAMES, values=DATE):
        has_clock = guess.unused[header].str.contains(":").any()
        guess.take("occurred_at", header, *([clock] if clock and not has_clock else []))
    elif header := guess.named(*TIME_NAMES[:2], "epoch|unix", values=r"^1\d{9}(\d{3})?$"):
        is_milliseconds = len(guess.take("occurred_at", header)[0]) > 10
        guess.settings |= {
            "time_origin": "1970-01-01T00:00:00Z",
            "time_unit": "ms" if is_milliseconds else "s",
        }


def _guess_by_name(guess: Guess) -> dict[str, pl.Series]:
    shapes = {"money": r"^\D{0,5}\d[\d.,\s'’]*\D{0,5}$", "number": r"\d", "date": DATE}
    taken = {}
    for ours, patterns in NAMES.items():
        kind = TRANSACTION_FIELDS[ours].kind
        header = guess.named(*patterns, values=shapes.get(kind, ""))
        if header is None or (ours == "card_id" and "card_number" in guess.columns):
            continue
        distinct, count = guess.unused[header].n_unique(), len(guess.unused[header])
        if (kind == "flag" and distinct > 4) or (
            ours == "transaction_id" and distinct < 0.9 * count
        ):
            continue
        # A card that is numbered 0, 1, 2 within its holder needs the holder too.
        is_ordinal = ours == "card_id" and guess.unused[header].str.contains(r"^\d$").all()
        holder = guess.named(NAMES["card_id"][1]) if is_ordinal else None
        taken[ours] = guess.take(ours, *dict.fromkeys(filter(None, [holder, header])))
    if ("cvv" in taken) != ("entered_cvv" in taken):
        guess.columns.pop("cvv" if "cvv" in taken else "entered_cvv")
    return taken


def _guess_amount(guess: Guess, taken: dict[str, pl.Series]) -> None:
    if "amount" not in taken and (header := guess.named("", values=r"\d[.,]\d\d?\D*$")):
        taken["amount"] = guess.take("amount", header)
    if (amounts := taken.get("amount")) is None:
        return
    if re.search("cent|minor|pence", plain_name(guess.columns["amount"][0])):
        guess.settings["minor_units"] = 2
    values = numbers.read_number(amounts, ".").fill_null(numbers.read_number(amounts, ","))
    if (values < 0).sum() > (values > 0).sum():
        guess.settings["debits_are_negative"] = True


def _guess_words(guess: Guess, taken: dict[str, pl.Series]) -> None:
    def by_frequency(ours: str) -> list[str]:
        counts = words.folded(taken[ours]).alias("word").value_counts(sort=True)
        return [word for word in counts["word"] if not re.search(r"\d{3}", word)]

    labels = by_frequency("is_fraud") if "is_fraud" in taken else []
    if len(labels) == 2 and not set(labels) <= {*words.TRUE_WORDS, *words.FALSE_WORDS}:
        guess.settings |= {"genuine_words": labels[:1], "fraud_words": labels[1:]}
    types = by_frequency("type") if "type" in taken else []
    reversals = [word for word in types if re.search(REVERSAL_WORDS, word)]
    if types and types[0] not in ("purchase", *reversals):
        guess.settings["purchase_words"] = types[:1]
    if set(reversals) - {"reversal"}:
        guess.settings["reversal_words"] = reversals
