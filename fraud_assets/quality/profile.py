"""Describes the columns of the user's files."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

SOURCES = {
    "name": pl.String(),
    "stored_as": pl.String(),
    "rows": pl.Int64(),
    "nulls": pl.Int64(),
    "distinct": pl.Int64(),
}


def profile_columns(sources: Sequence[Mapping[str, Any]], rows: pl.DataFrame) -> pl.DataFrame:
    """`sources` has the counts of each column of each file; `rows` are the cleaned transactions.

    A column that is not stored has counts only. Its values were never kept, so its distinct ones
    are those of the file that had most.
    """
    columns = pl.DataFrame(sources, SOURCES).group_by("name", maintain_order=True)
    totals = columns.agg(pl.last("stored_as"), pl.sum("rows", "nulls"), pl.max("distinct"))
    stored = [
        rows[name] for name in totals["stored_as"].drop_nulls().unique() if name in rows.columns
    ]
    ranges = pl.DataFrame(
        [(one.name, one.drop_nulls().n_unique(), *_range(one)) for one in stored],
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


def _range(column: pl.Series) -> list[str | None]:
    ends = (column.min(), column.max())
    return [
        None if end is None else f"{end:.10g}" if isinstance(end, float) else str(end)
        for end in ends
    ]
