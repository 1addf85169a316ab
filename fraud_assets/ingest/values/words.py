"""Reads ids, text and yes-or-no columns."""

import re
from collections.abc import Iterable

import polars as pl

from fraud_assets.base.columns import looked_up
from fraud_assets.base.errors import BadFile

TRUE_WORDS = ("1", "true", "t", "yes", "y", "fraud")
FALSE_WORDS = ("0", "false", "f", "no", "n", "genuine")
# "NA" and "None" are missing only where a number, a time or a flag belongs: NA is also Namibia.
MISSING_TEXT = ["null", "NULL", "N/A", "n/a", "#N/A", "NaN", "nan", r"\N"]
MISSING_VALUE = [*MISSING_TEXT, "NA", "None", "NaT", "-"]
EXCEL_DIGITS = 15
# pandas writes 596 as 596.0, and a database as 596.0000000000. But 596.000 may be thousands.
WHOLE_NUMBER = r"^(\d+)\.(?:0|0{4,})$|^(\d{12,})\.0+$"
# These are the networks' result codes for a CVV check, and the processors' words for them.
MATCH_WORDS = ("m", "match", "matched", "pass")
MISMATCH_WORDS = ("no match", "no_match", "mismatch", "fail")
NOT_CHECKED_WORDS = ["p", "s", "u", "x", "unchecked", "unavailable", "unknown", "not processed"]


def any_match(texts: pl.Series, pattern: str) -> bool:
    """Searches a request's single row in Python, which is thirty times faster there than Polars."""
    if len(texts) == 1:
        return re.search(pattern, texts[0] or "") is not None
    return texts.str.contains(pattern).any()


def without_missing(column: pl.Series, markers: list[str]) -> pl.Series:
    if len(column) == 1 and (column[0] is None or str(column[0]) not in markers):
        return column
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype == pl.String and (is_missing := column.is_in(markers)).any():
        return column.set(is_missing.fill_null(False), None)
    return column


def read_text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    if column.dtype.is_integer():
        return text
    if column.dtype.is_decimal():
        return text.str.replace(r"\.0+$", "")
    return text.str.replace(WHOLE_NUMBER, "${1}${2}") if any_match(text, r"\.0+$") else text


def read_id(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and not any_match(column, "[.,+=']"):
        return column
    if column.dtype.is_integer():
        return read_text(column)
    if column.dtype.is_float():
        exact_below = 2**24 if column.dtype == pl.Float32 else 10**EXCEL_DIGITS
        is_mangled = (column.abs() >= exact_below).any()
    else:
        scientific = r"^\d([.,]\d+)?[eE]\+\d+$"
        is_mangled = column.dtype == pl.String and column.str.contains(scientific).any()
    if is_mangled:
        raise BadFile(
            f'Excel has turned the ids in column "{column.name}" into numbers in scientific '
            "notation (like 1.23457E+15). Their last digits are lost, which would merge different "
            "ids. Export the file again, and do not save it in Excel or import that column as text."
        )
    text = read_text(column)
    if text.str.contains(r"^[=']|^\d+,\d").any():
        # This undoes the two ways to make Excel keep an id as text, and its thousands separators.
        text = text.str.replace(r"""^(?:="(.*)"|'(\d+))$""", "${1}${2}")
        is_grouped = text.str.contains(r"^\d{1,3}(,\d{3})+$").fill_null(False)
        return text.str.replace_all(",", "").zip_with(is_grouped, text)
    return text


def read_code(column: pl.Series) -> pl.Series:
    """Gives a code of two digits back the leading zero that a spreadsheet drops."""
    text = read_text(column)
    return text.str.replace(r"^\d$", "0${0}") if any_match(text, r"^\d$") else text


def folded(column: pl.Series) -> pl.Series:
    text = read_text(column)
    return text.str.to_lowercase() if any_match(text, r"[A-Z]|[^ -~]") else text


def read_flag(
    column: pl.Series, true_words: Iterable[str] = (), false_words: Iterable[str] = ()
) -> pl.Series:
    meanings = dict.fromkeys(TRUE_WORDS, True) | dict.fromkeys(FALSE_WORDS, False)
    meanings |= {word.lower(): True for word in true_words}
    meanings |= {word.lower(): False for word in false_words}
    return looked_up(folded(column), meanings, pl.Boolean)


def quotable(values: Iterable[str]) -> list[str]:
    """Drops values with three digits in a row or an @, which may be card data or an address."""
    return [value for value in values if not re.search(r"\d(\W{0,3}\d){2}|@", value)]
