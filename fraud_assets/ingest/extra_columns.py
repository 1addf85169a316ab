"""Reads the columns that the user lists in `extra`, each as numbers or as text."""

import re

import polars as pl

from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import extra_name, plain_name
from fraud_assets.ingest import responses
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.personal_tokens import EMAIL
from fraud_assets.ingest.values import numbers, words
from fraud_assets.settings.mappings import TransactionMapping

# An extra column is numeric if this share of its values is; the others then reject their rows.
NUMERIC_SHARE = 0.95
# A float keeps 15 digits, so longer ids would merge.
CODE = r"^0\d|^[A-Z]|^\d{16,}$"
LABEL_NAME = "fraud|chargeback|dispute|label|^class$|^target$"
ADDRESS = rf"{EMAIL}|^\d{{1,3}}(\.\d{{1,3}}){{3}}$|^([0-9a-fA-F]{{0,4}}:){{3,7}}[0-9a-fA-F]{{0,4}}$"


def keep_extra(
    file: MappedFile,
    header: str,
    mapping: TransactionMapping,
    was_number: bool | None,
    *,
    is_request: bool,
) -> None:
    """`was_number` says how earlier files were read, if any had the column."""
    ours = extra_name(header, mapping.columns)
    column = file.given[ours] = words.without_missing(file.table.column(header), words.MISSING_TEXT)
    file.refuse_secrets(ours, column)
    if not is_request:
        responses.check_is_known_in_time(file, header, column)
        if header not in mapping.named_extra:
            _check_a_pattern_may_take(header, column)
    if not column.count():
        return
    if was_number is False or mapping.is_categorical(header):
        file.keep(ours, words.read_text(column))
        return
    filled = words.without_missing(column, words.MISSING_VALUE)
    values = numbers.read_number(filled, file.decimal_mark)
    if was_number is None:
        may_be_code = column.dtype == pl.String or column.dtype.is_integer()
        is_code = may_be_code and filled.cast(pl.String).str.contains(CODE).any()
        was_number = not is_code and values.count() >= max(NUMERIC_SHARE * filled.count(), 1)
    if was_number:
        file.given[ours] = filled
        file.keep(ours, values, "number")
    else:
        file.keep(ours, words.read_text(column))


def _check_a_pattern_may_take(header: str, column: pl.Series) -> None:
    """Nobody has chosen such a column, so it must not give away the answer, or name a person."""
    taken = f'a pattern in `extra` takes column "{header}", which'
    if re.search(LABEL_NAME, plain_name(header)):
        raise BadFile(
            f"{taken} looks like a label, so the model would see the answer. In fraud.toml, narrow "
            "the pattern or, if the column is known when a payment is scored, list it by name."
        )
    texts = (
        column.drop_nulls().unique() if column.dtype == pl.String else pl.Series(dtype=pl.String)
    )
    if texts.str.contains(ADDRESS).sum() > len(texts) / 2:
        raise BadFile(
            f"{taken} holds addresses, and would store them in clear. In fraud.toml, map it as "
            "`email` or `ip_address`, or narrow the pattern."
        )
