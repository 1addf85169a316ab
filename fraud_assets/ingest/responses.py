"""Reads the issuer's response to each attempt, and keeps it away from the attempt's features."""

import re

import polars as pl

from fraud_assets.base.columns import distinct, looked_up
from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.formats.table import is_plain
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.types import REAL_SHARE, listing
from fraud_assets.ingest.values import words
from fraud_assets.ingest.values.payment_words import (
    DECLINES,
    comparable,
    is_among,
    means_declined,
    type_meant,
)
from fraud_assets.settings.mappings import TransactionMapping

OF_THE_PAYMENT = "(card)?(auth(ori[sz]ation)?|transaction|txn?|payment|issuer|network|iso)?"
RESPONSE = (
    f"^{OF_THE_PAYMENT}((resp(onse)?)(code|cd)?|(action|result|status)(code|cd))$"
    "|^(de|field)0?39|^rc$|^(is|was)?(approved|declined|authori[sz]ed|success(ful)?)$"
)
STATUS = (
    f"^{OF_THE_PAYMENT}(status|state|result|outcome|decision)$|^auth.*status"
    "|^response(description|message|memo|reason|text)$"
)
DECLINE_REASON = "^(decline|refusal|denial)(d?reason|code|message)"
AFTERWARDS = (
    f"{DECLINE_REASON}|^response(?!time)|^(approval|auth(ori[sz]ation)?)code$|^approvedamount"
    "|^(is|amount)?(settle|clear|captur|post)(e?d|ment|ing)(?!currency)"
)
"""Such a column is filled only once the attempt has been answered, or has cleared."""
LATER_STATES = "settled|cleared|captured|posted|completion"
OTHER_CHECK = "3ds|threed|avs|cv[vc]|pin|kyc|dispute|chargeback|claim|account|card|check|verif"
LATER_STEPS = ["clearing", "advice", "reversal", "refund"]
MOST_WORDS = 200
FEWEST_TO_COMPARE, NEARLY_ALL = 20, 0.98


def keep_response(file: MappedFile, mapping: TransactionMapping) -> None:
    """Stores the response and `is_declined`, which is null where there is no response."""
    column = file.given["response"]
    given = words.folded(column)
    found = distinct(given)
    known = meanings_of(found, column.name)
    if mapping.columns.get("type") == mapping.columns["response"]:
        # One column for both says "declined" where it would have said "purchase".
        steps = (word for word in found if type_meant(word, mapping.type_words))
        known |= {word: is_among(word, DECLINES) for word in steps}
    is_declined = by_our_words = _looked_up(given, known)
    if approved := set(map(comparable, mapping.approved_words)):
        is_declined = _looked_up(given, {one: comparable(one) not in approved for one in found})
    if "type" in file.typed and set(distinct(file.typed["type"])) & set(LATER_STEPS):
        # What follows a purchase has its own words, such as "settled", and can seldom fail.
        follows = file.typed["type"].is_in(LATER_STEPS).fill_null(False)
        is_refusal = by_our_words.fill_null(given.str.contains(r"^\d+$")).fill_null(False)
        failed = is_declined.fill_null(False) & is_refusal
        is_declined = failed.zip_with(follows, is_declined)
    file.keep("response", words.read_code(column))
    file.typed["is_declined"] = is_declined.alias("is_declined")
    if is_declined.has_nulls() and found:
        is_unknown = is_declined.is_null() & given.is_not_null()
        file.reject(is_unknown, "response", "is not a response that we know (see `approved_words`)")


def check_responses(file: MappedFile) -> None:
    given = words.folded(file.given["response"])
    unknown = given.filter(file.typed["is_declined"].is_null()).drop_nulls()
    if len(unknown) >= max(REAL_SHARE * len(given), 1):
        raise BadFile(
            f"{len(unknown):,} of its rows have a response that we do not know, in column "
            f'"{file.given["response"].name}"{listing(unknown)}. List all that mean an approval in '
            "`approved_words`, under [transactions] in fraud.toml. Any other is then a decline."
        )


