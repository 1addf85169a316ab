"""Estimates how likely it is that a fraud of a given age has been reported."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.windows import MIN_FRAUDS, REPORTED_AT, TIME


@dataclass(frozen=True)
class ReportDelays:
    """Holds Lynden-Bell's estimate, which allows for slow reports that have yet to come."""

    newest_report: datetime
    """Ages count up to this report, so a stalled feed vouches for no later transaction."""
    seconds: Floats
    shares: Floats
    """Each share of the frauds that are ever reported takes at most the matching `seconds`."""

    @classmethod
    def of(cls, frauds: pl.DataFrame) -> Self:
        frauds = frauds.sort(REPORTED_AT)
        newest: datetime = frauds["fraud_reported_at"][-1]
        # Reports with one date came in one batch, and may have been ready since the one before.
        frauds = frauds.with_columns(before=REPORTED_AT.shift())
        batch_before = pl.col("before").first().over(REPORTED_AT).fill_null(TIME)
        ready_at = pl.when(REPORTED_AT.is_duplicated()).then(batch_before).otherwise(REPORTED_AT)
        delays, ages = frauds.select(
            delay=(ready_at - TIME).dt.total_seconds().clip(0),
            age=(newest - TIME).dt.total_seconds().clip(0).sort(),
        )
        seconds, counts = np.unique(delays, return_counts=True)
        as_fast = counts.cumsum()
        # These frauds took at most this long, and are old enough to show a delay of this length.
        comparable = as_fast - np.searchsorted(ages, seconds)
        # The oldest few frauds alone must not decide that most reports are still to come.
        comparable = np.maximum(comparable, np.minimum(as_fast, MIN_FRAUDS))
        faster = 1 - counts / comparable
        return cls(newest, seconds, np.append(faster[:0:-1].cumprod()[::-1], 1))

    def share_reported(self, times: pl.Series) -> Floats:
        """Returns the chance that a fraud at each of these times has been reported by now."""
        ages = (self.newest_report - times).dt.total_seconds()
        return np.append(0, self.shares)[np.searchsorted(self.seconds, ages, "right")]
