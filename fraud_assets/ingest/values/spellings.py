"""Takes a written time apart."""

from collections.abc import Sequence

import polars as pl

PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:,? +| at |T|:)(?<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?|\d{6})"
    r" ?(?:(?<utc>Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?"
    r"|(?<zone>[a-z]{2,5})))?$"
)


def split(text: pl.Series) -> pl.DataFrame:
    tidy = text.str.replace_all(r"\s+", " ").str.replace(r"^(\d{8})(\d{6})$", "${1} ${2}")
    return tidy.str.extract_groups(PARTS).struct.unnest()


def spaced(text: pl.Series) -> pl.Series:
    return (
        text.str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"(?i)\bsept\b", "Sep")
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
    )


def first_match(text: pl.Series, formats: Sequence[str]) -> pl.Series:
    readings = (pl.lit(text).str.to_date(form, strict=False) for form in formats)
    return pl.select(pl.coalesce(readings)).to_series()
