"""Treats earlier declines as attempts, and not as spending.

A row's own response is not known when it is scored, so the row itself always counts as spending.
"""

import math
from collections.abc import Iterator

import polars as pl

from fraud_assets.features.feature import Feature
from fraud_assets.features.timeline import DAY, Timeline

WINDOWS = {"10m": ("10 minutes", 600), "1d": ("day", DAY)}
IS_DECLINED = pl.col("is_declined").fill_null(False)
DECLINES = IS_DECLINED.cast(pl.Int32)


class Spending:
    """Aggregates as its timeline does, but without the earlier rows that were declined."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.has_responses = "is_declined" in timeline.rows.columns
        self.is_spent = ~IS_DECLINED if self.has_responses else None

    def count(self, window: int) -> pl.Expr:
        attempts = self.timeline.count(window)
        return attempts - self._of_earlier(DECLINES, window) if self.has_responses else attempts

    def sum(self, integers: pl.Expr, window: int) -> pl.Expr:
        total = self.timeline.sum(integers, window)
        return (
            total - self._of_earlier(integers * DECLINES, window) if self.has_responses else total
        )

    def max(self, column: str, window: int) -> pl.Expr:
        if not self.has_responses:
            return self.timeline.max(column, window)
        if (spent := f"spent_{column}") not in self.timeline.rows.columns:
            self.timeline.add(**{spent: pl.when(IS_DECLINED).then(-math.inf).otherwise(column)})
        return pl.max_horizontal(self.timeline.max(spent, window), column)

    def if_spent(self, value: pl.Expr) -> pl.Expr:
        """Is null on a decline, and so is only for what later rows read."""
        return pl.when(~IS_DECLINED).then(value) if self.has_responses else value

    def features(self, subject: str) -> Iterator[Feature]:
        for suffix, (span, window) in WINDOWS.items() if self.has_responses else ():
            yield Feature(
                f"{subject}_declines_{suffix}",
                f"this {subject} had {{}} declines in the last {span}",
                self._of_earlier(DECLINES, window),
                pl.Int32,
                reads=("response",),
            )

    def _of_earlier(self, integers: pl.Expr, window: int) -> pl.Expr:
        return self.timeline.sum(integers, window) - integers
