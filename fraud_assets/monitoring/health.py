"""Checks the monitoring tables for signs that a person is needed."""

import math
from datetime import timedelta
from statistics import median
from typing import NamedTuple

import polars as pl

from fraud_assets.modeling.windows import MIN_FRAUDS
from fraud_assets.monitoring.outcomes import IS_JUDGED, judged_days
from fraud_assets.settings import Settings
from fraud_assets.settings.section import spell_duration

DESCRIPTIONS = {
    "freshness": "The newest transaction is no older than `max_data_age`.",
    "volume": "The newest whole days have from half to twice their weekday's usual transactions.",
    "null_rates": "No column is empty in 20 points more of the newest day's rows than before.",
    "label_delay": "At most a fifth of fraud reports take longer than `label_delay`.",
    "label_feed": "No day's labels are more than a week overdue.",
    "report_gaps": "The fraud reports have no long gap.",
    "drift": "Neither the score nor a feature has moved past `drift_threshold` since training.",
    "alert_rate": "The newest whole day has at most three times the usual alerts.",
    "performance": "The newest precision and recall are at least two thirds of the earlier ones.",
}
DATA_CHECKS = ("freshness", "volume", "null_rates", "label_delay", "label_feed", "report_gaps")
DAY = timedelta(days=1)
MOST_OVERDUE_DAYS = 7
MOST_UNSEEN = 0.25
"""With more stopped payments for each known flag, the known ones say too little of the whole."""


class HealthCheck(NamedTuple):
    name: str
    passed: bool
    message: str
    observed: float | None = None


def freshness(age: timedelta | None, settings: Settings) -> HealthCheck:
    if age is None:
        return HealthCheck(
            "freshness", True, "Freshness is judged once there are files of your own."
        )
    passed = age <= settings.max_data_age
    message = f"The newest transaction is {age / DAY:,.1f} days old."
    return HealthCheck(
        "freshness", passed, message + ("" if passed else " Are files still arriving?"), age / DAY
    )


def volume(days: pl.DataFrame) -> HealthCheck:
    counts = dict(days.select("day", "transactions").rows())
    check = _too_early("volume")
    for day in list(counts)[-3:]:
        alike = [counts[past] for weeks in range(1, 5) if (past := day - 7 * weeks * DAY) in counts]
        if len(alike) >= 2:
            found, usual = counts[day], median(alike)
            passed = usual / 2 <= found <= usual * 2 or _is_chance(found, usual)
            message = f"{day} has {found:,} transactions; {usual:,.0f} are usual on a {day:%A}."
            check = HealthCheck("volume", passed, message, found)
            if not passed:
                break
    return check


def null_rates(rates: pl.DataFrame, days: pl.DataFrame) -> HealthCheck:
    busy = days.filter(pl.col("transactions") >= 20)["day"].tail(29)
    if len(busy) < 2:
        return _too_early("null_rates")
    share = pl.col("null_share")
    changes = (
        rates.filter(pl.col("day").is_in(busy.implode()))
        .sort("day")
        .group_by("column_name")
        .agg(now=share.last(), before=share.head(pl.len() - 1).median())
        .sort(pl.col("before") - pl.col("now"), "column_name")
    )
    column, now, before = changes.row(0)
    if now - before <= 0.2:
        return HealthCheck("null_rates", True, "No column has become emptier.", now - before)
    message = (
        f"{column} is empty in {now:.0%} of the rows of {busy[-1]}, against {before:.0%} before."
    )
    return HealthCheck("null_rates", False, message, now - before)


def label_delay(days_to_report: pl.Series, settings: Settings) -> HealthCheck:
    if len(days_to_report) < MIN_FRAUDS:
        return HealthCheck(
            "label_delay", True, "There are too few fraud reports to tell how long they take."
        )
    late = float((days_to_report > settings.label_delay / DAY).sum()) / len(days_to_report)
    half, most = (days_to_report.quantile(share) or 0 for share in (0.5, 0.9))
    message = (
        f"Half of the fraud reports come within {half:.1f} days; {late:.0%} take longer than "
        f"`label_delay` ({spell_duration(settings.label_delay)})."
    )
    if late > 0.2:
        message += f' Models learn those frauds as genuine: set label_delay = "{math.ceil(most)}d".'
    return HealthCheck("label_delay", late <= 0.2, message, late)


