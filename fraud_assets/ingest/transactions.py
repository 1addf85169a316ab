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
    OUTCOME_COLUMNS,
    TOKEN_COLUMNS,
    TRANSACTION_FIELDS,
    extra_name,
    plain_name,
)
from fraud_assets.ingest import responses, types
from fraud_assets.ingest.amounts import keep_account_money, keep_amount
from fraud_assets.ingest.card_protection import protect_cards
from fraud_assets.ingest.extra_columns import keep_extra
from fraud_assets.ingest.formats.table import Table
from fraud_assets.ingest.mapped import CLOCK_SKEW, MappedFile
from fraud_assets.ingest.personal_tokens import EMAIL, personal_tokens
from fraud_assets.ingest.values import numbers, words
from fraud_assets.ingest.values.expiry import read_expiry
from fraud_assets.records.deliveries import Delivery, DeliveryRecords
from fraud_assets.settings import Settings
from fraud_assets.settings.mappings import TransactionMapping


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
    is_request: bool = False

    @classmethod
    def of(cls, records: DeliveryRecords, deliveries: Sequence[Delivery]) -> "Precedent":
        return cls(
            {currency for one in deliveries for currency in one.currencies},
            {name: is_one for one in deliveries for name, is_one in one.extra_is_number.items()},
            keeps_padding=records.padding_mark.exists(),
        )


def numeric_extras(rows: pl.DataFrame, is_extra: Callable[[str], bool]) -> dict[str, bool]:
    """Returns whether each extra column was read as numbers, which later files must follow."""
    return {name: rows[name].dtype.is_numeric() for name in filter(is_extra, rows.columns)}


def map_transactions(
    table: Table, settings: Settings, key: Callable[[], str], precedent: Precedent
) -> MappedFile:
    mapping = settings.transactions
    kept = table if precedent.is_request else types.without_ignored(table, mapping)
    file = MappedFile(kept, mapping, "transactions", settings.timezone, precedent.long_id_forms)
    file.rows_ignored = len(table.lines) - len(kept.lines)
    given = file.given
    if not precedent.is_request:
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
                file.keep(ours, words.read_code(column))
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

    _keep_steps(file, mapping, is_request=precedent.is_request)
    for header in mapping.extra_among(table.headers):
        was_number = precedent.extra_is_number.get(extra_name(header, mapping.columns))
        keep_extra(file, header, mapping, was_number, is_request=precedent.is_request)
    _check_no_email_is_an_id(file)
    protect_cards(file, key, keeps_padding=precedent.keeps_padding)
    for ours in TOKEN_COLUMNS:
        if ours in mapping.columns:
            file.typed[ours] = personal_tokens(ours, given[ours], key())
    if "transaction_id" not in given:
        file.typed["transaction_id"] = content_ids(file.typed)
    elif "type" in given or "original_id" in mapping.columns or mapping.reversals_share_ids:
        file.typed["transaction_id"] = types.own_ids(file.every_row(), mapping)
    return file


def _keep_steps(file: MappedFile, mapping: TransactionMapping, *, is_request: bool) -> None:
    """Stores types and responses. A request cannot wait for the user to explain a word."""
    if "type" in file.given:
        types.keep_type(file, mapping)
    if "response" in file.given:
        responses.keep_response(file, mapping)
    if is_request:
        return
    responses.check_no_decline_is_missed(file, mapping)
    types.check_no_clearing_is_missed(file, mapping)
    if "type" in file.given:
        types.check_types(file, mapping)
    if "response" in file.given:
        responses.check_responses(file)
        # A request has yet to be answered, but a file leaves the response empty if all went well.
        file.typed["is_declined"] = file.typed["is_declined"].fill_null(False)


def _check_no_email_is_an_id(file: MappedFile) -> None:
    if "customer_id" in file.mapping.columns and words.any_match(file.typed["customer_id"], EMAIL):
        raise BadFile(
            f'column "{file.given["customer_id"].name}" holds email addresses, which are never '
            "stored in clear. In fraud.toml, map it as `email` and not as `customer_id`."
        )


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


def content_ids(typed: Mapping[str, pl.Series]) -> pl.Series:
    """Makes ids from a hash of each row as it is scored, and its count among identical rows."""
    names = sorted(typed.keys() - {"transaction_id", "is_fraud", *OUTCOME_COLUMNS})
    cells = (f"{ours}=" + pl.col(ours).cast(pl.String) for ours in names)
    joined = pl.concat_str(cells, separator="\x1f", ignore_nulls=True)
    rows = pl.DataFrame({ours: typed[ours] for ours in names})
    parts = (part.select(joined.cast(pl.Binary)).to_series() for part in rows.iter_slices())
    texts = chain.from_iterable(part.to_list() for part in parts)
    md5s = (md5(text, usedforsecurity=False).hexdigest()[:20] for text in texts)
    hashes = pl.Series("hash", md5s, pl.String).to_frame()
    if "is_declined" in typed:
        # An approval is counted first, so that it keeps its id in a file without its declines.
        nth = pl.col("is_declined").fill_null(False).cast(pl.Int8).rank("ordinal").over("hash")
        return (
            hashes.hstack([typed["is_declined"]])
            .select(transaction_id=pl.format("{}-{}", "hash", nth))
            .to_series()
        )
    repeat = (
        pl.lit(1) if hashes["hash"].n_unique() == len(rows) else pl.cum_count("hash").over("hash")
    )
    return hashes.select(transaction_id=pl.format("{}-{}", "hash", repeat)).to_series()
