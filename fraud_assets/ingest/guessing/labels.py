"""Finds the label, and the reasons for a dispute that mean fraud."""

import re
from collections.abc import Sequence

from fraud_assets.ingest.guessing.guess import Column, Guess, best_named
from fraud_assets.ingest.values import words
from fraud_assets.ingest.values.words import quotable

LABEL = "^(is|tx)?(confirmed)?fraud(ulent|flag|label|ind|indicator|confirmed)?$|^betrug$"
CHARGEBACK = "^(has|is|was)?(cbk|chargeback|chargedback)(flag|ind)?$"
MAYBE_LABEL = "fraud|betrug|chargeback|cbk|dispute|^(class|label|target)$"
SUSPICION = "score|risk|prob|rule|alert|flagged|predict|suspect|check|model|date|amount|reason"
YES, NO = ("ja", "j", "oui", "si", "sí", "sim"), ("nein", "nee", "non", "não", "legit")
YES_OR_NO = rf"(?i)^({'|'.join(words.TRUE_WORDS + words.FALSE_WORDS + YES + NO)})$"

REASON = "reason|grund|motif|motivo|^(dispute|chargeback|claim|case)?(type|category|code)$"
FRAUD_CODES = (
    *("10.1", "10.2", "10.3", "10.4", "10.5"),  # Visa
    *("4837", "4840", "4849", "4863", "4870", "4871"),  # Mastercard
)
CODE = r"\b(1[0-3]\.\d(\.\d)?|48\d\d)\b"
FRAUD = (
    "fraud|stolen|counterfeit|unauthori[sz]ed|takeover|skimm|betrug|gestohlen"
    "|lost card|card lost|^lost$|no cardholder authori"
)
DOUBT = r"\b(no|not|non|kein|friendly|first party|suspected) ?(fraud|betrug)"
OTHER_DISPUTE = (
    "^((goods|products?|merchandise|items?|services?) .*)?not (received|provided|as described)"
    "|duplicate|credit not processed|cancell?ed|defective|unacceptable|incorrect amount"
    "|processing error|paid by other means|nicht erhalten|doppelt"
)


def guess_label(guess: Guess) -> None:
    flags = [
        column
        for column in _flags(guess, MAYBE_LABEL)
        if column.is_named("fraud|betrug|^(class|label|target)$") or column.looks_like(YES_OR_NO)
    ]
    chargebacks = best_named(flags, CHARGEBACK)
    if found := best_named(flags, LABEL):
        guess.settle("is_fraud", found)
    elif chargebacks and chargebacks == flags and not guess.named("reason"):
        guess.settle("is_fraud", found := chargebacks)
        guess.notes["is_fraud"] = (
            "Each chargeback counts as fraud. If yours include other disputes, delete this line."
        )
    elif found := flags:
        guess.ask("is_fraud", found, "Does one of these say that a transaction was fraud?")
    _guess_label_words(guess, found)


def guess_report_label(guess: Guess) -> None:
    """Finds the label in a file of reports, where it says whether each report was upheld."""
    if found := _flags(guess, f"{LABEL}|^(is)?(upheld|confirmed)$"):
        guess.settle("is_fraud", found)
    elif found := [
        column
        for column in _flags(guess, "status|outcome|result|decision|resolution|verdict")
        if column.looks_like("(?i)fraud|genuine|legit|withdrawn|rejected", share=0)
    ]:
        guess.ask("is_fraud", found, "Does this say whether it was fraud? Without it, all count.")
    _guess_label_words(guess, found)


def _flags(guess: Guess, names: str) -> list[Column]:
    return [
        column
        for column in guess.named(names)
        if not column.is_named(SUSPICION) and len(column.words) <= 4
    ]


def _guess_label_words(guess: Guess, candidates: Sequence[Column]) -> None:
    """The rarer word need not mean fraud, so one that we do not know is left to the user."""
    found = dict.fromkeys(word for column in candidates for word in column.words)
    understood = {*words.TRUE_WORDS, *words.FALSE_WORDS, *map(str.lower, words.MISSING_VALUE)}
    own = quotable(word for word in found if word not in understood)
    for name, known, meaning in (("fraud_words", YES, "fraud"), ("genuine_words", NO, "genuine")):
        if set(own) - {*YES, *NO}:
            guess.ask_setting(name, own, f"List the labels that mean {meaning}, or write [].")
        elif listed := [word for word in own if word in known]:
            guess.settings[name] = listed


def guess_reasons(guess: Guess) -> None:
    """Finds the reasons that mean fraud. Most disputes are not fraud, so they are never ignored."""
    coded = [one for one in guess.named("", values=f"^{CODE}") if not one.is_named("amount|amt")]
    candidates = guess.named(REASON) or coded
    if not candidates:
        return
    for column in sorted(candidates, key=lambda column: column not in coded):
        meanings = {reason: _means_fraud(reason) for reason in column.words}
        frauds = [reason for reason, is_fraud in meanings.items() if is_fraud]
        # Next month's file may have a code that this one lacks.
        has_codes = any(re.fullmatch(CODE, reason) for reason in meanings)
        listed = sorted({*frauds, *(FRAUD_CODES if has_codes else ())})
        if listed and None not in meanings.values() and _quotable(frauds) == frauds:
            guess.take("reason", column)
            guess.settings["fraud_reasons"] = listed
            return
    guess.settle("reason", candidates)
    reasons = _quotable([reason for column in candidates for reason in column.words])
    frauds_first = sorted(dict.fromkeys(reasons), key=lambda reason: not _means_fraud(reason))
    why = "List the reasons that mean fraud. If all do, delete this line and that of `reason`."
    guess.ask_setting("fraud_reasons", frauds_first, why)


def _means_fraud(reason: str) -> bool | None:
    """Returns None if the reason does not show whether it means fraud."""
    if code := re.search(CODE, reason):
        return code[0] in FRAUD_CODES
    text = re.sub(r"[\W_]+", " ", reason)
    is_fraud, is_other = (bool(re.search(pattern, text)) for pattern in (FRAUD, OTHER_DISPUTE))
    return None if is_fraud == is_other or re.search(DOUBT, text) else is_fraud


def _quotable(reasons: Sequence[str]) -> list[str]:
    """Drops the reasons that have a run of digits other than a network's reason code."""
    return [reason for reason in reasons if quotable([re.sub(CODE, "", reason, count=1)])]
