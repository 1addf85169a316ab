"""What there is to say about a home."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Counts:
    transactions: int
    first_at: datetime | None
    now_at: datetime | None
    reversals: int
    matched_reversals: int
    multi_swipes: int
    frauds: int
    genuine: int
    not_known: int
    eventual_frauds: int
    """By the final labels, some of which are not known yet."""
    unmatched_reports: int


@dataclass(frozen=True)
class ModelStatus:
    is_champion: bool
    metrics: dict[str, Any]
    """Its row of `evaluation`."""
    comparison: pl.DataFrame
    scored: pl.DataFrame


@dataclass(frozen=True)
class Status:
    is_built_in: bool
    counts: Counts
    deliveries: pl.DataFrame
    refused: pl.DataFrame
    training_note: str
    verdicts: pl.DataFrame
    model: ModelStatus | None
    days: pl.DataFrame
    alerts: pl.DataFrame
    """The newest."""
