"""Decides which rows and labels a model may see at a given time."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.settings import Settings
from fraud_assets.settings.section import spell_duration

TIME, IS_FRAUD, REPORTED_AT = pl.col("occurred_at"), pl.col("is_fraud"), pl.col("fraud_reported_at")
IS_COVERED = pl.col("is_covered")
"""An uncovered row has a label only if it was reported or reviewed, which would bias any result."""
EVALUATION_DAYS = timedelta(days=7)
INSTANT = timedelta(microseconds=1)
# Evaluation usually takes the first share of the usable days, and at most the second.
EVALUATION_SHARE, WIDEST_SHARE = 0.2, 0.4
MIN_FRAUDS = 20
"""It takes at least this many frauds to fit a model, or to tell two models apart."""
WANTED_CARDS = 8
"""Frauds come in bursts, and the gate's evidence is in the number of cards that had any."""


class TooLittleData(FraudError):
    """Too little data is no fault: a model follows once more labels are in."""


@dataclass(frozen=True)
class Window:
    """A window runs from `start` up to, but not including, `end`."""

    start: datetime
    end: datetime

    def holds(self) -> pl.Expr:
        return TIME.is_between(self.start, self.end, closed="left")

    def split(self, length: timedelta) -> list["Window"]:
        count = math.ceil((self.end - self.start) / length)
        starts = (self.start + n * length for n in range(count))
        return [Window(start, min(start + length, self.end)) for start in starts]


def label_at(moment: datetime) -> pl.Expr:
    """Returns each training row's label as it was believed at that moment, or null if unknown."""
    earlier = pl.col("earlier_labels").list.filter(pl.element().struct["known_at"] <= moment)
    believed = earlier.list.last().struct["is_fraud"]
    return (
        pl.when(pl.col("known_at") <= moment).then(IS_FRAUD).otherwise(believed).alias("is_fraud")
    )


def training_window(as_of: datetime, settings: Settings) -> Window:
    """Returns the `train_days` whose labels are in, and the newer days up to `as_of`."""
    return Window(as_of - settings.label_delay - timedelta(days=settings.train_days), as_of)


def labelled_span(rows: pl.DataFrame, now: datetime, settings: Settings) -> Window:
    """Returns the period whose labels are in by `now`. It ends early if reports have stalled."""
    if rows.is_empty():
        raise TooLittleData("There are no transactions to train on.")
    is_in = IS_COVERED & label_at(now).not_() & (now - settings.label_delay >= TIME)
    first, last = rows.select(
        first=TIME.filter(IS_COVERED).min(), last=TIME.filter(is_in).max()
    ).row(0)
    if last is None or last - first <= settings.label_delay:
        delay = spell_duration(settings.label_delay)
        frauds = rows.select(label_at(now).sum()).item()
        raise TooLittleData(
            f"Too few frauds to train: {MIN_FRAUDS} are needed, and of the {frauds:,} known so far "
            f"none can be used yet. Labels take {delay} (`label_delay`), so training needs "
            "labelled transactions over twice that long. Load more history, or fraud reports. If "
            "the reports are complete from before the first one, set `reports_from` under [labels]."
        )
    return Window(first, last + INSTANT)


def evaluation_window(rows: pl.DataFrame, now: datetime, settings: Settings) -> Window:
    """Returns the newest days whose labels are in, widened if they hold too few frauds."""
    span = labelled_span(rows, now, settings)
    usable = span.end - span.start - settings.label_delay
    start = span.end - min(EVALUATION_DAYS, usable * EVALUATION_SHARE)
    frauds = rows.filter(span.holds(), IS_COVERED, label_at(now))
    frauds = frauds.sort(TIME, "card_id", descending=True)
    if frauds.height:
        card = pl.col("card_id")
        cards = frauds.select((card.is_first_distinct() | card.is_null()).cum_sum()).to_series()
        for_cards = min((cards < WANTED_CARDS).sum() + 1, frauds.height // 2)
        wanted = max(min(max(MIN_FRAUDS, for_cards), frauds.height - MIN_FRAUDS), 1)
        oldest = frauds["occurred_at"][int(wanted) - 1]
        start = max(min(start, oldest), span.end - usable * WIDEST_SHARE)
    return Window(start.replace(microsecond=0), span.end)


def usual_evaluation_window(rows: pl.DataFrame, now: datetime, settings: Settings) -> Window | None:
    """Returns the `evaluation_window` if the newest `rows` show that no older one could move it."""
    try:
        span = labelled_span(rows, now, settings)
    except TooLittleData:
        return None
    week = Window(span.end - EVALUATION_DAYS, span.end)
    cards = rows.filter(week.holds(), IS_COVERED, label_at(now))["card_id"]
    is_long = (span.end - span.start - settings.label_delay) * EVALUATION_SHARE >= EVALUATION_DAYS
    different = cards.drop_nulls().n_unique() + cards.null_count()
    is_enough = len(cards) >= MIN_FRAUDS and different >= WANTED_CARDS
    return evaluation_window(rows, now, settings) if is_long and is_enough else None
