"""The records of decisions: each transaction's one score, with the feature values behind it."""

from collections.abc import Set
from pathlib import Path
from typing import Any

import polars as pl

from fraud_assets.records.journal import Entry, Journal

SCORES = pl.Schema(
    {
        "transaction_id": pl.String(),
        "score": pl.Float64(),
        "is_alert": pl.Boolean(),
        "reasons": pl.List(pl.String),
        "model_version": pl.Int32(),
        "threshold": pl.Float64(),
        "threshold_policy": pl.String(),
        "decided_at": pl.Datetime("us"),
    }
)
BATCHED = ("model_version", "threshold", "threshold_policy")
"""The decisions of one batch share these."""


class Batch(Entry, frozen=True):
    """Beside it lie scores.parquet and features.parquet, row for row."""

    model_version: int
    threshold: float
    threshold_policy: str | None = None
    live: tuple[int, int] | None = None
    """If the service made them: as in their delivery."""


class DecisionRecords:
    def __init__(self, folder: Path) -> None:
        self.batches = Journal(
            folder / "decisions", Batch, "its transactions are then scored again"
        )

    def append(self, batch: Batch, scores: pl.DataFrame, features: pl.DataFrame) -> None:
        """`scores` also lists the `deliveries` that each scored row came from."""
        self.batches.append(batch, {"scores.parquet": scores, "features.parquet": features})

    def find(
        self, transaction_id: str, withdrawn: Set[int]
    ) -> tuple[Batch, dict[str, Any], pl.DataFrame] | None:
        """A transaction's decision, and its row of features."""
        for batch in self._by_precedence():
            decision = (
                self._registry(batch, withdrawn).filter(transaction_id=transaction_id).collect()
            )
            if decision.height:
                features = self.batches.scan(batch, "features.parquet")
                return (
                    batch,
                    decision.row(0, named=True),
                    features.filter(transaction_id=transaction_id).collect(),
                )
        return None

    def _registry(self, batch: Batch, withdrawn: Set[int]) -> pl.LazyFrame:
        """A decision on a row that only forgotten files held is void: the right row is to come."""
        in_force = pl.col("deliveries").list.eval(~pl.element().is_in(list(withdrawn))).list.any()
        return self.batches.scan(batch, "scores.parquet").filter(in_force)

    def scores(self, withdrawn: Set[int]) -> pl.DataFrame:
        scans = [
            self._registry(batch, withdrawn)
            .with_columns(
                model_version=batch.model_version,
                threshold=batch.threshold,
                threshold_policy=pl.lit(batch.threshold_policy, pl.String),
                decided_at=pl.coalesce(pl.col("^decided_at$"), batch.recorded_at),
            )
            .select(SCORES.names())
            for batch in self._by_precedence()
        ]
        every = pl.concat([pl.LazyFrame(schema=SCORES), *scans])
        return every.unique("transaction_id", keep="first", maintain_order=True).collect()

    def _by_precedence(self) -> list[Batch]:
        """A run and the service may score a row at the same time. The answer given stands."""
        return sorted(self.batches.entries, key=lambda batch: batch.live is None)
