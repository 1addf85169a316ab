"""Finds the optional columns by their names."""

from fraud_assets.base.schema import TRANSACTION_FIELDS
from fraud_assets.ingest.guessing.guess import Column, Guess
from fraud_assets.ingest.guessing.money import MONEY
from fraud_assets.ingest.guessing.times import DATE
from fraud_assets.ingest.values import words

MERCHANTS_CATEGORY = "mcc(code)?$|merchant.*category(code)?$|^branche$"
# These patterns match a header's plain name, and the surest is first.
NAMES = {
    "cvv_matches": ("cv[vc]2?(match|ok|correct)",),
    "credit_limit": ("^(credit|card)?limit$",),
    "available_credit": ("^available(credit|money|balance)?$|opentobuy",),
    "balance": ("^(current|account)?(balance|saldo)$",),
    "is_card_present": ("cardpresen(t|ce)$",),
    "entry_mode": ("entrymode$",),
    "condition_code": ("conditioncode$",),
    "acquirer_country": ("acq.*country",),
    "merchant_country": ("(merch|acceptor).*country",),
    "merchant_latitude": ("merch.*lat(itude)?$",),
    "merchant_longitude": ("merch.*(lon|long|lng|longitude)$",),
    "home_latitude": ("^(home|customer)lat(itude)?$",),
    "home_longitude": ("^(home|customer)(lon|long|lng|longitude)$",),
    "account_opened_on": ("^(account)?open.*(date|on)$|accountopened",),
    "address_changed_on": ("addresschange",),
    "card_expires_on": ("^(card)?exp(iry|iration|ires)?(date)?$",),
    "category": ("mcc(code)?$|categorycode$", MERCHANTS_CATEGORY, "^(category|kategorie)$"),
}
SHAPES = {
    "money": MONEY,
    "number": r"\d",
    "date": DATE,
    "flag": rf"(?i)^({'|'.join(words.TRUE_WORDS + words.FALSE_WORDS)})$",
}
# A later export may give the same payment with today's value of these.
CHANGING = (
    *("balance", "available_credit", "credit_limit", "address_changed_on", "card_expires_on"),
    *("home_latitude", "home_longitude"),
)


def guess_details(guess: Guess) -> None:
    entered = guess.named("(entered|given|input|keyed).*cv[vc]|cv[vc]2?(entered|given)")
    if entered and (actual := guess.named("^(card)?cv[vc]2?$")):
        guess.settle("cvv", actual)
        guess.settle("entered_cvv", entered)
    for ours, patterns in NAMES.items():
        found = guess.named(*patterns, values=SHAPES.get(TRANSACTION_FIELDS[ours].kind, ""))
        if guess.has("transaction_id") or not any(_changes(ours, column) for column in found):
            guess.settle(ours, found)
        else:
            why = "Without a transaction_id, a row would count twice once this had changed."
            guess.offer(ours, found, why)
    if "merchant_country" not in guess.columns:
        countries = guess.named("^(country|countrycode|land)$")
        guess.offer("merchant_country", countries, "This may as well be the cardholder's country.")


def _changes(ours: str, column: Column) -> bool:
    """Returns whether the value can change. A cardholder can edit a statement's own category."""
    return ours in CHANGING or (ours == "category" and not column.is_named(MERCHANTS_CATEGORY))
