"""Reads which step of a payment's life each row is: purchase, clearing, reversal or refund."""

import re
from dataclasses import replace

import polars as pl

from fraud_assets.base.columns import distinct, looked_up
from fraud_assets.base.errors import BadFile
from fraud_assets.base.schema import IS_REVERSAL, plain_name
from fraud_assets.ingest.formats.table import Table, is_plain
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.values import words
from fraud_assets.ingest.values.payment_words import comparable, nameable, type_meant
from fraud_assets.settings.mappings import TransactionMapping

ID, TYPE = pl.col("transaction_id"), pl.col("type")
REAL_SHARE = 0.01
"""The user is asked about unknown words that cover this share of a file's rows or money."""
WORDS_NAMED = 10
TYPE_HEADER = (
    "^(transaction|trans|txn?|trx|purchase|payment|charge|auth|record|event|message|buchungs|umsatz)?"
    "(type|typ|art|kind)$|^event$|^mti$|^messagetype(id|indicator)$"
)


def without_ignored(table: Table, mapping: TransactionMapping) -> Table:
    if not mapping.ignored_words or "type" not in mapping.columns:
        return table
    types = words.folded(table.column(mapping.columns["type"][0]))
    ignored = set(map(comparable, mapping.ignored_words))
    found = [word for word in types.drop_nulls().unique() if comparable(word) in ignored]
    is_kept = ~types.is_in(found).fill_null(False)
    columns = [column.filter(is_kept) for column in table.columns]
    return replace(table, columns=columns, lines=table.lines.filter(is_kept))


def keep_type(file: MappedFile, mapping: TransactionMapping) -> None:
    """Stores our word for each type. A rare unknown one keeps its own, as do `other_words`."""
    given = words.folded(file.given["type"])
    meanings = {word: type_meant(word, mapping.type_words) for word in distinct(given)}
    ours = {word: word if one in (None, "other") else one for word, one in meanings.items()}
    types, amounts = looked_up(given, ours, pl.String), file.typed["amount"]
    if "clearing" in meanings.values():
        is_clearing = types.eq_missing("clearing")
        if mapping.clearings_are_negative:
            amounts = file.typed["amount"] = (-amounts).zip_with(is_clearing, amounts)
        # What is cleared in the cardholder's favour is a refund.
        types = types.set(is_clearing & (amounts < 0).fill_null(False), "refund")
    file.keep("type", types)


def check_types(file: MappedFile, mapping: TransactionMapping) -> None:
    """Asks about unknown types, except of negative amounts, which are money back by any name."""
    header, is_negative = file.given["type"].name, (file.typed["amount"] < 0).fill_null(False)
    given = words.folded(file.given["type"])
    meanings = {word: type_meant(word, mapping.type_words) for word in given.drop_nulls().unique()}
    is_unknown = ~is_negative & given.is_in([k for k, v in meanings.items() if not v])
    unknown, money = given.filter(is_unknown), file.typed["amount"].cast(pl.Float64).abs()
    is_much = money.filter(is_unknown).sum() > REAL_SHARE * float(money.sum())
    if is_much or len(unknown) >= max(REAL_SHARE * len(given), 1):
        raise BadFile(
            f'{len(unknown):,} of its rows have a type that we do not know, in column "{header}"'
            f"{listing(unknown)}. Under [transactions] in fraud.toml, list each in "
            "`purchase_words`, `clearing_words`, `reversal_words` or `refund_words`, in "
            "`other_words` if it is another kind of payment, or in `ignored_words` to leave it out."
        )
    is_clearing = given.is_in([k for k, v in meanings.items() if v == "clearing"])
    if (is_clearing & is_negative).sum() > max(is_clearing.sum() / 2, 1):
        raise BadFile(
            "most of its clearings would be money back. If they are spending, switch "
            "`clearings_are_negative` under [transactions] in fraud.toml. If not, list their "
            "type in `refund_words`."
        )


def check_no_clearing_is_missed(file: MappedFile, mapping: TransactionMapping) -> None:
    """Asks about an unmapped column of types by which each payment would count twice."""
    if "type" in {*mapping.columns, *mapping.left_out}:
        return
    for header, column in zip(file.table.headers, file.table.columns, strict=True):
        if re.search(TYPE_HEADER, plain_name(header)) and is_plain(column):
            found = words.folded(column.drop_nulls().unique().head(WORDS_NAMED))
            if {"purchase", "clearing"} <= set(map(type_meant, found)):
                raise BadFile(
                    f'column "{header}" shows both authorisations and their clearings, which would '
                    "count as two payments. Under [transactions.columns] in fraud.toml, set "
                    f'`type = "{header}"`, or `type = false` if it means something else.'
                )


def listing(found: pl.Series) -> str:
    """Returns the commonest words for a message, after a colon."""
    counts = found.alias("word").value_counts().sort("count", "word", descending=[True, False])
    named = [f'"{word[:40]}"' for word in nameable(counts["word"].head(WORDS_NAMED))]
    more = counts.height - len(named)
    return f": {', '.join(named)}{f' and {more:,} more' if more else ''}" if named else ""


def own_ids(rows: pl.DataFrame, mapping: TransactionMapping) -> pl.Series:
    """Sets apart the ids that may be a purchase's, which the rows would otherwise replace."""
    is_purchase = "type" not in rows.columns or set(distinct(rows["type"])) <= {"purchase"}
    if is_purchase and not (rows["amount"] < 0).any():
        return rows["transaction_id"]
    typed = with_steps(rows.lazy())
    original = (
        pl.col("original_id") if "original_id" in mapping.columns else pl.lit(None, pl.String)
    )
    may_share = pl.col("step").is_in(["clearing", "increment"]) | mapping.reversals_share_ids
    shares = (pl.col("step") != "purchase") & (original == ID).fill_null(may_share)
    ids = pl.when(shares).then(pl.format("{}-{}", ID, "step")).otherwise(ID)
    return typed.select(ids.alias("transaction_id")).collect().to_series()


def with_steps(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Adds `step`: the type, but `purchase` for any other payment, and for one without a type."""
    typed = pl.concat([rows, pl.LazyFrame(schema={"type": pl.String})], how="diagonal")
    step = (
        pl.when(pl.sql_expr(IS_REVERSAL))
        .then(pl.lit("reversal"))
        .when(TYPE == "advice")
        .then(pl.lit("clearing"))
        .when(TYPE.is_in(["clearing", "increment", "refund"]))
        .then(TYPE)
        .otherwise(pl.lit("purchase"))
    )
    return typed.with_columns(step=step)
