"""Searches earlier days for short conditions that catch frauds which the policy misses.

It grows a few conjunctions at a time, a test each step, and keeps the one whose frauds lie on the
most cards for the fewest genuine hits. Its hits are then set aside, and the search begins again.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraud_assets.base.database import identifier, literal
from fraud_assets.base.schema import CASE_OF
from fraud_assets.evaluation.shares import wilson
from fraud_assets.modeling.examples import Floats

MOST_RULES, MOST_TESTS, BEAM = 3, 3, 8
GENUINE_ROWS, MOST_WORDS = 150_000, 8
FEWEST_CARDS = 4
LEAST_GAIN = 1.15
"""A further test must raise a condition's worth by this factor, or it is likely to fit noise."""
LEAST_PRECISION = 0.03
"""A rule that may be less precise than this would only flood the analysts."""
QUANTILES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)
Bits = NDArray[np.uint8]


class Test(NamedTuple):
    sql: str
    holds: pl.Expr


class Sample(NamedTuple):
    """Holds, for each test, where it is true: one column for each fraud, a bit for each genuine."""

    frauds: NDArray[np.bool_]
    genuine: Bits
    fraud_weights: Floats
    """A card's frauds share one unit of weight, so that one busy card suggests no rule."""
    fraud_size: float
    genuine_weight: float


def suggested_conditions(rows: pl.DataFrame, columns: Sequence[str]) -> Iterator[str]:
    """`rows` are labelled, and approved by the policy."""
    frauds, genuine = rows.filter("is_fraud"), rows.filter(~pl.col("is_fraud"))
    drawn = genuine.sample(min(GENUINE_ROWS, genuine.height), seed=0)
    weight = genuine.height / max(drawn.height, 1)
    for _ in range(MOST_RULES):
        cases = frauds.select(pl.sql_expr(CASE_OF)).to_series()
        tests = [test for name in columns for test in _tests(frauds[name])]
        if cases.n_unique() < FEWEST_CARDS or not tests:
            return
        holding = [one.holds.fill_null(False).alias(str(at)) for at, one in enumerate(tests)]
        sample = Sample(
            frauds.select(holding).to_numpy().T,
            np.array([np.packbits(one.to_numpy()) for one in drawn.select(holding)]),
            1 / cases.to_frame("case").select(pl.len().over("case")).to_series().to_numpy(),
            frauds.height / cases.n_unique(),
            weight,
        )
        if not (best := [tests[at] for at in _best_conjunction(sample)]):
            return
        yield " and ".join(one.sql for one in best)
        is_left = ~pl.all_horizontal(one.holds.fill_null(False) for one in best)
        frauds, drawn = frauds.filter(is_left), drawn.filter(is_left)


def _tests(frauds: pl.Series) -> Iterator[Test]:
    """Yields tests at round values among the frauds' own."""
    name, column = frauds.name, pl.col(frauds.name)
    spelt = name if name.isidentifier() and name.islower() else identifier(name)
    if frauds.dtype == pl.Boolean:
        yield from (Test(spelt, column), Test(f"not {spelt}", ~column))
    elif frauds.dtype == pl.String:
        counts = frauds.drop_nulls().alias("word").value_counts().sort("count", "word")
        for word in counts["word"].tail(MOST_WORDS):
            yield Test(f"{spelt} = {literal(word)}", column == word)
    elif frauds.dtype.is_numeric() and len(
        values := frauds.cast(pl.Float64).drop_nans().drop_nulls()
    ):
        cuts = {float(f"{values.quantile(one):.2g}") for one in QUANTILES}
        for cut in sorted(filter(np.isfinite, cuts)):
            number = np.format_float_positional(cut, trim="-")
            yield Test(f"{spelt} >= {number}", column.is_finite() & (column >= cut))
            yield Test(f"{spelt} <= {number}", column <= cut)


def _best_conjunction(sample: Sample) -> tuple[int, ...]:
    beam: list[tuple[int, ...]] = [()]
    best, best_worth = beam[0], 0.0
    for _ in range(MOST_TESTS):
        found = {
            tuple(sorted({*tests, int(at)})): (float(worth[at]), float(precision[at]))
            for tests in beam
            for worth, precision in [_worths(sample, tests)]
            for at in np.argsort(-worth, kind="stable")[:BEAM]
        }
        beam = sorted(found, key=lambda tests: (-found[tests][0], len(tests)))[:BEAM]
        precise = next((tests for tests in beam if found[tests][1] >= LEAST_PRECISION), None)
        if precise and found[precise][0] > LEAST_GAIN * best_worth:
            best, best_worth = precise, found[precise][0]
    return best


def _worths(sample: Sample, tests: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Returns, with each further test, the cards caught times the least precision, and that."""
    frauds, genuine = sample.frauds, sample.genuine
    for at in tests:
        frauds, genuine = frauds & sample.frauds[at], genuine & sample.genuine[at]
    cards = frauds @ sample.fraud_weights
    others = np.bitwise_count(genuine).sum(axis=1) * sample.genuine_weight / sample.fraud_size
    hits = np.maximum(cards + others, 1)
    lowest, _ = wilson(cards / hits, 1 / hits)
    return np.where(cards >= FEWEST_CARDS, cards * lowest, 0), lowest
