"""Finds the bursts in the attempts of one merchant, device or address, against its own normal.

An alarm looks only back from an attempt, so the service raises it where the night would.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import bdtrc

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NORMAL = timedelta(days=35)
"""A normal is learnt from this long, so that it holds a monthly billing run."""
SHORTEST_BILLING = timedelta(days=20)
SETTLING = timedelta(days=2)
"""In a home's first days, a shop of small amounts or a shared terminal has shown no normal yet."""

MIN_CARDS, MAX_CHANCE = 10, 1e-6
LEEWAY = 3
"""An honest key may be this many times its usual self."""
PRIOR_SHARE, PRIOR_CARDS = 0.1, 10
HABIT_DAYS = 14
"""Days of mostly declines are past attacks and no normal, unless there are this many."""
MAX_PAUSE = 8
"""Attempts at a burst's ends are left out if they lie this many of its usual gaps apart."""
SELDOM_AN_HOUR = 0.05
"""Up to this many honest payments an hour, an attack's next hour seldom takes one in."""

TAKEOVER_WINDOW, MIN_CUSTOMERS = timedelta(days=14), 5

TIME, IS_SMALL, IS_REFUSED = pl.col("occurred_at"), pl.col("is_small"), pl.col("is_refused")
Times = NDArray[np.datetime64]


class Sign(NamedTuple):
    """A sign is what a tested card's attempt shows."""

    shows: pl.Expr
    least_share: float
    needs_normal: bool = False


DECLINED = Sign(IS_REFUSED, 0.5)
SMALL = Sign(IS_SMALL, 0.5, needs_normal=True)
SMALL_AND_DECLINED = Sign(IS_SMALL & IS_REFUSED, 0)
"""This one is rare enough to stand out among a busy merchant's honest customers."""
SIGNS = {HOUR: (DECLINED, SMALL, SMALL_AND_DECLINED), DAY: (DECLINED, SMALL_AND_DECLINED)}


def testing_bursts(
    attempts: pl.DataFrame, since: datetime, first_at: datetime, key: str
) -> Iterator[pl.DataFrame]:
    """Yields the attempts of each burst with an alarm from `since` on. `attempts` are in order."""
    unexplained = attempts
    for window, signs in SIGNS.items():
        found = []
        for sign in signs:
            start = max(since, first_at + SETTLING) if sign.needs_normal else since
            alarms = _testing_alarms(unexplained, attempts, sign, window)
            for period in _periods(alarms[alarms >= np.datetime64(start)], window):
                signed = unexplained.filter(sign.shows, TIME.is_between(*period, "right"))
                if _is_billing_run(signed, attempts):
                    continue
                burst = _with_approvals(signed, unexplained, is_device=key == "device_id")
                if key != "merchant_id" and _is_seldom_used(attempts, burst, first_at):
                    burst = _with_next_hour(burst, unexplained)
                found.append(burst)
        yield from found
        # A quick burst would otherwise keep the slow alarm on for a day.
        for burst in found:
            unexplained = unexplained.join(burst, "transaction_id", "anti", maintain_order="left")


def takeover_bursts(
    attempts: pl.DataFrame, since: datetime, first_at: datetime
) -> Iterator[pl.DataFrame]:
    """Yields a device's attempts in each period in which it paid for unusually many customers."""
    # The first cards of a card test would pass for a takeover, if probes counted.
    paid = attempts.filter(~IS_SMALL, ~IS_REFUSED)
    if paid.height < MIN_CUSTOMERS:
        return
    times, window = paid["occurred_at"].to_numpy(), np.timedelta64(TAKEOVER_WINDOW)
    customers = _distinct_within(paid, "customer_id", TAKEOVER_WINDOW, times)
    normal_until = np.maximum(times - window, np.datetime64(first_at + SETTLING))
    usual = _distinct_within(paid, "customer_id", NORMAL, normal_until)
    # A short normal is scaled up to the window. A long one's customers may all come back in it.
    expected = usual * np.maximum(window / (normal_until - np.datetime64(first_at)), 1)
    is_alarm = (customers >= MIN_CUSTOMERS + LEEWAY * expected) & (times >= np.datetime64(since))
    # The device stays the thief's after its last new victim.
    for first, last in _periods(times[is_alarm], TAKEOVER_WINDOW):
        yield attempts.filter(TIME.is_between(first, last + TAKEOVER_WINDOW, "right"))


def _testing_alarms(
    attempts: pl.DataFrame, history: pl.DataFrame, sign: Sign, window: timedelta
) -> Times:
    """Returns the moments when too many of the window's cards have shown the sign."""
    signed = attempts.filter(sign.shows)
    times = signed["occurred_at"].to_numpy()
    showing = _distinct_within(signed, "card_id", window, times)
    if not (is_many := showing >= MIN_CARDS).any():
        return times[is_many]
    times, showing = times[is_many], showing[is_many]
    cards, usual = (
        _distinct_within(attempts, "card_id", window, times),
        _usual(history, sign, times),
    )
    # The leeway multiplies the odds, since a share cannot pass 1.
    tolerated = LEEWAY * usual / (1 + (LEEWAY - 1) * usual)
    chance = bdtrc(showing - 1, cards, tolerated)
    return np.asarray(times[(chance < MAX_CHANCE) & (showing >= sign.least_share * cards)])