def check_no_decline_is_missed(file: MappedFile, mapping: TransactionMapping) -> None:
    """Asks about an unmapped column that shows declines, which would all pass for spending."""
    if "response" in {*mapping.columns, *mapping.left_out}:
        return
    for header, column in zip(file.table.headers, file.table.columns, strict=True):
        if is_plain(column) and shows_declines(header, column):
            raise BadFile(
                f'column "{header}" shows declined attempts, which would count as spending. Under '
                f'[transactions.columns] in fraud.toml, set `response = "{header}"`, or '
                "`response = false` if it means something else."
            )


def check_is_known_in_time(file: MappedFile, header: str, column: pl.Series) -> None:
    """Refuses an extra column that a model would learn from, but never have when it scores."""
    name = plain_name(header)
    is_later_state = re.search(STATUS, name) and any(
        is_among(word, LATER_STATES) for word in _words_of(column)
    )
    is_named_so = re.search(f"{RESPONSE}|{AFTERWARDS}", name)
    if (
        is_named_so
        or is_later_state
        or shows_declines(header, column)
        or _mirrors_declines(file, column)
    ):
        raise BadFile(
            f'column "{header}" holds a response or a settlement, which is not known yet when a '
            "payment is scored. Take it out of `extra` in fraud.toml."
        )


def shows_declines(header: str, column: pl.Series) -> bool:
    """Codes, flags and "failed" could be anything, so they need a header that says what."""
    name = plain_name(header)
    if re.search(DECLINE_REASON, name):
        return column.count() > 0
    is_response, is_status = (re.search(pattern, name) for pattern in (RESPONSE, STATUS))
    if not (
        is_response or is_status or (column.dtype == pl.String and not re.search(OTHER_CHECK, name))
    ):
        return False
    found = _words_of(column)
    meanings = meanings_of(found, header)
    if is_response:
        return len(found) > 1 or any(meanings.values())
    if is_status:
        is_spelt = any(meanings[word] for word in found if len(word) > 2 or "00" in found)
        return is_spelt or sorted(found) == ["a", "d"]
    is_understood = sum(bool(meanings[word] is not None or type_meant(word)) for word in found)
    return any(is_among(word, DECLINES) for word in found) and is_understood > len(found) / 2


def _words_of(column: pl.Series) -> list[str]:
    """Returns no words for a column that has too many to be one of responses."""
    if column.head(10 * MOST_WORDS).n_unique() > MOST_WORDS:
        return []
    return words.folded(column.drop_nulls().unique().head(MOST_WORDS)).to_list()


def _mirrors_declines(file: MappedFile, column: pl.Series) -> bool:
    """Whatever its name, no column that is known beforehand tells nearly every decline."""
    if "is_declined" not in file.typed or re.search(OTHER_CHECK, plain_name(column.name)):
        return False
    value = words.folded(column).fill_null("")
    rows = pl.DataFrame({"value": value, "is_declined": file.typed["is_declined"]})
    rows = rows.filter(file.typed["type"] == "purchase") if "type" in file.typed else rows
    # Rare values are taken as one, as is the case with approval codes.
    is_rare = pl.len().over("value") < FEWEST_TO_COMPARE / 4
    common = pl.when(~is_rare).then("value")
    is_declined, is_told = pl.col("is_declined"), pl.col("is_declined").mean().over(common) > 0.5
    declines, approvals, wrong = rows.select(
        is_declined.sum(),
        (~is_declined).sum().alias("other"),
        (is_declined != is_told).sum().alias("wrong"),
    ).row(0)
    fewer = min(declines, approvals)
    return bool(fewer >= FEWEST_TO_COMPARE and wrong <= (1 - NEARLY_ALL) * fewer)


def meanings_of(found: list[str], header: str) -> dict[str, bool | None]:
    # Among codes, 1 is a decline. Beside 0 alone, it may as well mean yes.
    is_flag = "1" in found and set(found) <= {"0", "1"}
    spelt = {"0": "no", "1": "yes"} if is_flag or re.search("(?i)approved|declined", header) else {}
    return {word: means_declined(spelt.get(word, word), header) for word in found}


def _looked_up(given: pl.Series, meanings: dict[str, bool | None]) -> pl.Series:
    return looked_up(given, meanings, pl.Boolean)
