"""Finds what tells a purchase from money back: the amount's sign, or a column of types."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.guessing.guess import Column, Guess, best_named
from fraud_assets.ingest.types import TYPE_HEADER as TYPE
from fraud_assets.ingest.values import numbers
from fraud_assets.ingest.values.payment_words import nameable, type_meant

DIRECTION = (
    "drcr|crdr|debit(or)?credit|credit(or)?debit|cdtdbt|sollhaben|afbij"
    "|^(direction|dc|cd|sh|(amount)?sign|vorzeichen)$"
)
DEBIT_WORDS = ("debit", "dr", "d", "db", "dbit", "s", "soll", "af", "out")
CREDIT_WORDS = ("credit", "cr", "c", "crdt", "h", "haben", "bij", "in")
PURCHASE = (
    "^(purchase|sale|kauf|einkauf|kartenzahlung|card.?payment|debit.card|pos|charge"
    "|auth|(issuing.)?authori[sz](ation|ed))$"
)
MONEY_BACK = "^(?!.*fee).*(revers|refund|void|storno|return|erstattung|gutschrift)|^(rev|rv)$"
REFUND = "^(?!.*fee).*(refund|return|erstattung|gutschrift)"
NO_MONEY_BACK = "verif|withdraw|advance|atm|fee|interest|recurring|online|e.?com|chip|contactless"
UNCLEAR = "clearing|settle|capture|chargeback|advice|refund.*(auth|revers)"
# Adyen writes these between a payment's authorisation and its clearing. They move no money.
IN_BETWEEN = "^(received|sentfor(settle|refund))$"
BACK = "(refund|reversal|return|storno|erstattung|gutschrift)"
SURE_FLAG = f"^is{BACK}$|^{BACK}(flag|ind|indicator|yn)$"
# These may as well mark a purchase that was refunded later.
VAGUE_FLAG = f"^{BACK}$|^(is)?(refunded|reversed|returned|void(ed)?)$"
YES_FOR_NO = {"false": "true", "f": "t", "no": "yes", "n": "y", "0": "1", "nein": "ja"}
CODES = "^proc(essing)?code$"
# A column with more distinct values than this holds names or notes.
MOST_TYPES = 12
# Cards are used far more often than they are refunded or paid off.
CLEAR_MAJORITY = 0.8


def guess_sign(guess: Guess, amounts: Sequence[Column]) -> None:
    values = [_read(amount) for amount in amounts]
    is_signed = bool(values) and all((one < 0).any() and (one > 0).any() for one in values)
    directions = list(filter(_tells_direction, guess.unused))
    types = [column for column in guess.named(TYPE) if column not in directions]
    if not any(map(_has_money_back, types)):
        types = list(filter(_holds_types, guess.unused)) or types
    flags = [one for one in guess.named(SURE_FLAG, VAGUE_FLAG) if _is_flag(one)]
    if flags and not (is_signed or directions or any(map(_has_money_back, types))):
        _guess_flag(guess, flags)
    elif is_signed or not directions:
        guess_type(guess, types or best_named(directions, f"{DIRECTION}|{TYPE}"), is_signed)
    else:
        _guess_direction(guess, directions, types)
    if not is_signed and "type" not in guess.columns:
        why = "The amounts have no sign. If codes mark money back, list them in `reversal_words`."
        guess.offer("type", [one for one in guess.named(CODES) if len(one.words) > 1], why)

    for column in types if len(values) == 1 else ():
        if _clearings_have_the_other_sign(values[0], column):
            guess.settings["clearings_are_negative"] = True

    answers = {_purchases_are_negative(one, types, directions) for one in values}
    if answers == {True}:
        guess.settings["debits_are_negative"] = True
    elif answers - {False}:
        why = "The amounts do not show which sign a purchase has. Is it written as negative?"
        guess.ask_setting("debits_are_negative", [True, False], why)


def guess_type(guess: Guess, candidates: Sequence[Column], is_signed: bool) -> None:
    """Lists the words that a load would not know, where their meaning is plain, and asks if not."""
    guess.settle("type", candidates)
    every = list(dict.fromkeys(word for column in candidates for word in column.words))
    listed: dict[str | None, list[str]] = defaultdict(list)
    for word in nameable(one for one in every if not type_meant(one)):
        listed[_likely_meaning(word, set(map(type_meant, every)))].append(word)
    unknown = listed.pop(None, [])
    has_purchases = listed["purchase"] or "purchase" in map(type_meant, every)
    if not has_purchases and unknown[:1] == every[:1]:
        # The commonest type is a purchase, whatever the bank calls it.
        listed["purchase"], unknown = unknown[:1], unknown[1:]
    is_log = "clearing" in map(type_meant, every)
    if is_signed and not is_log:
        # The sign tells money back, so these only need a name.
        listed["other"], unknown = listed["other"] + unknown, []
    guess.settings |= {f"{meaning}_words": found for meaning, found in listed.items() if found}
    if unknown or (nameable(every) != every and not is_signed):
        why = (
            "We do not know these types. Keep here those that are payments of their own kind. Put "
            "the others in reversal_words, refund_words, clearing_words or ignored_words."
        )
        guess.ask_setting("other_words", unknown, why)


def _likely_meaning(word: str, beside: set[str | None]) -> str | None:
    name = plain_name(word)
    if re.search(IN_BETWEEN, name) and {"purchase", "clearing"} <= beside:
        return "ignored"
    if re.search(UNCLEAR, name):
        return None
    if re.search(REFUND, word):
        return "refund"
    if re.search(MONEY_BACK, word) or word in CREDIT_WORDS:
        return "reversal"
    if re.search(PURCHASE, word) or word in DEBIT_WORDS:
        return "purchase"
    return "other" if re.search(NO_MONEY_BACK, word) else None


def _is_flag(column: Column) -> bool:
    return bool(column.words) and set(column.words) <= {*YES_FOR_NO, *YES_FOR_NO.values()}


def _guess_flag(guess: Guess, flags: Sequence[Column]) -> None:
    """Sets the words for yes and for no, since only a later file may have a refund."""
    if flags[0].is_named(SURE_FLAG):
        guess.settle("type", flags)
    else:
        guess.ask("type", flags, "Keep it if yes marks the refund itself, and not its purchase.")
    found = {word for column in flags for word in column.words}
    pairs = {no: yes for no, yes in YES_FOR_NO.items() if found & {no, yes}}
    guess.settings |= {"purchase_words": list(pairs), "reversal_words": list(pairs.values())}


def _read(amount: Column) -> pl.Series:
    with_point, with_comma = (numbers.read_number(amount.values, mark) for mark in ".,")
    return with_point.fill_null(with_comma)


def _purchases_are_negative(
    amounts: pl.Series, types: Sequence[Column], directions: Sequence[Column]
) -> bool | None:
    """Returns None if the file does not show which sign a purchase has."""
    for column in types:
        if (is_purchase := column.values.str.to_lowercase().str.contains(PURCHASE)).any():
            return _mostly_negative(amounts.filter(is_purchase))
    for column in directions:
        # In a merchant's account, the purchases are the credits. Then debits are the fewer.
        is_debit = column.values.str.to_lowercase().is_in(DEBIT_WORDS)
        if is_debit.sum() > len(amounts) / 2:
            return _mostly_negative(amounts.filter(is_debit))
    return _mostly_negative(amounts)


def _clearings_have_the_other_sign(amounts: pl.Series, types: Column) -> bool:
    folded, signs = types.values.str.to_lowercase(), set()
    for step in ("purchase", "clearing"):
        own = amounts.filter(
            folded.is_in([word for word in types.words if type_meant(word) == step])
        )
        signs.add(_mostly_negative(own) if len(own) else None)
    return signs == {True, False}


def _mostly_negative(amounts: pl.Series) -> bool | None:
    negative, positive = int((amounts < 0).sum()), int((amounts > 0).sum())
    if max(negative, positive) < CLEAR_MAJORITY * (negative + positive):
        return None
    return negative > positive


def _tells_direction(column: Column) -> bool:
    if column.is_named(DIRECTION):
        return 0 < len(column.words) <= 2
    # Debit and credit may also be kinds of card.
    return (
        not column.is_named("card|funding|product|account")
        and column.looks_like(_any_of(DEBIT_WORDS + CREDIT_WORDS))
        and (column.is_named(TYPE) or column.looks_like(_any_of(DEBIT_WORDS), share=0))
    )


def _holds_types(column: Column) -> bool:
    """Returns whether the column, whatever its name, has words for purchases and money back."""
    return (
        column.sample.n_unique() <= MOST_TYPES
        and column.looks_like(f"(?i){PURCHASE}", share=0)
        and _has_money_back(column)
    )


def _has_money_back(column: Column) -> bool:
    return any(
        re.search(MONEY_BACK, word) or type_meant(word) == "clearing" for word in column.words
    )


def _guess_direction(guess: Guess, directions: list[Column], types: list[Column]) -> None:
    """Finds the debit or credit column, which alone marks money back if amounts have no sign."""
    # Under a vaguer name, many credits may as well be credit cards.
    clear = best_named(directions, DIRECTION) or [
        column
        for column in best_named(directions, TYPE)
        if column.looks_like(_any_of(DEBIT_WORDS), share=2 / 3)
    ]
    guess_type(guess, clear or directions + types, is_signed=False)
    if not clear:
        guess.ask("type", directions + types, "Does one of these tell a purchase from money back?")


def _any_of(words: Sequence[str]) -> str:
    return rf"(?i)^({'|'.join(words)})$"
