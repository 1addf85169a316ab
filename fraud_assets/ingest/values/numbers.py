"""Reads numbers as people write them, with decimal commas, separators and currency signs."""

import math
from collections.abc import Sequence

import polars as pl

from fraud_assets.base.columns import blanks
from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.values.words import any_match

MONEY = pl.Decimal(18, 3)
# A float holds 15 digits for sure, and three of them are decimals.
MAX_MONEY = 10**12
CURRENCY = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3}|kr\.?|zł|Kč|Ft|Fr\."
DEBIT_OR_CREDIT = r"(?i)^([CD])R\.?\s*([^a-z].*|[a-z]{3}\W.*)$|^(.*[^a-z])([CD])R\.?$"


def find_decimal_mark(columns: Sequence[pl.Series], fallback: str | None, amounts: int = 1) -> str:
    """Returns the mark that most values prove. The first `amounts` columns must be unambiguous."""
    texts = [column for column in columns if column.dtype == pl.String]
    for column in texts:
        has_comma = any_match(column, ",")
        if len(column) == 1 and any_match(column, r"^\d+\.\d\d?$"):
            return "."
        sample = column if has_comma else column.head(10_000)
        points, commas = (sample.str.contains(_proof(*marks)).sum() for marks in (".,", ",."))
        if points != commas:
            return "." if points > commas else ","
    for column in () if fallback else columns[:amounts]:
        if column.dtype == pl.String and column.str.contains(r"\d[.,]\d").any():
            raise BadFile(
                f'the amounts in column "{column.name}" can be read two ways: 1.234 may be one or '
                'a thousand. Set `decimal_mark` to "." or "," under [transactions] in fraud.toml.'
            )
    return fallback or "."


def _proof(mark: str, other: str) -> str:
    """Matches a number in which only `mark` can be the decimal mark."""
    mark, other = f"[{mark}]", f"[{other}]"
    return (
        rf"{mark}(\d{{1,2}}|\d{{4,}})[^\d.,]*$"
        rf"|(^[^\d.,]*0|\d{{4}}|{other}\d{{3}}){mark}\d+[^\d.,]*$"
        rf"|{mark}\d+[eE][-+]?\d"
        rf"|\d{other}\d{{3}}{other}\d{{3}}"
    )


def read_number(column: pl.Series, decimal_mark: str) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        numbers = column.cast(pl.Float64)
    else:
        text = column.cast(pl.String, strict=False)
        numbers = text.cast(pl.Float64, strict=False)
        if decimal_mark != "." or numbers.null_count() > text.null_count():
            numbers = _plain(text, decimal_mark).cast(pl.Float64, strict=False)
    if not math.isfinite(numbers.sum()):
        numbers = pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()
    return numbers.alias(column.name)


def read_marked(column: pl.Series, decimal_mark: str) -> pl.Series:
    """Reads only the amounts that are marked DR, as positive, or CR, as negative."""
    text = column.cast(pl.String)
    is_marked = text.str.contains(DEBIT_OR_CREDIT)
    sizes = read_number(_unmarked(text), decimal_mark).abs()
    is_credit = text.str.replace(DEBIT_OR_CREDIT, "${1}${4}").str.to_uppercase() == "C"
    signed = pl.when(is_credit).then(-sizes).when(is_marked).then(sizes)
    return pl.select(signed).to_series().alias(column.name)


def _unmarked(text: pl.Series) -> pl.Series:
    return text.str.replace(DEBIT_OR_CREDIT, "${2}${3}").str.strip_chars()


def _plain(text: pl.Series, decimal_mark: str) -> pl.Series:
    mark, group = f"[{decimal_mark}]", rf"[{',' if decimal_mark == '.' else '.'}\s'’]"
    signed = (
        text.str.replace(rf"^(\D*?)(?:{CURRENCY})|(?:{CURRENCY})(\D*)$", "${1}${2}")
        .str.strip_chars()
        .str.replace(r"^(?:\((.*)\)|(.*)-|[-−–](.*))$", "-${1}${2}${3}")
        .str.replace(r"^([-+]?)\s*(.*?)\s*$", "${1}${2}")
    )
    whole = rf"(\d*|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    is_number = signed.str.contains(rf"^[-+]?{whole}({mark}\d*)?([eE][-+]?\d+)?$")
    digits = signed.str.replace_all(group, "").str.replace(mark, ".")
    return pl.select(pl.when(is_number).then(digits)).to_series()


def currency_of(column: pl.Series) -> pl.Series:
    """Returns the currency sign or code that is written beside each amount, if any."""
    if column.dtype != pl.String or not any_match(column, r"[^\d.,-]"):
        return blanks(pl.String, len(column))
    beside = rf"^[^\w$]*({CURRENCY})\W*\d|\d\s*({CURRENCY})\W*$"
    return _unmarked(column).str.extract(beside, 0).str.extract(f"({CURRENCY})")


def as_money(numbers: pl.Series) -> pl.Series:
    """Casts to money, with null where a number is too large."""
    if len(numbers) == 1 and abs(one := numbers[0] or 0) < MAX_MONEY and round(one, 2) == one:
        return numbers.cast(MONEY)
    number = pl.first()
    fitting = pl.when(number.abs() < MAX_MONEY).then(number)
    return numbers.to_frame().select(fitting.round(MONEY.scale).cast(MONEY)).to_series()
