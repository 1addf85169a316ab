"""Makes each aggregate that a declaration can name out of the operators."""

import numpy as np

from fraud_assets.features.entity import Entity, in_halves
from fraud_assets.features.terms import Term, filled, greater_known, is_known, ratio, when
from fraud_assets.settings.declarations import Aggregate

PRECISION = 1_000_000
"""Values are summed as whole millionths, so that no sum depends on the order of its terms."""
LARGEST = 1e18


def aggregate(
    entity: Entity,
    kind: Aggregate,
    window: int,
    of: Term | None = None,
    where: Term | None = None,
    *,
    skips_own_row: bool = False,
) -> Term:
    """Aggregates the rows of the window that meet `where`, and have a value in `of`."""
    if of is not None and kind in ("sum", "mean", "max"):
        of = when(abs(of) < LARGEST, of)
    if of is not None:
        of = of if where is None else when(where, of)
        where = is_known(of)

    def total(whole_numbers: Term) -> Term:
        return (entity.earlier_sum if skips_own_row else entity.sum)(whole_numbers, window)

    if kind == "seconds_since":
        seconds = entity.seconds_since(where)
        return when(seconds < window, seconds)
    if kind == "count" or of is None:
        return entity.count(window) if where is None else total(where)
    if kind == "distinct":
        return entity.distinct(of, window, skips_own_row=skips_own_row)
    if kind == "max":
        earlier = entity.earlier_max(of, window)
        return earlier if skips_own_row else greater_known(earlier, of)
    summed = in_halves(total, filled(np.rint(of * PRECISION), 0)) / PRECISION
    return summed if kind == "sum" else ratio(summed, total(is_known(of)))
