"""Writes down a feature's arithmetic, which NumPy then does for one row or for a million.

A term stands for a column of floats, in which NaN means missing. A comparison with it is false.
Polars plans each query anew, which for one row takes longer than all else in a request.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class Input(NamedTuple):
    column: str
    is_text: bool = False


class Term(NDArrayOperatorsMixin):
    """Python's operators and NumPy's functions make terms of terms, and compute nothing yet."""

    def __init__(self, function: Callable[..., Any] | Input | float | None, *reads: Any) -> None:
        self.function = function
        self.reads = [one if isinstance(one, Term) else Term(float(one)) for one in reads]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *reads: Any, **_: Any) -> "Term":
        return Term(ufunc, *reads)

    def __bool__(self) -> bool:
        raise TypeError("A term has no value yet. Use `when`, `&` and `|`.")


def number(column: str) -> Term:
    """A flag is 0 or 1, and a time is its whole seconds since 1970."""
    return Term(Input(column))


def text(column: str) -> Term:
    """Each value is a code, which tells only whether two are the same."""
    return Term(Input(column, is_text=True))


def when(condition: Term, value: Term | float, otherwise: Term | float = np.nan) -> Term:
    return Term(np.where, condition, value, otherwise)


def is_known(value: Term) -> Term:
    return Term(np.equal, value, value)


def filled(value: Term, default: float) -> Term:
    return when(is_known(value), value, default)


def ratio(numerator: Term, denominator: Term) -> Term:
    return when(denominator > 0, numerator / denominator)


def at_least(value: Term, floor: Term | float) -> Term:
    return Term(np.maximum, value, floor)


def greater_known(one: Term, other: Term) -> Term:
    return Term(np.fmax, one, other)
