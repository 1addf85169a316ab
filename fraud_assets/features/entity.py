"""An entity is whatever has a history: a card, a device, or any columns that a user names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fraud_assets.features import operators
from fraud_assets.features.lookback import DAY, EVER
from fraud_assets.features.plan import asking
from fraud_assets.features.terms import (
    Term,
    filled,
    greater_known,
    is_known,
    number,
    ratio,
    text,
    when,
)
from fraud_assets.features.wording import spell_name

AMOUNT, SECONDS = number("amount"), number("occurred_at")
MILLS = np.rint(AMOUNT * 1000)
IS_DECLINED = number("is_declined") == 1
ONE = Term(1.0)
HALF = 2**36


def in_halves(total: Callable[[Term], Term], whole_numbers: Term) -> Term:
    """Sums numbers whose total may not fit in 64 bits, by their high and low parts."""
    high = np.trunc(whole_numbers / HALF)
    return total(high) * HALF + total(whole_numbers - high * HALF)


@dataclass(frozen=True)
class Entity:
    """Gives the terms that look back over a key's rows. `within` names a column that they share."""

    name: str
    per: tuple[str, ...]
    columns: pl.Schema
    """The home's transactions have these columns."""

    @property
    def noun(self) -> str:
        return f"this {spell_name(self.name)}"

    def has(self, *columns: str) -> bool:
        return all(name in self.columns for name in columns)

    def earlier_count(self, window: int, within: str = "") -> Term:
        return asking(operators.Count(window), within=_shared(within))

    def count(self, window: int) -> Term:
        return self.earlier_count(window) + 1

    def earlier_sum(self, whole_numbers: Term, window: int, within: str = "") -> Term:
        return asking(operators.Sum(window), whole_numbers, _shared(within))

    def sum(self, whole_numbers: Term, window: int) -> Term:
        return self.earlier_sum(whole_numbers, window) + whole_numbers

    def earlier_max(self, values: Term, window: int) -> Term:
        return asking(operators.Max(window), values)

    def previous(self, value: Term, steps: int = 1) -> Term:
        return asking(operators.Previous(steps=steps), value)

    def seconds_since(self, where: Term | None = None) -> Term:
        if where is None:
            return SECONDS - self.previous(SECONDS)
        return SECONDS - self.earlier_max(when(where, SECONDS), EVER)

    def distinct(self, codes: Term, window: int, *, skips_own_row: bool) -> Term:
        since_same = SECONDS - asking(operators.Previous(), SECONDS, within=codes)
        gaps = when(is_known(codes), filled(since_same, np.inf))
        is_first = gaps >= window
        if window == EVER:
            earlier = self.earlier_sum(is_first, EVER)
        else:
            earlier = asking(operators.Distinct(window), gaps)
        return earlier if skips_own_row else earlier + is_first

    def labels(
        self, window: int = EVER, *, is_fraud: bool | None = None, of: Term = ONE, within: str = ""
    ) -> Term:
        """Counts the labels that became known in the window, or sums `of` over their rows."""
        return asking(operators.LabelSum(window, is_fraud), of, _shared(within))

    def days_since_label(self, *, is_fraud: bool, where: Term = ONE) -> Term:
        return (SECONDS - asking(operators.NewestLabelled(is_fraud=is_fraud), where)) / DAY

    def is_first_with(self, column: str) -> Term:
        return when(is_known(text(column)), self.earlier_count(EVER, column) == 0)


@dataclass(frozen=True)
class Spending:
    """Aggregates as its entity does, but without the earlier rows that were declined.

    A row's own response is not known when it is scored, so the row itself always counts.
    """

    entity: Entity

    def earlier_count(self, window: int, within: str = "") -> Term:
        if not self.entity.has("is_declined"):
            return self.entity.earlier_count(window, within)
        return self.earlier_sum(ONE, window, within)

    def count(self, window: int) -> Term:
        return self.earlier_count(window) + 1

    def earlier_sum(self, whole_numbers: Term, window: int, within: str = "") -> Term:
        return self.entity.earlier_sum(self.if_spent(whole_numbers, 0), window, within)

    def sum(self, whole_numbers: Term, window: int) -> Term:
        return self.earlier_sum(whole_numbers, window) + whole_numbers

    def max(self, values: Term, window: int) -> Term:
        return greater_known(self.entity.earlier_max(self.if_spent(values), window), values)

    def usual_amount(self, within: str = "") -> Term:
        """Returns the mean of the earlier amounts, in thousandths."""
        return ratio(self.earlier_sum(MILLS, EVER, within), self.earlier_count(EVER, within))

    def if_spent(self, value: Term, otherwise: float = np.nan) -> Term:
        """Depends on the row's response, and so is only for what later rows read."""
        return when(IS_DECLINED, otherwise, value) if self.entity.has("is_declined") else value


def _shared(column: str) -> Term | None:
    return text(column) if column else None
