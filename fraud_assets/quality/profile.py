"""Describes the columns of the user's files."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import polars as pl

SOURCES = {
    "name": pl.String(),
    "stored_as": pl.String(),
    "rows": pl.Int64(),
    "nulls": pl.Int64(),
    "distinct": pl.Int64(),
}


def profile_columns(sources: Sequence[Mapping[str, Any]], stored: pl.DataFrame) -> pl.DataFrame:
    """Profiles each source column from the counts in `sources` and the ranges in `stored`.

    A column that is not stored has counts only. Its values were never kept, so its count of
    distinct values is that of the file that had most.
    """
    columns = pl.DataFrame(sources, SOURCES).group_by("name", maintain_order=True)
    totals = columns.agg(pl.last("stored_as"), pl.sum("rows", "nulls"), pl.max("distinct"))
    ranges = pl.DataFrame(
        [
            (name, one["distinct"], _spelt(one["smallest"]), _spelt(one["largest"]))
            for name, one in stored.row(0, named=True).items()
        ],
        {"stored_as": pl.String, "exact": pl.Int64, "smallest": pl.String, "largest": pl.String},
        orient="row",
    )
    return totals.join(ranges, on="stored_as", how="left", maintain_order="left").select(
        source_column="name",
        stored_as="stored_as",
        null_share=pl.col("nulls") / pl.col("rows"),
        distinct_values=pl.coalesce("exact", "distinct"),
        smallest="smallest",
        largest="largest",
    )


def _spelt(value: object) -> str | None:
    if isinstance(value, float | Decimal):
        return f"{float(value):.10g}"
    return None if value is None else str(value)
