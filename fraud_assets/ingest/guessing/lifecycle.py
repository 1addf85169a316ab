"""Finds what makes a file a processor's log: responses, and rows that name an earlier one."""

import polars as pl

from fraud_assets.ingest import responses
from fraud_assets.ingest.guessing.guess import ID, Column, Guess, best_named
from fraud_assets.ingest.values.payment_words import nameable, type_meant

ORIGINAL_ID = (
    f"^(orig(inal)?|preceding|previous|parent|related|linked).*({ID}|auth|transaction)$",
    f"^auth(ori[sz]ation)?{ID}?$",
)
NESTED_RESPONSE = "^(transaction|data|event)responsecode$"
MOST_TYPES = 12


def steps_in(guess: Guess) -> pl.Series | None:
    """Returns each row's type, if a column tells authorisations from what follows them."""
    for column in guess.unused:
        if column.sample.n_unique() <= MOST_TYPES:
            meanings = set(map(type_meant, column.words))
            if "purchase" in meanings and meanings & {"clearing", "reversal", "refund"}:
                return column.values.str.to_lowercase()
    return None


def guess_original_id(guess: Guess, own_ids: Column | None) -> None:
    """A column's name must say so, and its values must be the ids of other rows."""
    if own_ids is None:
        return
    named = [column for column in guess.unused if column.is_named("|".join(ORIGINAL_ID))]
    ids = own_ids.values.implode()
    linking = [column for column in named if column.values.is_in(ids).any()]
    guess.settle("original_id", linking or best_named(named, "^precedingrelatedtransactiontoken$"))
    if "original_id" not in guess.columns:
        why = (
            "It names no row of this file. Map it if a clearing or refund names its purchase there."
        )
        guess.offer("original_id", best_named(named, ORIGINAL_ID[0]), why)


def guess_response(guess: Guess, columns: list[Column]) -> None:
    """Prefers a code or a flag to a status, which changes as a payment goes on."""
    usable = [column for column in columns if column.sample.len()]
    declining = [one for one in usable if responses.shows_declines(one.header, one.cells)]
    found = best_named(usable, responses.RESPONSE, NESTED_RESPONSE) or declining
    found = found or [one for one in best_named(usable, responses.STATUS) if not _unknown(one)]
    # A code and a flag say the same, so either will do if both are understood.
    understood = [column for column in found if not _unknown(column)]
    if len(found) > 1 and understood and len({_declines(one) for one in understood}) == 1:
        found = understood[:1]
    guess.settle("response", found)
    is_type = guess.has("response") and guess.columns["response"] == guess.columns.get("type")
    if not is_type and any(map(_unknown, found)):
        meanings = [responses.meanings_of(column.words, column.header) for column in found]
        listed = nameable({word: None for one in meanings for word in one if not one[word]})
        why = "List the responses that mean an approval. Any other is then a decline."
        guess.ask_setting("approved_words", listed, why)


def _unknown(column: Column) -> bool:
    return None in responses.meanings_of(column.words, column.header).values()


def _declines(column: Column) -> int:
    meanings = responses.meanings_of(column.words, column.header)
    declined = [word for word, is_declined in meanings.items() if is_declined]
    return int(column.values.str.to_lowercase().is_in(declined).sum())
