"""The records of decisions: each transaction's one score, with the feature values behind it."""

from collections.abc import Set
from pathlib import Path
from typing import Any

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

    def find(
        self, transaction_id: str, withdrawn: Set[int]
    ) -> tuple[Batch, dict[str, Any], pl.DataFrame] | None:
        """A transaction's decision, and its row of features."""
        for batch in reversed(self.batches.entries):
            decision = (
                self._standing(batch, withdrawn).filter(transaction_id=transaction_id).collect()
            )
            if decision.height:
                features = self.batches.scan(batch, "features.parquet")
                return (
                    batch,
                    decision.row(0, named=True),
                    features.filter(transaction_id=transaction_id).collect(),
                )
        return None

    def _standing(self, batch: Batch, withdrawn: Set[int]) -> pl.LazyFrame:
        """A decision on a row of a forgotten file is void, so that the right row can be scored."""
        return self.batches.scan(batch, "scores.parquet").filter(
            ~pl.col("delivery").is_in(withdrawn)
        )

    def scores(self, withdrawn: Set[int]) -> pl.DataFrame:
        scans = [
            self._standing(batch, withdrawn)
            .with_columns(
                model_version=batch.model_version,
                threshold=batch.threshold,
                decided_at=batch.recorded_at,
            )
            .select(SCORES.names())
            for batch in self.batches.entries
        ]
        return pl.concat([pl.LazyFrame(schema=SCORES), *scans]).collect()
