"""Finds the columns that identify the transaction, the card and the merchant."""

import polars as pl

from fraud_assets.ingest import cards
from fraud_assets.ingest.guessing.guess import (
    ID,
    NEARLY_ALL,
    TRANSACTION,
    Column,
    Guess,
    best_named,
)
from fraud_assets.ingest.values.payment_words import type_meant

TRANSACTION_ID = (
    f"^({TRANSACTION}|psp|beleg|buchungs|transaktions|umsatz)({ID}|uuid|code)+$",
    "^(id|uuid|token)$",
    f"^auth(ori[sz]ation)?{ID}$|^(rrn|arn|retrievalreferencenumber)$",
)
AUTH_CODE = "^(auth(ori[sz]ation)?|approval|autorisierungs|genehmigungs)(code|cd)$"
REFERENCE = f"^(ref|reference|referenz){ID}?$"
MERCHANT = "(merchant|händler|haendler|shop|store|cardacceptor|merchantdata)"
MERCHANT_ID = (
    f"^{MERCHANT}(id|no|nr|num|number|key|nummer|token|mid|networkid|acceptorid)$|^mid$",
    f"^({MERCHANT}|payee|vendor|retailer)(name)?$",
    f"^terminal{ID}?$|^tid$",
)
CARD_ID = f"^(card|karten?|cc|pan)({ID}|hash)?$|card(fingerprint|token)$|^paymentinstrumentid$"
ACCOUNT = f"^(account|acct|konto){ID}?$"
HOLDER = f"^(customer|cust|client|user|kunden?|cardholder){ID}?$"
# Each has a pattern for its header, and one for its values.
PARTIES = {
    "customer_id": (HOLDER, r"^[^@]*\d[^@]*$|^[^@\s]{12,}$"),
    "device_id": (f"device({ID}|fingerprint|hash)$|^device$", r"\d"),
    "ip_address": (
        "^(client|customer|device|source|remote|user|shopper)?ip(v[46])?$|ipaddr(ess)?$",
        r"\d[.:]",
    ),
    "email": (f"e?mail(address)?$|{HOLDER}", "@"),
    "merchant_name": (f"^{MERCHANT}(name)?$", r"\pL"),
}
ABOUT_THE_CARD = f"card(?!acceptor)|karte|pan$|^cc|primaryaccount|{ACCOUNT}"
MASKED = r"[*Xx•●#…]{2}|^[*•…]|\.{3}|^-\d{4,5}$"
# The shipped checks refuse a file in which fewer rows have a card or a merchant.
ENOUGH_FILLED = 0.95


def guess_transaction_id(guess: Guess, steps: pl.Series | None) -> None:
    """Rows with the same id are merged, so the user must confirm a column whose values repeat.

    In a log, the `steps` of one payment may share its id.
    """
    named = [column for column in guess.named(*TRANSACTION_ID) if column.filled > ENOUGH_FILLED]
    # A reference is often the payer's own text, so it must look like an id and be unique.
    references = guess.named(REFERENCE, values=r"^\S*\d{5}\S*$")
    references = [one for one in references if _distinct_share(one) == 1]
    codes = guess.named(AUTH_CODE)
    if not named and not references:
        named = [column for column in codes if column.filled > ENOUGH_FILLED]
    if not named and not references:
        guess.offer("transaction_id", codes, "A row without this code would be rejected.")
    elif not named:
        guess.settle("transaction_id", references)
    elif distinct := [column for column in named if _distinct_share(column) >= NEARLY_ALL]:
        guess.settle("transaction_id", distinct)
    elif shared := [column for column in named if _distinct_share(column, steps) >= NEARLY_ALL]:
        guess.settle("transaction_id", shared)
    else:
        why = "Its values repeat, and a later row replaces the earlier. Without it, all rows count."
        guess.ask("transaction_id", named, why)
    ids = guess.column("transaction_id", named)
    if ids and steps is not None and _is_shared_with_money_back(ids, steps):
        guess.settings["reversals_share_ids"] = True


def _distinct_share(column: Column, steps: pl.Series | None = None) -> float:
    values = column.values if steps is None else column.values + "\t" + steps.fill_null("")
    return values.drop_nulls().n_unique() / len(values)


