"""Decides, with the night's own SQL, whether a clearing joins an authorisation or stands alone."""

import polars as pl

from fraud_assets.base.database import Connection
from fraud_assets.warehouse.cleaning import clearings_query

ID, STANDS_IN_FOR = pl.col("transaction_id"), pl.col("stands_in_for")
NO_ROWS = ("clearing", "advice")
IS_CLEARING = pl.col("type").is_in(NO_ROWS).fill_null(False)
MOVEMENTS = ("transaction_id", "type", "occurred_at", "card_id", "merchant_id", "amount")
FOUND = """
    select
        clearing_id as transaction_id,
        matched_by is null and found.transaction_id is not null as is_alone,
        if(is_alone, coalesce(original_id, given_id_of(clearing_id)), found.transaction_id)
            as stands_in_for
    from ({}) as found
"""


def as_in_history(new: pl.DataFrame, near: pl.DataFrame, connection: Connection) -> pl.DataFrame:
    """Returns the new rows as later ones see them. `near` has the rows that they may belong to.

    A clearing that stands alone becomes a purchase. Any other stays a clearing, which no history
    counts. Each names its authorisation in `stands_in_for`.
    """
    # A purchase that has cleared is not taken for another by its amount, as if it were declined.
    is_taken = ID.is_in(near["stands_in_for"].drop_nulls().implode()) | pl.col("is_settled")
    purchases = near.filter(STANDS_IN_FOR.is_null(), ~IS_CLEARING).select(
        *MOVEMENTS, is_declined=pl.col("is_declined") | is_taken
    )
    known = pl.concat([purchases, new], how="diagonal").with_row_index("line")
    original = pl.col("original_id") if "original_id" in new.columns else pl.lit(None, pl.String)
    connection.register("answered", known.with_columns(delivery=0, original_id=original))
    found = connection.sql(FOUND.format(clearings_query())).pl()
    repeated = near.select("stands_in_for", "occurred_at", is_repeat=True).unique()
    rows = new.join(found, on="transaction_id", how="left", maintain_order="left").join(
        repeated, on=["stands_in_for", "occurred_at"], how="left", maintain_order="left"
    )
    is_purchase = pl.col("is_alone") & pl.col("is_repeat").is_null()
    retyped = pl.when(is_purchase).then(pl.lit("purchase")).otherwise("type")
    return rows.with_columns(type=retyped).drop("is_alone", "is_repeat")


def without_clearings(rows: pl.DataFrame) -> pl.DataFrame:
    """Drops the clearings that have an authorisation, and those that stand alone but failed."""
    if "type" not in rows.columns:
        return rows
    if not rows["stands_in_for"].count() and set(NO_ROWS).isdisjoint(rows["type"].unique()):
        return rows
    has_failed = STANDS_IN_FOR.is_not_null() & pl.col("is_declined").fill_null(False)
    return rows.filter(~IS_CLEARING, ~has_failed)
