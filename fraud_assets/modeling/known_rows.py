"""What a model may learn from at a given time: which rows, with which labels and weights."""

from datetime import datetime, timedelta

import polars as pl

from fraud_assets.modeling.report_delays import ReportDelays
from fraud_assets.modeling.windows import (
    IS_COVERED,
    IS_FRAUD,
    MIN_FRAUDS,
    REPORTED_AT,
    TIME,
    TooLittleData,
    label_at,
    training_window,
)
from fraud_assets.settings import Settings

AWAITS_REPORTS = pl.col("awaits_reports")
LABELLING = ("known_at", "earlier_labels", "is_covered", "fraud_reported_at", "awaits_reports")
BURST = timedelta(hours=12)
"""A thief's payments with one card seldom lie further apart."""


def known_rows(rows: pl.DataFrame, as_of: datetime, settings: Settings) -> pl.DataFrame:
    """Rows of the training set with `is_fraud` as of then, and the `label_certainty` of that."""
    labels = _labels(rows, as_of, settings)
    known = rows.drop(LABELLING).with_columns(labels).filter(pl.col("label_certainty") > 0)
    frauds = known["is_fraud"].sum()
    if min(frauds, known.height - frauds) < MIN_FRAUDS:
        raise TooLittleData(
            f"Too few frauds to train: {MIN_FRAUDS} are needed, and as many genuine transactions. "
            f"The days before {as_of:%Y-%m-%d %H:%M} hold {frauds:,} known frauds among "
            f"{known.height:,} labelled transactions. Load more history, or fraud reports."
        )
    return known


def _labels(rows: pl.DataFrame, as_of: datetime, settings: Settings) -> pl.DataFrame:
    """A row without a report counts as genuine by the chance that its report would have come.

    Of young rows, only that share of the frauds is known, so both classes shrink alike.
    """
    rows = rows.select(TIME, "card_id", *LABELLING, label_at(as_of))
    is_seen = training_window(as_of, settings).holds()
    is_due = as_of - settings.label_delay > TIME
    is_reported = (as_of >= REPORTED_AT).fill_null(False)
    certainty = (is_due & IS_COVERED & IS_FRAUD.is_not_null()).cast(pl.Float64)
    reported = rows.filter(is_seen, AWAITS_REPORTS, is_reported)
    if reported.height >= MIN_FRAUDS:
        share = pl.Series(ReportDelays.of(reported).share_reported(rows["occurred_at"]))
        is_open = share.is_between(0, 1, closed="none") & rows["is_fraud"].ne_missing(True)
        certainty = (
            pl.when(~AWAITS_REPORTS)
            .then(certainty)
            .when(is_reported)
            .then(1)
            # Only alerts are reviewed, so their frauds would be known sooner than any others.
            .when(IS_FRAUD & ~is_due)
            .then(0)
            .when(_is_rest_of_burst(rows, is_open, reported))
            .then(0)
            .otherwise(share)
        )
    return rows.select(IS_FRAUD.fill_null(False), label_certainty=certainty * is_seen)


def _is_rest_of_burst(rows: pl.DataFrame, is_open: pl.Series, frauds: pl.DataFrame) -> pl.Series:
    """Hours from a reported fraud on its card, a row's own report is likely still to come.

    Where such rows outnumber the frauds, the cards are merely busy, and none is marked.
    """
    nearest = rows.select(TIME, "card_id").join_asof(
        frauds.select(TIME, "card_id", is_near=True).drop_nulls(),
        on="occurred_at",
        by="card_id",
        strategy="nearest",
        tolerance=BURST,
        check_sortedness=False,
    )
    is_rest = is_open & nearest["is_near"].fill_null(False)
    return is_rest & (is_rest.sum() < frauds.height)
