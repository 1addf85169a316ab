"""Decides, with the night's own SQL, whether a clearing joins an authorisation or stands alone."""

import polars as pl

from fraud_assets.base.columns import Row, distinct
from fraud_assets.base.database import connect
from fraud_assets.features.frame_query import FrameQuery
from fraud_assets.ingest.reused_ids import given_id
from fraud_assets.ingest.values.numbers import MONEY
from fraud_assets.warehouse.cleaning import clearings_query

ID, NO_ROWS = "transaction_id", ("clearing", "advice")
IS_CLEARING = pl.col("type").is_in(NO_ROWS).fill_null(False)
MOVEMENTS = pl.Schema(
    {
        **dict.fromkeys((ID, "original_id", "type", "card_id", "merchant_id"), pl.String()),
        "occurred_at": pl.Datetime("us"),
        "amount": MONEY,
        "is_declined": pl.Boolean(),
        "line": pl.Int64(),
    }
)
NEAR = [
    *(name for name in MOVEMENTS if name not in ("original_id", "line")),
    "is_settled",
    "stands_in_for",
]
FOUND = """
    with answered as (select *, 0 as delivery from given)
    select
        clearing_id as transaction_id,
        matched_by is null and found.transaction_id is not null as is_alone,
        if(is_alone, coalesce(original_id, given_id_of(clearing_id)), found.transaction_id)
            as stands_in_for
    from ({}) as found
"""


class Clearings:
    def __init__(self) -> None:
        (connection := connect()).execute("set threads = 1")
        self._found = FrameQuery(connection, FOUND.format(clearings_query()))

    def as_in_history(self, new: pl.DataFrame, near: pl.DataFrame) -> pl.DataFrame:
        """Returns the new rows as later ones see them. `near` has the rows that they may belong to.

        A clearing that stands alone becomes a purchase. Any other stays a clearing, which no
        history counts. Each names its authorisation in `stands_in_for`.
        """
        earlier, rows = near[NEAR].rows(named=True), new.rows(named=True)
        cleared = {(row["stands_in_for"], row["occurred_at"]) for row in earlier}
        taken = {authorisation for authorisation, _ in cleared}
        # One that has cleared is not taken for another by its amount, as if it were declined.
        purchases = [
            row | {"is_declined": row["is_settled"] or row[ID] in taken or row["is_declined"]}
            for row in earlier
            if row["stands_in_for"] is None and row["type"] not in NO_ROWS
        ]
        if (found := _plainly_named(rows, earlier)) is None:
            lines = [row | {"line": line} for line, row in enumerate([*purchases, *rows])]
            found = {one[ID]: one for one in self._found.rows(pl.DataFrame(lines, MOVEMENTS))}
        types, authorisations = [], []
        for row in rows:
            clearing = found.get(row[ID], {})
            authorisations.append(authorisation := clearing.get("stands_in_for"))
            is_new = (authorisation, row["occurred_at"]) not in cleared
            types.append("purchase" if clearing.get("is_alone") and is_new else row["type"])
        return new.with_columns(
            pl.Series("type", types, pl.String),
            pl.Series("stands_in_for", authorisations, pl.String),
        )


def _plainly_named(new: list[Row], earlier: list[Row]) -> dict[str, Row] | None:
    """Spares the query if each clearing names an approved purchase of its card, as most do."""
    approved = {
        (row[ID], row["card_id"])
        for row in earlier
        if row["type"] == "purchase" and not row["is_declined"] and row["stands_in_for"] is None
    }
    clearings = [row for row in new if row["type"] in NO_ROWS]
    is_plain = (
        row["type"] == "clearing"
        and not row["is_declined"]
        and (row.get("original_id"), row["card_id"]) in approved
        for row in clearings
    )
    # A reused id may mean another of the card's purchases.
    if not all(is_plain) or any(row[ID] != given_id(row[ID]) for row in earlier):
        return None
    return {row[ID]: {"stands_in_for": row["original_id"]} for row in clearings}


def without_clearings(rows: pl.DataFrame) -> pl.DataFrame:
    """Drops the clearings that have an authorisation, and those that stand alone but failed."""
    if "type" not in rows.columns:
        return rows
    if not rows["stands_in_for"].count() and set(NO_ROWS).isdisjoint(distinct(rows["type"])):
        return rows
    has_failed = pl.col("stands_in_for").is_not_null() & pl.col("is_declined").fill_null(False)
    return rows.filter(~IS_CLEARING, ~has_failed)
