"""Defines the errors that the user can fix, and the hints that their messages give."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class FraudError(Exception):
    """The message names the cause and the next step, and is shown without a traceback."""


class BadFile(FraudError):
    """A file is refused. The message never quotes a row, since any value may be a card number."""


def did_you_mean(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """Returns a hint to append to a message, or "" if no choice is close to the word."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=likeness)
    return f' (did you mean "{by_lower_case[nearest[0]]}"?)' if nearest else ""


def advice_on(error: BaseException) -> str:
    """Suggests what to do after a failed write. SQLite and DuckDB give the cause only as text."""
    cause = str(error).lower()
    if re.search("permission denied|not permitted|read-?only|unable to open", cause):
        return "Give this user the right to write there, and try again."
    if re.search("no space|too large|quota|disk is full|disk i/o", cause):
        return "Free some disk space, and try again."
    return "Check the path and the disk, and try again."
