"""Errors that are the user's to fix."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class FraudError(Exception):
    """Names the cause and the next step. Shown as it is, with no traceback."""


class BadFile(FraudError):
    """A file cannot be accepted. Never quotes a row: any value may be a card number."""


def did_you_mean(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """A hint to append to a message, or nothing where no choice is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=likeness)
    return f' (did you mean "{by_lower_case[nearest[0]]}"?)' if nearest else ""


def advice_on(error: BaseException) -> str:
    """The next step after a failed write. SQLite and DuckDB give its cause only in words."""
    cause = str(error).lower()
    if re.search("permission denied|not permitted|read-?only|unable to open", cause):
        return "Give this user the right to write there, and try again."
    if re.search("no space|too large|quota|disk is full|disk i/o", cause):
        return "Free some disk space, and try again."
    return "Check the path and the disk, and try again."
