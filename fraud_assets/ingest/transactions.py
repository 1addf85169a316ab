"""Maps a file of transactions to our schema."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import timedelta
from hashlib import md5
from itertools import chain

import polars as pl

from fraud_assets.base.errors import BadFile, did_you_mean
from fraud_assets.base.schema import (
    AMOUNT_PARTS,
    IS_REVERSAL,
    TRANSACTION_FIELDS,
    extra_name,
    is_extra,
    plain_name,
)
from fraud_assets.ingest.amounts import keep_account_money, keep_amount
from fraud_assets.ingest.card_protection import protect_cards
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.mapped import CLOCK_SKEW, MappedFile
from fraud_assets.ingest.values import numbers, words
from fraud_assets.ingest.values.expiry import read_expiry
from fraud_assets.records.deliveries import Delivery, DeliveryRecords
from fraud_assets.settings import Settings
from fraud_assets.settings.mappings import TransactionMapping

ID = pl.col("transaction_id")
PURCHASE_WORDS = ("sale", "debit")
# An extra column is numeric if this share of its values is; the others then reject their rows.
NUMERIC_SHARE = 0.95


@dataclass(frozen=True)
class Precedent:
    """The home's earlier files settle these points for the next one."""

    currencies: Set[str] = frozenset()
    extra_is_number: Mapping[str, bool] = field(default_factory=dict)
    long_id_forms: Mapping[str, Set[bool]] = field(default_factory=dict)
    """Only the service fills this in, for each id column."""
    keeps_padding: bool = False
    clock_skew: timedelta = CLOCK_SKEW
    """A transaction may lie this far in the future."""

    @classmethod
    def of(cls, records: DeliveryRecords, deliveries: Sequence[Delivery]) -> "Precedent":
        return cls(
            {currency for one in deliveries for currency in one.currencies},
            {name: is_one for one in deliveries for name, is_one in one.extra_is_number.items()},
            keeps_padding=records.padding_mark.exists(),
        )


def numeric_extras(rows: pl.DataFrame) -> dict[str, bool]:
    """Returns whether each extra column was read as numbers, which later files must follow."""
    return {name: rows[name].dtype.is_numeric() for name in filter(is_extra, rows.columns)}


def map_transactions(
    table: Table, settings: Settings, key: Callable[[], str], precedent: Precedent
) -> MappedFile:
    mapping = settings.transactions
    file = MappedFile(table, mapping, "transactions", settings.timezone, precedent.long_id_forms)
    given = file.given
    _check_label_is_not_misspelt(file)
    file.require("transaction_id", "occurred_at")
    numeric = [
        given[ours]
        for ours in (*AMOUNT_PARTS, *TRANSACTION_FIELDS)
        if ours in given and file.kind(ours) in ("money", "number")
    ]
    mark = mapping.decimal_mark or numbers.find_decimal_mark(
        numeric, table.decimal_mark, len(mapping.amount_headers)
    )
    file.decimal_mark = mark
    keep_amount(file, mapping, precedent.currencies)

    for ours, column in given.items():
        match file.kind(ours):
            case "id" | "text":
                file.keep(ours, words.read_text(column))
            case "code":
                file.keep(ours, words.read_text(column).str.replace(r"^\d$", "0${0}"))
            case "time":
                # Without ids, a row is known by its time, which must not depend on its neighbours.
                by_order = "transaction_id" in given
                file.keep(ours, file.times.instants(column, by_order=by_order))
            case "date":
                file.keep(ours, file.times.dates(column))
            case "month":
                file.keep(ours, read_expiry(column, mapping.expiry_format, file.times))
            case "money" if ours != "amount" and ours not in AMOUNT_PARTS:
                keep_account_money(file, mapping, ours)
            case "number":
                file.keep(ours, numbers.read_number(column, mark))
            case "flag" if ours == "is_fraud":
                file.keep_label()
            case "flag" if ours in ("cvv_matches", "expiry_matches"):
                _keep_match(file, ours)
            case "flag":
                file.keep(ours, words.read_flag(column))
    file.require_past("occurred_at", precedent.clock_skew)

    if "type" in given:
        meanings = {word.lower(): "purchase" for word in (*PURCHASE_WORDS, *mapping.purchase_words)}
        meanings |= {word.lower(): "reversal" for word in mapping.reversal_words}
        file.keep("type", words.folded(given["type"]).replace(meanings))
    for header in mapping.extra:
        _keep_extra(file, header, mapping, mark, precedent)
    protect_cards(file, key, keeps_padding=precedent.keeps_padding)
    if "transaction_id" not in given:
        file.typed["transaction_id"] = content_ids(file.typed)
    elif mapping.reversals_share_ids:
        own_id = pl.when("is_reversal").then(ID + "-reversal").otherwise(ID)
        ids = with_reversals(file.every_row().lazy()).select(own_id).collect()
        file.typed["transaction_id"] = ids.to_series()
    return file