def label_feed(days: pl.DataFrame, settings: Settings) -> HealthCheck:
    labelled = days.filter(IS_JUDGED, pl.col("transactions") > 0)["day"]
    if labelled.is_empty():
        return _too_early("label_feed")
    overdue = max((days["day"][-1] - labelled[-1] - settings.label_delay) / DAY, 0)
    passed = overdue <= MOST_OVERDUE_DAYS
    advice = "" if passed else " Are fraud reports still arriving?"
    return HealthCheck(
        "label_feed", passed, f"Labels are in up to {labelled[-1]}.{advice}", overdue
    )


def report_gaps(gaps: pl.DataFrame) -> HealthCheck:
    periods = " and ".join(f"from {start:%Y-%m-%d} to {end:%Y-%m-%d}" for start, end in gaps.rows())
    message = (
        f"The fraud reports seem to be missing {periods}, so those days have no labels. Load them."
        if periods
        else "The fraud reports have no gap."
    )
    return HealthCheck("report_gaps", not periods, message, gaps.height)


def drift(indices: pl.DataFrame, settings: Settings) -> HealthCheck:
    newest = indices.filter(pl.col("day") == pl.max("day")).sort("psi", "feature", descending=True)
    if newest.is_empty():
        return _too_early("drift")
    moved = newest.filter(pl.col("psi") > settings.drift_threshold)
    named = ", ".join(f"{name} ({psi:.2f})" for _, name, psi in moved.head(5).rows())
    message = (
        f"The week to {newest['day'][0]} differs from the training period in: {named}."
        if named
        else f"No drift: the greatest index is {newest['psi'][0]:.2f}, of {newest['feature'][0]}."
    )
    return HealthCheck("drift", not named, message, newest["psi"][0])


def alert_rate(days: pl.DataFrame) -> HealthCheck:
    scored = days.filter(pl.col("scored") > 0).tail(29)
    if scored.height < 8:
        return _too_early("alert_rate")
    *before, found = scored["alerts"]
    usual = median(before)
    message = f"Alerts on {scored['day'][-1]}: {found:,}, where {usual:,.0f} are usual."
    return HealthCheck("alert_rate", found <= 3 * usual or _is_chance(found, usual), message, found)


def performance(days: pl.DataFrame, settings: Settings) -> HealthCheck:
    """Compares the newest 14 days whose labels are in with the 56 before them."""
    if not label_feed(days, settings).passed:
        return HealthCheck(
            "performance", True, "Performance cannot be judged while labels are overdue."
        )
    judged = judged_days(days).tail(70)
    if judged.tail(14).select(pl.sum("stopped_unseen") > MOST_UNSEEN * pl.sum("flagged")).item():
        return HealthCheck(
            "performance",
            True,
            "Performance cannot be judged, since many payments were stopped outside any control "
            "group (see `control_share`).",
        )
    totals = [
        part.select(pl.sum("caught", "missed", "flagged")).row(0)
        for part in (judged.tail(14), judged.head(-14))
    ]
    if any(caught + missed < MIN_FRAUDS for caught, missed, _ in totals):
        return _too_early("performance")
    (precision, recall), (old_precision, old_recall) = (
        (caught / max(flagged, 1), caught / (caught + missed)) for caught, missed, flagged in totals
    )
    passed = precision >= old_precision * 2 / 3 and recall >= old_recall * 2 / 3
    message = (
        f"In the two weeks to {judged['day'][-1]}, precision was {precision:.0%} and recall "
        f"{recall:.0%}; before, they were {old_precision:.0%} and {old_recall:.0%}."
    )
    return HealthCheck("performance", passed, message, recall)


def _is_chance(found: float, usual: float) -> bool:
    """Tells whether a count is within noise of the usual one, since small counts swing widely."""
    return abs(found - usual) <= 5 * math.sqrt(max(usual, 1))


def _too_early(name: str) -> HealthCheck:
    return HealthCheck(
        name, True, f"There is too little history yet to judge {name.replace('_', ' ')}."
    )
