"""Finds the few loaded files that a new one could repeat, so that the others stay unread."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from fraud_assets.ingest.overlap import RESAVED_WITHIN
from fraud_assets.ingest.reused_ids import GIVEN_ID
from fraud_assets.records.deliveries import Delivery, DeliveryRecords

TIME = pl.col("occurred_at")
AFTER_EVERY_SUFFIX = "~g"


class Range(NamedTuple):
    low: Any
    high: Any

    def meets(self, others: Sequence["Range | None"]) -> bool:
        """A range that is not known may be any."""
        return any(not one or (one.low <= self.high and self.low <= one.high) for one in others)


class Extent(NamedTuple):
    """Holds the ranges that a Parquet file's footer gives, for each group of its rows."""

    ids: list[Range | None]
    times: list[Range | None]


class Neighbours:
    """Reads a file's ids only if they span those of a new file, and at most once in a run."""

    def __init__(self, records: DeliveryRecords) -> None:
        self._records = records
        self._extents: dict[int, Extent] = {}
        self._hashed_ids: dict[int, pl.DataFrame] = {}

    def of(self, rows: pl.DataFrame, loaded: Sequence[Delivery]) -> list[Delivery]:
        """Returns those of the `loaded` files that share an id or a period with `rows`."""
        if rows.is_empty():
            return []
        loaded = [one for one in loaded if one.rows_accepted]
        first, last = rows.select(first=TIME.min(), last=TIME.max()).row(0)
        times = Range(first - RESAVED_WITHIN, last + RESAVED_WITHIN)
        given = rows.select(GIVEN_ID).to_series()
        ids = Range(given.min(), (given + AFTER_EVERY_SUFFIX).max())
        numbers = {one.number for one in loaded if times.meets(self._extent(one).times)}
        others = (one for one in loaded if one.number not in numbers)
        numbers |= self._holding(given, [one for one in others if ids.meets(self._extent(one).ids)])
        return [one for one in loaded if one.number in numbers]

    def _holding(self, given: pl.Series, files: Sequence[Delivery]) -> set[int]:
        """Returns the numbers of the files that hold any of these ids."""
        if not files:
            return set()
        unread = {
            one.number: self._records.scan(one, "rows").select(GIVEN_ID.hash(), number=one.number)
            for one in files
            if one.number not in self._hashed_ids
        }
        self._hashed_ids.update(zip(unread, pl.collect_all(unread.values()), strict=True))
        known = pl.concat(self._hashed_ids[one.number] for one in files)
        return set(
            known.filter(pl.col("given_id").is_in(given.hash().implode()))["number"].unique()
        )

    def _extent(self, delivery: Delivery) -> Extent:
        from pyarrow.parquet import read_metadata

        if delivery.number not in self._extents:
            path = self._records.accepted.folder_of(delivery.number) / "rows.parquet"
            with path.open("rb") as file:
                footer = read_metadata(file)
            self._extents[delivery.number] = Extent(
                _ranges(footer, "transaction_id"), _ranges(footer, "occurred_at")
            )
        return self._extents[delivery.number]


def _ranges(footer: Any, column: str) -> list[Range | None]:
    place = footer.schema.names.index(column)
    found = (footer.row_group(n).column(place).statistics for n in range(footer.num_row_groups))
    return [Range(one.min, one.max) if one and one.has_min_max else None for one in found]
