"""The records of decisions: each transaction's one score, with the feature values behind it."""

from collections.abc import Set
from pathlib import Path

import polars as pl

from fraud_assets.storage.journal import Entry, Journal

SCORES = pl.Schema(
    {
        "transaction_id": pl.String(),
        "score": pl.Float64(),
        "is_alert": pl.Boolean(),
        "reasons": pl.List(pl.String),
        "model_version": pl.Int32(),
        "threshold": pl.Float64(),
        "decided_at": pl.Datetime("us"),
    }
)


class Batch(Entry, frozen=True):
    """Beside it lie scores.parquet and features.parquet, row for row."""

    model_version: int
    threshold: float


class DecisionRecords:
    def __init__(self, folder: Path) -> None:
        self.batches = Journal(folder / "decisions", Batch)

    def append(self, batch: Batch, scores: pl.DataFrame, features: pl.DataFrame) -> None:
        """`scores` also names the `delivery` that each scored row came from."""
        self.batches.append(batch, {"scores.parquet": scores, "features.parquet": features})

    def scores(self, withdrawn: Set[int]) -> pl.DataFrame:
        """A decision on a row of a forgotten file is void, so that the right row can be scored."""
        scans = [
            self.batches.scan(batch, "scores.parquet")
            .filter(~pl.col("delivery").is_in(withdrawn))
            .with_columns(
                model_version=batch.model_version,
                threshold=batch.threshold,
                decided_at=batch.recorded_at,
            )
            .select(SCORES.names())
            for batch in self.batches.entries
        ]
        return pl.concat([pl.LazyFrame(schema=SCORES), *scans]).collect()
