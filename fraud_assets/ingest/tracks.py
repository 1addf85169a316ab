"""Finds what a card's stripe or chip holds: the number, name, expiry and the issuer's own data."""

import re

from fraud_assets.ingest.card_numbers import could_be_issued, passes_luhn

MAYBE_TRACK = r"\^|[*Xx]\d{4}[=D]|\d{12}[=Dd]"
"""This is a quick first test, in a syntax that Polars can search for too."""
# Whoever masked the number may have left the rest.
NUMBER = r"(?P<number>\d{12,19}|\d{4}(?: \d{3,6}){2,4}|\d{0,8}[*Xx]{4,15}\d{4})"
EXPIRY = r"\d\d(?:0[1-9]|1[0-2])"
TRACK_1_END = r"(?:[^?^\na-z]{0,60}\?|[^\s?]*(?: +\d{3,}(?![.,:/-]?\d)[^\s?]*)*)"
WHOLE_FORMS = [
    re.compile(rf"%?B?{NUMBER} *\^[^^\n]{{0,40}}\^(?=[\d^*]){TRACK_1_END}"),
    re.compile(rf"(?<=;){NUMBER}=[\d=]{{4,}}"),
]
DOUBTFUL_FORMS = [
    # Track 1, cut short within the name.
    re.compile(rf"%?B?{NUMBER} *\^[^^\n]{{0,26}}\^?"),
    re.compile(rf"{NUMBER}=[\d=]{{4,}}"),
    # A chip gives track 2 in hexadecimal, with D for the equals sign: alone, or among other tags.
    re.compile(rf"(?<![^\W_]);?{NUMBER}[Dd]{EXPIRY}\d*[Ff]*(?![^\W_])\??"),
    re.compile(rf"(?i)\b(?:[\dA-F]{{2}})*?(?:57|9F6B)[01][\dA-F]{NUMBER}D{EXPIRY}\d{{3}}[\dA-F]*"),
]
"""Other text can look like these forms, so their number must be a valid card number."""


def without_tracks(text: str) -> str:
    """Replaces each track with the last four digits of its card number."""
    if not re.search(MAYBE_TRACK, text):
        return text
    for form in (*WHOLE_FORMS, *DOUBTFUL_FORMS):
        text = form.sub(lambda one: f"****{one['number'][-4:]}" if _is_track(one) else one[0], text)
    return text


def number_on_track(text: str) -> str | None:
    """Returns the card number, which may be masked, of the first track in the text."""
    if not re.search(MAYBE_TRACK, text):
        return None
    tracks = (one for form in (*WHOLE_FORMS, *DOUBTFUL_FORMS) for one in form.finditer(text))
    return next((one["number"].replace(" ", "") for one in tracks if _is_track(one)), None)


def _is_track(found: re.Match[str]) -> bool:
    number = found["number"].replace(" ", "")
    if found.re in WHOLE_FORMS or not number.isdigit():
        return True
    return could_be_issued(number) and passes_luhn(number)