def _is_billing_run(signed: pl.DataFrame, history: pl.DataFrame) -> bool:
    """Tells whether most of these cards were asked for the same amount about a month before."""
    first = signed["occurred_at"][0]
    last_run = history.filter(TIME.is_between(first - NORMAL, first - SHORTEST_BILLING))
    return signed.join(last_run, ["card_id", "amount"], "semi").height > signed.height / 2


def _with_approvals(
    signed: pl.DataFrame, attempts: pl.DataFrame, *, is_device: bool
) -> pl.DataFrame:
    """Adds the thief's attempts that show no sign. Those are on the cards that work."""
    first, last = _busy_period(signed["occurred_at"])
    is_meanwhile = TIME.is_between(first, last)
    if is_device:
        return attempts.filter(is_meanwhile)
    signed = signed.filter(is_meanwhile)
    low, high = (signed["amount"].quantile(share) for share in (0.05, 0.95))
    is_alike = pl.col("amount").is_between(low, high)
    alike = attempts.filter(is_alike | (IS_SMALL & signed["is_small"].all()), ~IS_REFUSED)
    usual = alike.filter(TIME.is_between(first - NORMAL, first)).height * ((last - first) / NORMAL)
    others = alike.filter(is_meanwhile)
    # Where honest customers often pay such amounts, the thief's cannot be told from theirs.
    return signed.vstack(others) if others.height > LEEWAY * usual else signed


def _is_seldom_used(history: pl.DataFrame, burst: pl.DataFrame, first_at: datetime) -> bool:
    """Tells a thief's own device or address from one that honest customers share."""
    first = burst.select(TIME.min()).item()
    paid = history.filter(~IS_REFUSED, TIME.is_between(first - NORMAL, first, "left"))
    return bool(paid.height <= SELDOM_AN_HOUR * (min(first - first_at, NORMAL) / HOUR))


def _with_next_hour(burst: pl.DataFrame, attempts: pl.DataFrame) -> pl.DataFrame:
    """Adds what a script tries after a pause. What a block has stopped needs no analyst."""
    last = burst.select(TIME.max()).item()
    got_past_blocks = IS_REFUSED | pl.col("is_declined").ne_missing(True)
    later = attempts.filter(TIME.is_between(last, last + HOUR, "right"), got_past_blocks)
    return burst.vstack(later)


def _usual(attempts: pl.DataFrame, sign: Sign, times: Times) -> NDArray[np.float64]:
    """Returns the share of a day's cards that showed the sign, on the days before each time."""
    card = pl.col("card_id")
    days = attempts.group_by(day=TIME.dt.date(), maintain_order=True).agg(
        cards=card.n_unique(),
        showing=card.filter(sign.shows).n_unique(),
        refused=card.filter(IS_REFUSED).n_unique(),
    )
    dates, cards, showing, refused = (column.to_numpy() for column in days)
    own = times.astype(dates.dtype)
    first, end = dates.searchsorted(own - NORMAL.days), dates.searchsorted(own)

    def before(counts: NDArray[np.generic]) -> NDArray[np.int64]:
        totals = np.concatenate([[0], counts.cumsum(dtype=np.int64)])
        return np.asarray(totals[end] - totals[first])

    was_attacked = (refused >= MIN_CARDS) & (refused > DECLINED.least_share * cards)
    is_habit = before(was_attacked) >= HABIT_DAYS
    showing, cards = (
        np.where(is_habit, before(counts), before(counts * ~was_attacked))
        for counts in (showing, cards)
    )
    return np.asarray((showing + PRIOR_SHARE * PRIOR_CARDS) / (cards + PRIOR_CARDS))


def _distinct_within(
    attempts: pl.DataFrame, column: str, window: timedelta, times: Times
) -> NDArray[np.intp]:
    """Counts the values in the window before each time: those that have begun, less those ended."""
    ends = attempts.select(pl.min_horizontal(TIME + window, TIME.shift(-1).over(column)).sort())
    begun, ended = (one["occurred_at"].to_numpy() for one in (attempts, ends))
    return np.asarray(begun.searchsorted(times, "right") - ended.searchsorted(times, "right"))


def _periods(alarms: Times, window: timedelta) -> Iterator[tuple[datetime, datetime]]:
    """Alarms whose windows overlap are one burst."""
    for run in np.split(alarms, np.flatnonzero(np.diff(alarms) >= np.timedelta64(window)) + 1):
        if len(run):
            yield run[0].item() - window, run[-1].item()


def _busy_period(times: pl.Series) -> tuple[datetime, datetime]:
    """Leaves out the stray declines of honest customers that came just before or after."""
    edge = len(times) // 5
    first, last = edge, len(times) - 1 - edge
    pause = max(MAX_PAUSE * (times[last] - times[first]) / (last - first), timedelta(minutes=1))
    breaks = (times.diff() > pause).arg_true()
    starts, ends = breaks.filter(breaks <= first), breaks.filter(breaks > last)
    start, end = times[starts[-1] if len(starts) else 0], times[ends[0] - 1 if len(ends) else -1]
    return start - pause, end + pause
