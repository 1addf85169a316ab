"""Finds the few loaded files that a new one could repeat, so that the others stay unopened."""

from collections.abc import Sequence

import polars as pl

from fraud_assets.ingest.overlap import RESAVED_WITHIN
from fraud_assets.ingest.reused_ids import GIVEN_ID
from fraud_assets.records.deliveries import Delivery, DeliveryRecords

TIME = pl.col("occurred_at")
MARKS = pl.Schema({"given_id": pl.UInt64(), "occurred_at": pl.Datetime("us"), "number": pl.Int32()})


class Neighbours:
    """Reads each file's ids and times once, however many new files a run brings."""

    def __init__(self, records: DeliveryRecords) -> None:
        self._records = records
        self._marks = pl.DataFrame(schema=MARKS)
        self._read: set[int] = set()

    def of(self, rows: pl.DataFrame, loaded: Sequence[Delivery]) -> list[Delivery]:
        """Returns those of the `loaded` files that share an id or a stretch of time with `rows`."""
        if unread := [one for one in loaded if one.rows_accepted and one.number not in self._read]:
            self._marks.vstack(pl.concat(map(self._marks_of, unread)).collect(), in_place=True)
            self._read.update(one.number for one in unread)
        first, last = rows.select(first=TIME.min(), last=TIME.max()).row(0)
        is_named = pl.col("given_id").is_in(rows.select(GIVEN_ID.hash()).to_series().implode())
        is_near = TIME.is_between(first - RESAVED_WITHIN, last + RESAVED_WITHIN)
        numbers = set(self._marks.filter(is_named | is_near)["number"].unique())
        return [one for one in loaded if one.number in numbers]

    def _marks_of(self, delivery: Delivery) -> pl.LazyFrame:
        number = pl.lit(delivery.number, pl.Int32)
        return self._records.scan(delivery, "rows").select(GIVEN_ID.hash(), TIME, number=number)
