"""Masks card numbers in the names of files and folders before they are stored or shown."""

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
"""The pattern only looks ahead, so that a year before a number's groups does not hide them."""
EXPIRY_AND_CVV = re.compile(
    rf"(?:{MARK}(?:0[1-9]|1[0-2]){MARK}?(?:20)?[1-4]\d(?!\d))?(?:{MARK}\d{{3}}(?!\d))?"
)
STARS = re.compile(r"(\*+)")


def masked_path(path: Path | str) -> str:
    """Replaces card data with stars, so that the result is also a glob that finds the file."""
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
    """Quotes a masked path for a suggested command. The shell fills in what the stars hide."""
    if (masked := masked_path(path)) == str(path):
        return quote(masked)
    return "".join(one if "*" in one else quote(one) for one in STARS.split(masked) if one)


def files_at(stored: Path) -> list[Path]:
    """Returns the files that a stored, masked path may mean. Only their hashes tell which."""
    if "****" not in str(stored):
        return [stored] if stored.is_file() else []
    pattern = "*".join(map(glob.escape, re.split(r"\*+", str(stored))))
    found = map(Path, sorted(glob.glob(pattern)))  # noqa: PTH207
    return [one for one in found if masked_path(one) == masked_path(stored) and one.is_file()]
