"""Keeps a card number in the name of a file or folder out of all that is written of it."""

import glob
import re
from pathlib import Path
from shlex import quote

from fraud_assets.ingest.card_joins import DATE, card_number_of

MARK = "[ ._-]"
CANDIDATE = re.compile(
    rf"(?<![\d*])(?=(\d{{14,}}|\d{{8}}{MARK}\d{{8}}|\d{{4}}{MARK}\d{{6}}{MARK}\d{{4,5}}"
    rf"|\d{{4}}(?:{MARK}\d{{4}}){{3}})(?!\d))"
)
"""It takes no characters, so that a year before a number's groups does not hide them."""
EXPIRY_AND_CVV = re.compile(
    rf"(?:{MARK}(?:0[1-9]|1[0-2]){MARK}?(?:20)?[1-4]\d(?!\d))?(?:{MARK}\d{{3}}(?!\d))?"
)
STARS = re.compile(r"(\*+)")


def masked_path(path: Path | str) -> str:
    """Stars stand for all that is left out, so that it is also a pattern that finds the file."""
    text, kept, position = str(path), "", 0
    for found in CANDIDATE.finditer(text):
        digits, (start, end) = re.sub(r"\D", "", found[1]), found.span(1)
        number = not re.fullmatch(DATE, digits) and card_number_of(digits)
        if number and end > position:
            beside = EXPIRY_AND_CVV.match(text, end)
            end = beside.end() if beside else end
            more = "" if text.endswith(number[-4:], 0, end) else "*"
            kept, position = f"{kept}{text[position:start]}****{number[-4:]}{more}", end
    return kept + text[position:]


def for_a_shell(path: Path) -> str:
    """For a command to suggest. The shell fills in what is masked."""
    if (masked := masked_path(path)) == str(path):
        return quote(masked)
    return "".join(one if "*" in one else quote(one) for one in STARS.split(masked) if one)


def files_at(stored: Path) -> list[Path]:
    """The files that a stored path may stand for. Only their content tells them apart."""
    if "****" not in str(stored):
        return [stored] if stored.is_file() else []
    pattern = "*".join(map(glob.escape, re.split(r"\*+", str(stored))))
    found = map(Path, sorted(glob.glob(pattern)))  # noqa: PTH207
    return [one for one in found if masked_path(one) == masked_path(stored) and one.is_file()]
