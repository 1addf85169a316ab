"""Tells from the control group what the declined payments were, and what cannot be told.

The draw takes declines by score, up to an amount, and lets each through with a recorded chance. The
number and the amounts of the others are known, so only their share of fraud is estimated.
"""

from datetime import date
from typing import NamedTuple

import polars as pl

from fraud_assets.evaluation.shares import Estimate, share_of

WEIGHT, IS_FRAUD, AMOUNT = pl.col("control_weight"), pl.col("is_fraud"), pl.col("amount")
IS_CONTROL = pl.col("control_chance").is_not_null() & (WEIGHT > 0)
IS_DRAWN = pl.col("control_chance").is_not_null() & (WEIGHT == 0)
"""Such a payment had a chance of being in the control group, and was declined."""


class Flags(NamedTuple):
    """Says what is known of the flagged payments of a period."""

    rows: pl.DataFrame
    """These are the labelled decisions, with weights that add up to the declines as they were."""
    precision: tuple[float, float] | None
    """Where payments were stopped, the precision of all flags lies in this range."""
    control: int
    drawn: int


def flags_of(decisions: pl.DataFrame) -> Flags:
    drawn = decisions.filter(IS_DRAWN).height
    seen, unseen = (
        decisions.filter(~IS_DRAWN, test) for test in (IS_FRAUD.is_not_null(), IS_FRAUD.is_null())
    )
    control, flagged = seen.filter(IS_CONTROL), seen.filter("is_alert")
    share = share_of(control, IS_FRAUD, WEIGHT, among=drawn)
    caught, unknown = flagged.filter(IS_FRAUD).height, unseen.filter("is_alert").height
    total = flagged.height + drawn + unknown
    precision = None
    if drawn or unknown:
        low, high = caught + drawn * share.low, caught + drawn * share.high + unknown
        precision = low / total, high / total
    scaled = 1 + drawn * WEIGHT / WEIGHT.filter(IS_CONTROL).sum()
    rows = seen.with_columns(control_weight=pl.when(IS_CONTROL).then(scaled).otherwise(WEIGHT))
    if control.is_empty():
        return Flags(rows, precision, 0, 0)
    return Flags(rows, precision, control.height, drawn)


class PreventedLosses(NamedTuple):
    """Holds the one row of the table `prevented_losses`."""

    first_day: date | None
    last_day: date | None
    stopped: int
    stopped_amount: float
    prevented: float | None
    prevented_low: float | None
    prevented_high: float | None
    unseen: int
    unseen_amount: float
    control_payments: int
    control_frauds: int
    control_cost: float


def prevented_losses(interventions: pl.DataFrame) -> PreventedLosses:
    """Adds the stopped payments that are known frauds to what the control group says of others."""
    stopped, control = interventions.filter("is_stopped"), interventions.filter(IS_CONTROL)
    is_estimated = IS_DRAWN & pl.lit(control["amount"].sum() > 0)
    rest = stopped.filter(~is_estimated)
    unseen, known = rest.filter(IS_FRAUD.is_null()), float(rest.filter(IS_FRAUD)["amount"].sum())
    value, low, high = _prevented_by_draw(interventions.filter(is_estimated), control)
    is_told = unseen.height < stopped.height
    first_day, last_day = interventions.select(first=pl.min("day"), last=pl.max("day")).row(0)
    return PreventedLosses(
        first_day=first_day,
        last_day=last_day,
        stopped=stopped.height,
        stopped_amount=float(stopped["amount"].sum()),
        prevented=known + (value or 0) if is_told else None,
        prevented_low=known + low if is_told else None,
        prevented_high=known + high if is_told else None,
        unseen=unseen.height,
        unseen_amount=float(unseen["amount"].sum()),
        control_payments=control.height,
        control_frauds=int(control["is_fraud"].sum()),
        control_cost=float(control["loss"].sum()),
    )


def _prevented_by_draw(drawn: pl.DataFrame, control: pl.DataFrame) -> Estimate:
    """A decline that the issuer approved after all has prevented nothing, and its loss is known."""
    asked, lost = float(drawn["amount"].sum()), float(drawn["loss"].sum())
    most = float(drawn.filter("is_stopped")["amount"].sum())
    count = asked**2 / (drawn["amount"].dot(drawn["amount"]) or 1)
    share = share_of(
        control.filter(AMOUNT > 0), pl.col("loss") / AMOUNT, WEIGHT * AMOUNT, among=count
    )
    return Estimate(*(min(max((one or 0) - lost, 0), most) for one in share.times(asked)))
