"""Finds the amount, its unit and its currency."""

import re
from collections.abc import Sequence

from fraud_assets.ingest.guessing import signs
from fraud_assets.ingest.guessing.guess import ID, TRANSACTION, Column, Guess, best_named
from fraud_assets.ingest.guessing.times import DATE
from fraud_assets.ingest.types import TYPE_HEADER

MONEY = r"^[^\d\p{L}]*(\p{L}{1,3}\.?)?[^\d\p{L}]*\d[\d.,\s'’]*\D{0,7}$"
DECIMALS = r"\d[.,]\d\d?\D*$"
AMOUNT = "(amount|amt|betrag|umsatz|montant|importe|importo|bedrag|belopp|kwota)"
UNIT = "(in)?(cents?|pence|minor(units?)?|usd|eur|gbp|chf|cad|aud)?"
BILLING = "((cardholder)?bill(ing|ed)?|abrechnungs|buchungs)"
BILLED = f"^{BILLING}{AMOUNT}{UNIT}$"
PLAIN = f"^({TRANSACTION}|main|gross)?{AMOUNT}{UNIT}$|^(gross|brutto)$|^de0*4$"
VAGUE = f"^{TRANSACTION}?(value|wert|valor|sum|total|price|cents){UNIT}$"
NOT_THE_AMOUNT = (
    "fee|gebühr|commission|tax|tip|balance|saldo|limit|available|rate|kurs|score|cashback"
    "|refund|discount|points|interchange|"
    f"lat(itude)?$|lon(g|gitude)?$|zip|code$|mcc|cv[vc]|{ID}$"
)
DEBIT = f"^(debits?|paidout|moneyout|withdrawals?|soll|belastung|débit){AMOUNT}?{UNIT}$"
CREDIT = f"^(credits?|paidin|moneyin|deposits?|haben|gutschrift|crédit){AMOUNT}?{UNIT}$"
CURRENCY = "(currency|ccy|curr|währung|waehrung|devise)(code)?"


def numeric(guess: Guess) -> list[Column]:
    """Returns the columns that look like amounts, but for long ids and dates such as 14.03.24."""
    return [
        column
        for column in guess.named("", values=MONEY)
        if not column.looks_like(DATE)
        # ISO 8583 pads an amount to twelve digits.
        and (not column.looks_like(r"^\d{12,}$") or column.is_named(f"{AMOUNT}|{VAGUE}"))
    ]


def guess_money(guess: Guess) -> None:
    columns = numeric(guess)
    filled = [column for column in columns if column.filled > 0.5]
    debits = best_named(columns, DEBIT)
    credits = [column for column in guess.unused if column.is_named(CREDIT)]
    found = best_named([one for one in filled if one.filled > 0.95], BILLED)
    found = found or best_named(filled, PLAIN)
    if not found and debits and credits:
        guess.settle("debit", debits)
        guess.settle("credit", credits)
        _guess_unit(guess, debits)
        _guess_currency(guess, debits)
        signs.guess_type(guess, guess.named(TYPE_HEADER), is_signed=True)
        return
    candidates = [column for column in columns if not column.is_named(NOT_THE_AMOUNT)]
    found = found or _likely_amounts(filled, candidates)
    if found:
        guess.settle("amount", found)
    else:
        found = best_named(candidates, AMOUNT, "") or columns
        guess.ask("amount", found, "No column is clearly the amount, and not a balance or a fee.")
    _guess_unit(guess, found)
    _guess_currency(guess, found)
    signs.guess_sign(guess, found)


def _likely_amounts(columns: Sequence[Column], candidates: Sequence[Column]) -> list[Column]:
    """Guesses the amount in a file that has no column plainly named so."""
    named = best_named(candidates, AMOUNT)
    if not named and (vague := best_named(columns, VAGUE)):
        return vague
    priced = [column for column in columns if column.looks_like(DECIMALS)]
    # A transaction has an amount, so a file's only numeric column is that, whatever its name.
    if len(priced) == 1 and priced[0] in candidates and priced in (named, columns):
        return priced
    return []


def _guess_unit(guess: Guess, amounts: Sequence[Column]) -> None:
    whole = [one for one in amounts if not one.values.str.contains(r"\d[.,]\d|\p{Sc}").any()]
    if whole and all(one.is_named("cents?$|pence$") for one in amounts):
        guess.settings["minor_units"] = 2
    elif whole:
        why = "Whole numbers may count cents. With 0, 1999 is 1,999.00; with 2, it is 19.99."
        guess.ask_setting("minor_units", [0, 2], why)


def _guess_currency(guess: Guess, amounts: Sequence[Column]) -> None:
    """A billed amount is in the billing currency, whatever the purchase was in."""
    if any(amount.is_named(BILLED) for amount in amounts):
        guess.settle("currency", guess.named(f"^{BILLING}{CURRENCY}$"))
    elif not any(amount.is_named("(usd|eur|gbp|chf|cad|aud)$") for amount in amounts):
        subject = re.sub(f"{AMOUNT}.*", "", amounts[0].name) if len(amounts) == 1 else ""
        names = f"^{subject}{AMOUNT}?{CURRENCY}$", f"^{TRANSACTION}?{CURRENCY}$"
        guess.settle("currency", guess.named(*names))