def _is_shared_with_money_back(ids: Column, steps: pl.Series) -> bool:
    meanings = steps.replace_strict(
        {word: type_meant(word) for word in steps.drop_nulls().unique()}
    )
    purchases = ids.values.filter(meanings == "purchase").implode()
    return ids.values.filter(meanings.is_in(["reversal", "refund"])).is_in(purchases).any()


def guess_card(guess: Guess) -> None:
    numbers = list(filter(_are_card_numbers, guess.unused))
    named = best_named(numbers, f"{ABOUT_THE_CARD}|{HOLDER}")
    # Other numbers have the same check digit, such as a phone's IMEI.
    if not named and not guess.named(CARD_ID):
        named = [column for column in numbers if not column.is_named("imei|iccid|device")]
    if named:
        guess.settle("card_number", named)
        return
    endings = guess.named("last(4|four)", values=r"\d$") or list(filter(_are_endings, guess.unused))
    guess.settle("card_last4", endings)
    # Many cards share their last digits, so a masked number would merge cardholders.
    usable = [
        column
        for column in guess.unused
        if column.is_named(f"{CARD_ID}|{ACCOUNT}|{HOLDER}")
        and column.sample.len()
        and column not in endings
        and not column.looks_like(MASKED, share=0.5)
    ]
    # A column called "Card" may hold the brand.
    ids = [one for one in usable if one.is_named(CARD_ID) and one.looks_like(r"\d|\w{12}", 0.5)]
    accounts = [one for one in usable if one.is_named(ACCOUNT)]
    holders = [one for one in usable if one.is_named(HOLDER)]
    if len(ids) == 1 and ids[0].looks_like(r"^\d$") and len(owners := holders or accounts) == 1:
        # A card that is numbered 0, 1, 2 within its holder needs the holder too.
        guess.take("card_id", *owners, *ids)
    elif any(one.looks_like(r"^\d{4}$") and one.is_named("^(card|karte|cc|pan)$") for one in ids):
        guess.ask("card_id", ids, "If these are a card's last four digits, map it as card_last4.")
    elif ids:
        guess.settle("card_id", ids)
    elif accounts:
        guess.settle("card_id", accounts)
        guess.notes["card_id"] = "No column names the card, so history is kept by account."
    else:
        guess.offer("card_id", holders, "No column names the card. A customer can stand in for it.")


def _are_card_numbers(column: Column) -> bool:
    # The digits of a fraction, such as an exchange rate, pass the check digit by chance.
    if not column.looks_like(cards.CARD_NUMBER, 0.5) or column.looks_like(r"^-?\d+[.,]\d+$", 0.5):
        return False
    # Text that only mentions card numbers is not a column of card numbers.
    if not column.looks_like(r"^\W*B?\d{4}", 0.5):
        return False
    is_named_otherwise = column.is_named("|".join((*TRANSACTION_ID, *MERCHANT_ID, REFERENCE)))
    ours = "merchant_id" if is_named_otherwise else "card_id"
    return cards.holds_card_numbers(ours, column.header, column.sample)


def _are_endings(column: Column) -> bool:
    if column.looks_like(MASKED) and column.looks_like(r"\d{4}$"):
        return column.is_named(ABOUT_THE_CARD)
    # A spreadsheet drops the leading zeros.
    is_short = column.looks_like(r"^\d{1,4}$") and column.looks_like(r"^\d{3,4}$", share=0.5)
    return is_short and cards.CARD_HEADERS.fullmatch(column.name) is not None


def guess_merchant(guess: Guess) -> None:
    for pattern in MERCHANT_ID:
        if found := [column for column in guess.named(pattern) if column.filled >= ENOUGH_FILLED]:
            guess.settle("merchant_id", found)
            return
    texts = guess.named("^(transaction)?description$|counterparty|empfänger|beschreibung$")
    guess.offer("merchant_id", texts, "No column names the merchant in every row. This text may.")


def guess_parties(guess: Guess) -> None:
    """Finds the customer, the device, the addresses and the merchant's name."""
    for ours, (pattern, values) in PARTIES.items():
        found = [one for one in guess.named(pattern, values=values) if not _are_card_numbers(one)]
        if ours == "customer_id" and "card_id" in guess.offers:
            continue
        if len(found) == 1 and (guess.has("transaction_id") or ours != "merchant_name"):
            guess.take(ours, *found)
        else:
            guess.offer(ours, found, "This is optional, and not clear from the file.")
