"""An entity is whatever has a history: a card, a device, or any columns that a user names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from fraud_assets.features import operators
from fraud_assets.features.operators import Formula, Operator
from fraud_assets.features.timeline import CLOCK, DAY, EVER
from fraud_assets.features.wording import spell_name

AMOUNT = pl.col("amount").cast(pl.Float64)
MILLS = (AMOUNT * 1000).round().cast(pl.Int64)
IS_DECLINED = pl.col("is_declined").fill_null(False)


@dataclass(frozen=True)
class Entity:
    """Notes the operators that features ask for, and gives each one's result as a column.

    It computes nothing. The steps that it collects are the plan that every engine follows.
    """

    name: str
    per: tuple[str, ...]
    columns: pl.Schema
    """The home's transactions have these columns."""
    steps: dict[str, Operator] = field(default_factory=dict)
    _names: dict[object, str] = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return f"this {spell_name(self.name)}"

    def has(self, *columns: str) -> bool:
        return all(name in self.columns for name in columns)

    def apply(self, operator: Operator, within: Sequence[str] = ()) -> pl.Expr:
        """Each operator is applied once, however many features read it."""
        operator = operators.Within(tuple(within), operator) if within else operator
        same = operator.expression.meta.serialize() if isinstance(operator, Formula) else operator
        if same not in self._names:
            self._names[same] = f"step:{len(self.steps)}"
            self.steps[self._names[same]] = operator
        return pl.col(self._names[same])

    def let(self, expression: pl.Expr) -> pl.Expr:
        """Makes an expression a column, so that it is computed once."""
        return expression if expression.meta.is_column() else self.apply(Formula(expression))

    def column(self, expression: pl.Expr) -> str:
        return self.let(expression).meta.output_name()

    def count(self, window: int, within: Sequence[str] = ()) -> pl.Expr:
        return self.apply(operators.Sum(None, window), within)

    def sum(self, integers: pl.Expr, window: int, within: Sequence[str] = ()) -> pl.Expr:
        return self.apply(operators.Sum(self.column(integers), window), within)

    def earlier_sum(self, integers: pl.Expr, window: int, within: Sequence[str] = ()) -> pl.Expr:
        return self.sum(integers, window, within) - self.let(integers)

    def earlier_max(self, values: pl.Expr, window: int) -> pl.Expr:
        return self.apply(operators.EarlierMax(self.column(values), window))

    def previous(self, value: pl.Expr, steps: int = 1) -> pl.Expr:
        return self.apply(operators.Previous(self.column(value), steps))

    def seconds_since(self, where: pl.Expr | None = None) -> pl.Expr:
        if where is None:
            return CLOCK - self.previous(CLOCK)
        return CLOCK - self.apply(operators.LastTime(self.column(where)))

    def labels(
        self,
        window: int = EVER,
        *,
        is_fraud: bool | None = None,
        where: pl.Expr | None = None,
        of: pl.Expr | None = None,
        within: Sequence[str] = (),
    ) -> pl.Expr:
        """Counts the labels that became known in the window, or sums `of` over their rows."""
        condition, values = (one if one is None else self.column(one) for one in (where, of))
        return self.apply(operators.LabelSum(is_fraud, condition, values, window), within)

    def days_since_label(self, *, is_fraud: bool, where: pl.Expr | None = None) -> pl.Expr:
        condition = None if where is None else self.column(where)
        return (CLOCK - self.apply(operators.NewestLabelled(is_fraud, condition))) / DAY

    def is_first_with(self, column: str) -> pl.Expr:
        return self.let(pl.when(pl.col(column).is_not_null()).then(self.count(EVER, [column]) == 1))

    def stages(self) -> Iterator[dict[str, Operator]]:
        """Groups the steps so that each reads only those of earlier groups."""
        depths: dict[str, int] = {}
        for name, step in self.steps.items():
            depths[name] = 1 + max((depths.get(one, 0) for one in step.reads), default=0)
        for depth in sorted(set(depths.values())):
            yield {name: step for name, step in self.steps.items() if depths[name] == depth}


@dataclass(frozen=True)
class Spending:
    """Aggregates as its entity does, but without the earlier rows that were declined.

    A row's own response is not known when it is scored, so the row itself always counts.
    """

    entity: Entity

    @property
    def is_spent(self) -> pl.Expr | None:
        return ~IS_DECLINED if self.entity.has("is_declined") else None

    def count(self, window: int, within: Sequence[str] = ()) -> pl.Expr:
        return self.entity.count(window, within) - self._declined(pl.lit(1), window, within)

    def sum(self, integers: pl.Expr, window: int, within: Sequence[str] = ()) -> pl.Expr:
        return self.entity.sum(integers, window, within) - self._declined(integers, window, within)

    def max(self, values: pl.Expr, window: int) -> pl.Expr:
        spent = self.if_spent(values, -float("inf"))
        return pl.max_horizontal(self.entity.earlier_max(spent, window), values)

    def usual_amount(self, within: Sequence[str] = ()) -> pl.Expr:
        """Returns the mean of the earlier amounts, in thousandths."""
        earlier = self.count(EVER, within) - 1
        total = self.sum(MILLS, EVER, within) - self.entity.let(MILLS)
        return self.entity.let(pl.when(earlier > 0).then(total / earlier))

    def if_spent(self, value: pl.Expr, otherwise: float | None = None) -> pl.Expr:
        """Depends on the row's response, and so is only for what later rows read."""
        if self.is_spent is None:
            return value
        return pl.when(self.is_spent).then(value).otherwise(otherwise)

    def _declined(self, integers: pl.Expr, window: int, within: Sequence[str]) -> pl.Expr | int:
        if self.is_spent is None:
            return 0
        return self.entity.earlier_sum(IS_DECLINED.cast(pl.Int32) * integers, window, within)
