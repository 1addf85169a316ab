"""Makes each aggregate that a declaration can name out of the operators."""

import math

import polars as pl

from fraud_assets.features.entity import Entity
from fraud_assets.features.operators import Distinct
from fraud_assets.settings.declarations import Aggregate

PRECISION = 1_000_000
"""Values are summed as whole millionths, so that no sum depends on the order of its terms."""
LARGEST = 1e24


def aggregate(
    entity: Entity,
    kind: Aggregate,
    window: int,
    of: pl.Expr | None = None,
    where: pl.Expr | None = None,
    *,
    skips_own_row: bool = False,
) -> pl.Expr:
    """Aggregates the rows of the window that meet `where`, and have a value in `of`."""
    if of is not None and kind in ("sum", "mean", "max"):
        number = of.cast(pl.Float64)
        of = pl.when(number.abs() < LARGEST).then(number)
    if of is not None:
        of = entity.let(of if where is None else pl.when(where).then(of))
        where = of.is_not_null()

    def total(integers: pl.Expr) -> pl.Expr:
        return (entity.earlier_sum if skips_own_row else entity.sum)(integers.fill_null(0), window)

    if kind == "seconds_since":
        seconds = entity.seconds_since(where)
        return pl.when(seconds < window).then(seconds)
    if kind == "count" or of is None:
        return entity.count(window) if where is None else total(where.cast(pl.Int32))
    if kind == "distinct":
        return entity.apply(Distinct(entity.column(of), window, skips_own_row))
    if kind == "max":
        earlier = entity.earlier_max(of.fill_null(-math.inf), window)
        greatest = earlier if skips_own_row else pl.max_horizontal(earlier, of)
        return pl.when(greatest > -math.inf).then(greatest)
    summed = total((of * PRECISION).round().cast(pl.Int128)).cast(pl.Float64) / PRECISION
    if kind == "sum":
        return summed
    count = total(of.is_not_null().cast(pl.Int32))
    return pl.when(count > 0).then(summed / count)
