"""Takes card numbers, tracks and CVVs out of text that is meant for something else."""

import re
from collections.abc import Iterator, Sequence, Set

import polars as pl

from fraud_assets.ingest.card_joins import LONG_RUN, card_number_of, joined_card_numbers
from fraud_assets.ingest.card_numbers import (
    CARD_NUMBER,
    IN_GROUPS,
    MARKS,
    card_number_in,
    could_be_issued,
    lengths_of,
    passes_luhn,
    unpadded,
)
from fraud_assets.ingest.tracks import MAYBE_TRACK, without_tracks
from fraud_assets.ingest.values.words import any_match

CVV_WORDS = r"cvv2?|cvc2?|cv2|security ?code|card ?verification|prüfnummer"
CVV_NAMED = rf"\b(?:{CVV_WORDS}|c\.v\.[vc]|sec\.? code|kartenprüfnummer|digits on (?:the )?back)"
CVV_LINKS = r"(?:\W{1,4}(?:is|was|ist|as|of|no|nr|number|code|value|given|entered|reads?)){0,3}"
CVV = r"(?:\d{3,4}|\d \d \d)\b"
BEFORE_CVV = rf"{CVV_NAMED}{CVV_LINKS}\W{{1,4}}"
CVV_IN_ID = rf"(?i)({BEFORE_CVV}){CVV}"
CVV_IN_TEXT = rf"(?i)({BEFORE_CVV}|\bcv[vc]2?){CVV}"
"""A random id may read "cvv737" by chance, so that counts only in other text."""
MAYBE_CVV_NAMED = r"\b(?:ccv|cid|csc|cvd|cvn)|\*\d{4}\W{1,3}(?:code|sec)"
"""In a file, these words may as well name a customer or a merchant."""
CVV_IN_NOTE = (
    rf"(?i)((?:{MAYBE_CVV_NAMED}){CVV_LINKS}:? ){CVV}|\b{CVV}( (?:is|was) \w+ {CVV_NAMED})"
)
RUN_IN_CELL = rf"(?:{IN_GROUPS}|\d)+(?:[ ./=-](?:{IN_GROUPS}|\d)+)*"
RUN_IN_NOTE = r"\d+(?:(?:[^\w:]|_){1,3}\d+)*"
NO_AMOUNT_OR_DATE = r"(?![.,:/-]?\d| ?(?:[$€£¥]|(?!CV|EXP)[A-Z]{3}\b))"
ANY_EXPIRY = (
    r"[ ,;:|/_-]{1,3}(?i:exp\w*\W{1,3})?"
    r"(?:(?:(?:0[1-9]|1[0-2])[ ,;:|/_.-]?|[1-9]/)(?:20)?[1-4]\d|[1-4]\d(?:0[1-9]|1[0-2]))"
)
"""Some of these spellings could be an amount, so they count only before a CVV."""
EXPIRY_AND_CVV = re.compile(
    rf"{ANY_EXPIRY}[ ,;:|/_-]{{1,3}}\d{{3,4}}{NO_AMOUNT_OR_DATE}|"
    r"(?:[ ,;|/-]{1,3}(?i:exp\w*\W{1,3})?(?:0[1-9]|1[0-2])[/|-](?:20)?\d\d(?![./-]?\d))?"
    rf"(?:[ ,;|/-]{{1,3}}\d{{3,4}}{NO_AMOUNT_OR_DATE})?"
)
"""People often write the expiry and the CVV straight after a card number."""
MASKED_WITH_CVV = (
    rf"((?:\*\*|[Xx]{{4}})[ -]?\d{{4}}){ANY_EXPIRY}"
    r"[ ,;:|/_-]{1,3}\d{3,4}($|[^\d.,:/-]|[.,:/-](?:\D|$))"
)
"""Whoever masked the number may have left its expiry and CVV."""
BESIDE_MASKED = re.compile(
    r"(\*{4}\d{4})(?:(?:[^\w*]|_){1,3}(?i:exp\w*\W{1,3})?\d{1,4}(?![.,]\d\d\b|\d)){1,3}"
)
AFTER_A_WORD = r"^[A-Za-z]{1,12}[-_:/]?\d{14,19}$"
NOT_OF_AN_ID = r"[^\w/.:-]"
MOST_STRAYS, ENOUGH_IDS = 4, 20


def masked(values: pl.Series, of_this_file: Set[str], *, is_id: bool) -> pl.Series:
    """Masks the card data in a column. The numbers `of_this_file` count whatever they look like."""
    if any_match(values, MAYBE_TRACK):
        tracks = values.filter(values.str.contains(MAYBE_TRACK)).unique()
        values = _replaced(values, {text: without_tracks(text) for text in tracks})
    # Among a request's few ids, only a known number or one in prose is evidence enough.
    is_few_ids = is_id and not of_this_file and len(values) < ENOUGH_IDS
    if not is_few_ids or any_match(values, NOT_OF_AN_ID):
        values = _without_numbers(values, of_this_file, is_id=is_id)
    if any_match(values, MASKED_WITH_CVV):
        values = values.str.replace_all(MASKED_WITH_CVV, "${1}${2}")
    cvv = CVV_IN_ID if is_id else CVV_IN_TEXT
    return values.str.replace_all(cvv, "${1}***") if any_match(values, cvv) else values