def with_reversals(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Adds `is_reversal`, also to the rows of a layout that has no `type`."""
    typed = pl.concat([rows, pl.LazyFrame(schema={"type": pl.String})], how="diagonal")
    return typed.with_columns(is_reversal=pl.sql_expr(IS_REVERSAL))


def _check_label_is_not_misspelt(file: MappedFile) -> None:
    """An export may lack its label column, so a misspelt one would pass for a lack of labels."""
    mapped = {plain_name(name) for names in file.mapping.columns.values() for name in names}
    unmapped = [header for header in file.table.headers if plain_name(header) not in mapped]
    for header in file.mapping.columns.get("is_fraud", []) if "is_fraud" not in file.given else ():
        if hint := did_you_mean(header, unmapped, likeness=0.75):
            raise BadFile(f'it has no column "{header}"{hint}. Fix `is_fraud` in fraud.toml.')


def _keep_match(file: MappedFile, ours: str) -> None:
    """Stores a CVV or expiry match. A check that was not made is null, and rejects no row."""
    column = file.given[ours]
    matches = words.read_flag(column, words.MATCH_WORDS, words.MISMATCH_WORDS)
    if matches.null_count() > column.null_count():
        is_unchecked = words.folded(column).is_in(words.NOT_CHECKED_WORDS).fill_null(False)
        file.given[ours] = column.clear(len(column)).zip_with(is_unchecked, column)
    file.keep(ours, matches)


def _keep_extra(
    file: MappedFile, header: str, mapping: TransactionMapping, mark: str, precedent: Precedent
) -> None:
    ours = extra_name(header)
    column = file.given[ours] = words.without_missing(file.table.column(header), words.MISSING_TEXT)
    file.refuse_secrets(ours, column)
    if not column.count():
        return
    filled = words.without_missing(column, words.MISSING_VALUE)
    values = numbers.read_number(filled, mark)
    is_coded = column.dtype == pl.String and filled.str.contains(r"^0\d|^[A-Z]").any()
    looks_numeric = not is_coded and values.count() >= max(NUMERIC_SHARE * filled.count(), 1)
    if header not in mapping.categorical and precedent.extra_is_number.get(ours, looks_numeric):
        file.given[ours] = filled
        file.keep(ours, values, "number")
    else:
        file.keep(ours, words.read_text(column))


def content_ids(typed: Mapping[str, pl.Series]) -> pl.Series:
    """Makes ids from a hash of each row without its label, and its count among identical rows."""
    names = [ours for ours in sorted(typed) if ours not in ("is_fraud", "transaction_id")]
    cells = (f"{ours}=" + pl.col(ours).cast(pl.String) for ours in names)
    joined = pl.concat_str(cells, separator="\x1f", ignore_nulls=True)
    rows = pl.DataFrame({ours: typed[ours] for ours in names})
    parts = (part.select(joined.cast(pl.Binary)).to_series() for part in rows.iter_slices())
    texts = chain.from_iterable(part.to_list() for part in parts)
    md5s = (md5(text, usedforsecurity=False).hexdigest()[:20] for text in texts)
    hashes = pl.Series("hash", md5s, pl.String).to_frame()
    repeat = (
        pl.lit(1) if hashes["hash"].n_unique() == len(rows) else pl.cum_count("hash").over("hash")
    )
    return hashes.select(transaction_id=pl.format("{}-{}", "hash", repeat)).to_series()
