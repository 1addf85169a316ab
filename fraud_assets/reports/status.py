"""Defines what the pages and a run's summary show about a home."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from fraud_assets.features.wording import Wording
from fraud_assets.modeling.model import Training
from fraud_assets.monitoring.outcomes import DecisionResults
from fraud_assets.settings import Settings

USUAL_ALONE_SHARE = 0.1
"""If more of the clearings have no authorisation, the two are probably not being linked."""


class Note(NamedTuple):
    is_fine: bool
    text: str
    is_judged: bool = True


@dataclass(frozen=True)
class Counts:
    transactions: int
    first_at: datetime | None
    now_at: datetime | None
    reversals: int
    matched_reversals: int
    multi_swipes: int
    declines: int
    unanswered: int
    refunds: int
    clearings: int
    matched_clearings: int
    frauds: int
    genuine: int
    not_known: int
    eventual_frauds: int
    """This counts by the final labels, some of which are not known yet."""
    fraud_rate: float | None
    unmatched_reports: int
    ambiguous_reports: int
    stray_dates: int
    reused_ids: int

    def remarks(self) -> list[Note]:
        """Returns notes on what the counts of rows and labels do not show."""
        remarks = (
            (
                self.stray_dates,
                False,
                "transactions are dated far from all the others, and lie outside this period.",
            ),
            (
                self.reused_ids,
                True,
                "transactions came with the id of another, so their own ends in `~` and a code.",
            ),
            (
                alone := self.clearings - self.matched_clearings,
                alone <= USUAL_ALONE_SHARE * self.clearings,
                "clearings have no authorisation, and count as purchases. That is right for those "
                "of earlier days, or made offline. Else check `original_id` in fraud.toml.",
            ),
            (
                self.unanswered,
                True,
                "live transactions have no response yet, and so no label by silence. Send "
                "theirs to `POST /outcomes`, or load an export of them.",
            ),
            (self.unmatched_reports, True, "reports match no transaction yet."),
            (
                self.ambiguous_reports,
                False,
                "reports name an id that several transactions came with, and so label none. Map "
                "`occurred_at` under [labels.columns], or give the ids of `matched_reports`.",
            ),
        )
        return [Note(is_fine, f"{count:,} {text}") for count, is_fine, text in remarks if count]


@dataclass(frozen=True)
class ModelStatus:
    is_champion: bool
    metrics: dict[str, Any]
    """This is the model's row of the table `evaluation`."""
    comparison: pl.DataFrame
    scored: pl.DataFrame
    training: Training
    importances: list[tuple[str, Wording, float]]
    """Each entry is a feature's name, wording and share, the greatest first."""
    method: str
    threshold: float
    policy: str
    settings: dict[str, Any]
    code_version: str
    files: int


@dataclass(frozen=True)
class Status:
    is_built_in: bool
    counts: Counts
    data_notes: list[Note]
    model_notes: list[Note]
    is_model_judged: bool
    decisions: DecisionResults
    promotions: pl.DataFrame
    model: ModelStatus | None
    days: pl.DataFrame
    investigations: list[str]
    """These tell of the suspected breaches, and of the last week's attacks."""
    report_delays: pl.Series
    alerts: pl.DataFrame
    """Only the newest alerts are listed."""


@dataclass(frozen=True)
class DataStatus:
    counts: Counts
    start: datetime
    """The transactions before this time are left out of all but the counts."""
    columns: pl.DataFrame
    rows: pl.DataFrame
    """These are the cleaned transactions, or an even sample, with their labels as of now."""
    repeat_gaps: pl.Series
    settings: Settings
    deliveries: pl.DataFrame