def _without_numbers(values: pl.Series, of_this_file: Set[str], *, is_id: bool) -> pl.Series:
    def mask(run: re.Match[str]) -> str:
        # The digits beside a card number are its expiry date and CVV, as often as not.
        number = card_number_in(run[0], of_this_file)
        is_bare = run[0] == run.string
        if number and is_bare and number not in of_this_file and not could_be_issued(number):
            number = None
        if not number or len(number) > 16:
            number = next(filter(None, map(joined.get, LONG_RUN.findall(run[0]))), number)
        return f"****{number[-4:]}" if number else run[0]

    def masked_cell(text: str) -> str:
        safe = re.sub(RUN_IN_CELL, mask, text)
        return text if safe == text else BESIDE_MASKED.sub(r"\1", safe)

    suspects = values.filter(values.str.contains(CARD_NUMBER)).unique()
    if is_id:
        # One long id in ten has a valid check digit, so masking an id needs more evidence.
        digits = suspects.str.extract(CARD_NUMBER, 0).str.replace_all(MARKS, "")
        is_known = digits.is_in(of_this_file)
        if of_this_file:
            is_known |= suspects.str.extract(r"^0*(\d{16})", 1).is_in(of_this_file)
            is_known |= suspects.str.extract(r"(\d{16})(?:\D|$)", 1).is_in(of_this_file)
        is_prose = suspects.str.contains(NOT_OF_AN_ID) & suspects.str.contains(r"\pL|=")
        suspects = suspects.filter(is_known | is_prose | suspects.is_in(_strays(suspects, values)))
    joined = joined_card_numbers(suspects, of_this_file)
    return _replaced(values, {text: masked_cell(text) for text in suspects})


def _strays(suspects: pl.Series, ids: pl.Series) -> list[str]:
    """Returns the few card numbers among many ids of which no other is a long number."""
    bare = suspects.filter(~suspects.str.contains(r"\pL") | suspects.str.contains(AFTER_A_WORD))
    if not 0 < len(bare) <= MOST_STRAYS or ids.n_unique() < ENOUGH_IDS:
        return []
    numbers = bare.str.replace_all(r"\D", "")
    return bare.to_list() if all(map(card_number_of, numbers)) else []


def _replaced(values: pl.Series, safe: dict[str, str]) -> pl.Series:
    changed = {text: new for text, new in safe.items() if new != text}
    return values.replace(changed) if changed else values


def masked_note(text: str) -> str:
    """Masks the card data in what a person typed. Amounts, dates and phone numbers stay."""
    text = without_tracks(" ".join(text.split()))
    parts: list[str] = []
    position = 0
    for start, end, last_four in numbers_in_note(text):
        if start >= position:
            parts += [text[position:start], f"****{last_four}"]
        elif end >= position:
            # Where two readings overlap, either may be the card, so both are masked.
            parts[-1] = f"****{last_four}"
        beside = EXPIRY_AND_CVV.match(text, end)
        position = max(position, beside.end() if beside else end)
    text = re.sub(MASKED_WITH_CVV, r"\1\2", "".join(parts) + text[position:])
    return re.sub(CVV_IN_NOTE, r"\1***\2", re.sub(CVV_IN_TEXT, r"\1***", text))


def numbers_in_note(text: str) -> Iterator[tuple[int, int, str]]:
    """Yields each card number's start and end, and its last four digits unless it is mistyped."""
    groups_of = re.compile(r"\d+").finditer
    for run in re.finditer(RUN_IN_NOTE, text):
        groups = list(groups_of(text, *run.span()))
        for first in range(len(groups)):
            readings = [
                (groups[first].start(), groups[last].end(), number)
                for last in range(first, min(first + 19, len(groups)))
                if (number := _read_as_card(text, groups[first : last + 1]))
            ]
            if readings:
                start, end, number = min(readings, key=lambda one: abs(len(one[2]) - 16))
                yield start, end, number[-4:] if passes_luhn(number) else ""


def _read_as_card(text: str, groups: Sequence[re.Match[str]]) -> str | None:
    digits, sizes = "".join(one[0] for one in groups), [len(one[0]) for one in groups]
    if len(digits) < 12:
        return None
    start, end = groups[0].start(), groups[-1].end()
    before, after = text[max(start - 2, 0) : start], text[end : end + 2]
    marks = set(re.findall(r"\D+", text[start:end]))
    has_usual_length = lengths_of(digits)[:1] == (len(digits),)

    if len(groups) > 1 and (min(sizes[:-1]) < 4 or sizes[-1] < 3):
        # Amounts, dates and phone numbers are parted like this too, so all else must fit.
        is_cut_out = re.fullmatch(r"\d[.,/:-]|.?\+", before) or re.match(r"[.,/:-]\d", after)
        has_phone = any(sizes[at : at + 3] == [3, 3, 4] for at in range(len(sizes)))
        fits = has_usual_length and len(marks) == 1 and not is_cut_out and not has_phone
        return digits if fits and passes_luhn(digits) else None
    if number := card_number_of(digits) if len(groups) == 1 else unpadded(digits):
        return number
    is_phone = before.endswith("+") or digits.startswith("0")
    if len(digits) <= 19 and passes_luhn(digits) and could_be_issued(digits) and not is_phone:
        is_written_as_card = len(groups) == 1 or (sizes[0] == 4 and len(digits) > 12)
        return digits if is_written_as_card or len(marks) == 1 else None
    # A number with one mistyped digit still gives the card away.
    stands_alone = not re.fullmatch(r"\d\W", before) and not re.match(r"\W\d", after)
    is_as_on_card = stands_alone and sizes == [4, 4, 4, 4] and marks <= {" ", "-"}
    return digits if has_usual_length and (len(groups) == 1 or is_as_on_card) else None
