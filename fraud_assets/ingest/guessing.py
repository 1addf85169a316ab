"""Guesses which of our columns a file's are, from their names and values."""

import re
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from fraud_assets.errors import BadFile
from fraud_assets.ingest import cards
from fraud_assets.ingest.formats.table import Table, is_plain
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
REPORT_NAMES = "report|dispute|chargeback|claim|filed|known|gemeldet|melde"
FRAUD_REASONS = "(?i)fraud|stolen|lost|counterfeit|unauthori|betrug|gestohlen"
CENTS = r"^[^\d]*[\d.,\s']*\d[.,]\d\d?[^\d.]*$"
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
    "type": (
        "^(transaction|trans|txn?|auth|buchungs)?(type|typ|art|kind)$",
        "^(drcr|crdr|debitcredit)$",
    ),
    "amount": (
        "(bill|settle).*(amount|amt)",
        "amount|amt|betrag|montant|importe|umsatz",
        "value|sum|total|price|cents",
    ),
    "transaction_id": (
        f"(trans|tx|auth|payment|beleg|buchung).*{ID}$",
        f"^{ID}$|^(uuid|rrn|arn|referenz)$",
    ),
}
REVERSAL_WORDS = "revers|refund|void|storno|cancel|return|^rev$|^rv$|^r$|^cr$|^credit$"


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
                # A date such as 14.03.24 has the look of an amount too.
                fits = sample.str.contains(values) & (
                    sample.str.contains(DATE).not_() | (values != CENTS)
                )
                if re.search(pattern, plain_name(header)) and fits.sum() > 0.9 * len(sample):
                    return header
        return None


def guess_mapping(table: Table, *, export_is_mapped: bool) -> Guess:
    """The first file is taken for the export if it has amounts; a later one may be reports."""
    if any(re.search(rf"{cards.CARD_NUMBER}|{DATE[4:]}", header) for header in table.headers):
        raise BadFile("it has no header row of column names. Export it again with one.")
    samples = {
        header: words.read_text(column.drop_nulls().head(SAMPLE_ROWS))
        for header, column in zip(table.headers, table.columns, strict=True)
        if header and is_plain(column)
    }
    guess = Guess(unused=samples)
    has_amount = guess.named(*NAMES["amount"], values=r"\d") or guess.named("", values=CENTS)
    speaks_of_reports = any(re.search(REPORT_NAMES, plain_name(header)) for header in samples)
    if (speaks_of_reports and export_is_mapped) or (
        not has_amount and (speaks_of_reports or len(samples) <= 4)
    ):
        return _guess_reports(guess)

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


def _guess_reports(guess: Guess) -> Guess:
    guess.kind = "reports"
    # The transaction's own date would make each fraud known at once.
    not_the_transactions = "^(?!.*(trans|tx|auth|book|purchase|orig))"
    if header := guess.named(REPORT_NAMES, not_the_transactions, values=DATE):
        guess.take("known_at", header)
    if header := guess.named(f"orig.*{ID}$", *NAMES["transaction_id"], f"{ID}$", "", values=r"\d"):
        guess.take("transaction_id", header)
    if header := guess.named(NAMES["is_fraud"][0], "upheld|confirmed"):
        guess.take("is_fraud", header)
    if header := guess.named("reason|grund"):
        reasons = guess.unused[header].unique().sort()
        is_fraud = reasons.str.contains(FRAUD_REASONS) & ~reasons.str.contains(
            r"(?i)\bno[nt]?\b|\d{3}"
        )
        if is_fraud.any():
            guess.take("reason", header)
            guess.settings["fraud_reasons"] = reasons.filter(is_fraud).head(20).to_list()
    return guess


def _guess_time(guess: Guess) -> None:
    clock = guess.named("^(?!.*(settle|post|clear))", "", values=CLOCK) or guess.named(
        "time$|zeit$", values=r"^[0-2]?\d[0-5]\d[0-5]\d$"
    )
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
        if ours == "card_id" and header and _are_last_four(header, guess.unused[header]):
            guess.take("card_last4", header)
            header = guess.named(*patterns)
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


def _are_last_four(header: str, sample: pl.Series) -> bool:
    """They are no id: many cards share them."""
    return (
        bool(cards.CARD_HEADERS.fullmatch(plain_name(header)))
        and sample.str.contains(r"^\d{4}$").all()
    )


def _guess_amount(guess: Guess, taken: dict[str, pl.Series]) -> None:
    if "amount" not in taken and (header := guess.named("", values=CENTS)):
        taken["amount"] = guess.take("amount", header)
    if (amounts := taken.get("amount")) is None:
        return
    # An amount that is billed or settled is in one currency, whatever the purchase was in.
    if (
        re.search(NAMES["amount"][0], plain_name(guess.columns["amount"][0]))
        and "currency" in taken
    ):
        guess.unused[guess.columns.pop("currency")[0]] = taken["currency"]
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
