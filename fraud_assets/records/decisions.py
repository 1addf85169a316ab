"""Records each transaction's one decision: its score, its action, and the values behind them."""

from collections.abc import Sequence, Set
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from fraud_assets.records.journal import Entry, Journal

ID = "transaction_id"
RULINGS = pl.Schema(
    {
        "action": pl.String(),
        "rules": pl.List(pl.String),
        "decided_by": pl.String(),
        "list_entry": pl.Int64(),
        "control_chance": pl.Float64(),
        "needs_review": pl.Boolean(),
        "policy_version": pl.Int32(),
    }
)
BEFORE_POLICIES = {
    "action": pl.when("is_alert").then(pl.lit("review")).otherwise(pl.lit("approve")),
    "rules": pl.lit([]),
    "decided_by": pl.lit("score"),
    "needs_review": pl.col("is_alert"),
    "policy_version": pl.lit(0),
}
"""Format 1 recorded no action. Its decisions had those of a home with nothing configured."""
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
        **RULINGS,
        "is_live": pl.Boolean(),
    }
)
BATCHED = ("model_version", "threshold", "threshold_policy")
"""All the decisions of one batch share these columns."""


class Batch(Entry, frozen=True):
    """A batch's folder also holds scores.parquet and features.parquet, row for row."""

    model_version: int | None
    """Without a model, only the lists and the rules have decided."""
    threshold: float | None
    threshold_policy: str | None = None
    live: tuple[int, int] | None = None
    """If the service made the decisions, these are their first and last numbers in its log."""


class DecisionRecords:
    def __init__(self, folder: Path) -> None:
        self.batches = Journal(
            folder / "decisions", Batch, "its transactions are then scored again"
        )

    def append(self, batch: Batch, scores: pl.DataFrame, features: pl.DataFrame) -> None:
        """Records a batch. `scores` also lists the `deliveries` that each row came from."""
        self.batches.append(batch, {"scores.parquet": scores, "features.parquet": features})

    def find(
        self, transaction_id: str, withdrawn: Set[int], among: Sequence[Batch] | None = None
    ) -> tuple[Batch, dict[str, Any], pl.DataFrame] | None:
        """Returns a transaction's batch, its decision and its row of features."""
        for batch in _by_precedence(self.batches.entries if among is None else among):
            scores = self._scores_in_force(batch, withdrawn).filter(transaction_id=transaction_id)
            if (decision := scores.collect()).height:
                features = self.batches.scan(batch, "features.parquet")
                features = features.filter(transaction_id=transaction_id)
                return batch, decision.row(0, named=True), features.collect()
        return None

    def _scores_in_force(self, batch: Batch, withdrawn: Set[int]) -> pl.LazyFrame:
        """Skips decisions on rows that only forgotten files held: the right row is to come."""
        in_force = pl.col("deliveries").list.eval(~pl.element().is_in(list(withdrawn))).list.any()
        return with_actions(self.batches.scan(batch, "scores.parquet").filter(in_force))

    def scores(self, withdrawn: Set[int], only: pl.LazyFrame | None = None) -> pl.DataFrame:
        return self.scores_of(self.batches.entries, withdrawn, only).drop("batch")

    def scores_since(self, moment: datetime, ids: pl.Series, withdrawn: Set[int]) -> pl.DataFrame:
        """Returns what has been decided since then on these transactions, or by the service."""
        batches = [one for one in self.batches.entries if one.recorded_at >= moment]
        live = (self.batches.scan(one, "scores.parquet") for one in batches if one.live)
        wanted = pl.concat([ids.to_frame(ID).lazy(), *(one.select(ID) for one in live)])
        return self.scores_of(batches, withdrawn, wanted).drop("batch")

    def scores_of(
        self, batches: Sequence[Batch], withdrawn: Set[int], only: pl.LazyFrame | None = None
    ) -> pl.DataFrame:
        """Returns each transaction's decision and its `batch`, in the order of recording."""
        scans = [
            self._scores_in_force(batch, withdrawn)
            .with_columns(
                batch=pl.lit(batch.number, pl.Int32),
                model_version=pl.lit(batch.model_version, pl.Int32),
                threshold=pl.lit(batch.threshold, pl.Float64),
                is_live=batch.live is not None,
                threshold_policy=pl.lit(batch.threshold_policy, pl.String),
                decided_at=pl.coalesce(pl.col("^decided_at$"), batch.recorded_at),
            )
            .select(*SCORES, "batch")
            for batch in _by_precedence(batches)
        ]
        every = pl.concat([pl.LazyFrame(schema=SCORES | {"batch": pl.Int32()}), *scans])
        if only is not None:
            every = every.join(only, on=ID, how="semi", maintain_order="left")
        decided = every.unique("transaction_id", keep="first", maintain_order=True)
        return decided.sort("batch", maintain_order=True).collect()


def with_actions(decisions: pl.LazyFrame) -> pl.LazyFrame:
    """Gives the columns of `RULINGS` to the decisions that lack them."""
    return decisions.with_columns(
        pl.coalesce(pl.col(f"^{name}$"), BEFORE_POLICIES.get(name, pl.lit(None)).cast(dtype)).alias(
            name
        )
        for name, dtype in RULINGS.items()
    )


def _by_precedence(batches: Sequence[Batch]) -> list[Batch]:
    """An answer that the service gave outranks a run's decision, and a model's outranks none."""
    return sorted(batches, key=lambda batch: (batch.live is None, batch.model_version is None))
