"""Puts the terms of an entity's features in order, so that each is computed once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from fraud_assets.base.digest import digest
from fraud_assets.features.codes import Floats
from fraud_assets.features.operators import LabelOperator, Operator
from fraud_assets.features.terms import Input, Term

ROWS = Term(None)
"""This stands for the rows that the plan runs on."""


class Rows(Protocol):
    """The rows of a night, or of a request. Columns come and go in the order of the inputs."""

    def split(self, name: str, codes: Floats) -> "Rows": ...
    def keep(self, name: str, kept: "Keep", values: Floats) -> None: ...
    def ask(self, name: str, operator: Operator, column: str) -> Floats: ...


@dataclass(frozen=True)
class Split:
    """Gives the rows with a key for each value within a key."""

    def __call__(self, name: str, rows: Rows, codes: Floats) -> Rows:
        return rows.split(name, codes)


@dataclass(frozen=True)
class Keep:
    """Keeps a column for later rows to look back at, and gives its name."""

    as_totals: bool
    is_derived: bool
    """If true, the values depend on earlier rows, and cannot be had again from a row alone."""

    def __call__(self, name: str, rows: Rows, values: Floats) -> str:
        rows.keep(name, self, values)
        return name


@dataclass(frozen=True)
class Ask:
    operator: Operator

    def __call__(self, name: str, rows: Rows, column: str = "") -> Floats:
        return rows.ask(name, self.operator, column)


def asking(operator: Operator, of: Term | None = None, within: Term | None = None) -> Term:
    """Applies an operator to the key's rows or, `within` a text, to those that share it."""
    rows = ROWS if within is None else Term(Split(), ROWS, within)
    if of is None:
        return Term(Ask(operator), rows)
    is_derived = any(one is ROWS for one in _below([of]))
    if is_derived and isinstance(operator, LabelOperator):
        raise ValueError("Labels are summed over a row's own columns only.")
    return Term(Ask(operator), rows, Term(Keep(operator.reads_totals, is_derived), rows, of))


class Step(NamedTuple):
    function: Callable[..., Any]
    reads: tuple[int, ...]
    frees: tuple[int, ...] = ()
    """No later step reads these slots."""


class Plan:
    """Each term has a slot. The first holds the rows, and inputs, constants and steps follow."""

    def __init__(self, outputs: Sequence[Term]) -> None:
        terms = _below(outputs)
        self.inputs = _distinct(terms, Input)
        constants = _distinct(terms, float)
        self._constants = [np.array(one) for one in constants]
        slots: dict[object, int] = {
            (one, ()): slot for slot, one in enumerate([None, *self.inputs, *constants])
        }
        self._steps: list[Step] = []
        slot_of: dict[int, int] = {}
        # The labels' answers are worked out together, so all their columns must be kept by then.
        labelled = [read for one in terms if _asks_labels(one) for read in one.reads]
        for term in _below([*labelled, *outputs]):
            same = term.function, tuple(slot_of[id(one)] for one in term.reads)
            if same not in slots:
                slots[same], function = len(slots), term.function
                assert callable(function)
                if isinstance(function, Split | Keep | Ask):
                    function = partial(function, str(slots[same]))
                self._steps.append(Step(function, same[1]))
            slot_of[id(term)] = slots[same]
        self._outputs = [slot_of[id(one)] for one in outputs]
        last_use = {slot: at for at, step in enumerate(self._steps) for slot in step.reads}
        self._steps = [
            step._replace(
                frees=tuple(
                    one for one in step.reads if last_use[one] == at and one not in self._outputs
                )
            )
            for at, step in enumerate(self._steps)
        ]

    def digest(self) -> str:
        """It is the same in every process, so it must hold no function's address."""
        steps = [
            (getattr(one.function, "__name__", one.function), one.reads) for one in self._steps
        ]
        return digest(self.inputs, list(map(float, self._constants)), steps)

    def run(self, rows: Rows, inputs: Sequence[Floats]) -> list[Floats]:
        values: list[Any] = [rows, *inputs, *self._constants]
        value_of = values.__getitem__
        with np.errstate(all="ignore"):
            for function, reads, frees in self._steps:
                values.append(function(*map(value_of, reads)))
                for slot in frees:
                    values[slot] = None
        return [values[slot] for slot in self._outputs]


def _below(terms: Sequence[Term]) -> list[Term]:
    """Lists the terms and all that they read, each after those that it reads."""
    found: dict[int, Term] = {}

    def visit(term: Term) -> None:
        if id(term) not in found:
            for one in term.reads:
                visit(one)
            found[id(term)] = term

    for term in terms:
        visit(term)
    return list(found.values())


def _distinct(terms: Sequence[Term], kind: type) -> list[Any]:
    return list(dict.fromkeys(one.function for one in terms if isinstance(one.function, kind)))


def _asks_labels(term: Term) -> bool:
    return isinstance(term.function, Ask) and isinstance(term.function.operator, LabelOperator)
