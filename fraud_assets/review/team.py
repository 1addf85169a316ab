"""Hands each analyst another case. Nothing here is a record, and a restart forgets it."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from threading import RLock

import polars as pl

from fraud_assets.ingest.cards import masked_note

MAX_NAME_LENGTH = 100
HOLD_SECONDS = 600
"""A case goes back to the others this long after its analyst opened it."""


def analyst_name(typed: str) -> str:
    return masked_note("".join(filter(str.isprintable, typed)))[:MAX_NAME_LENGTH].strip()


@dataclass
class Seat:
    case: str | None = None
    held_until: float = 0
    skipped: set[str] = field(default_factory=set)
    notice: str = ""
    """The analyst's next page says this."""
    notes: dict[str, str] = field(default_factory=dict)
    """Each of these pages offers its note again, after an undo or a turn to a block."""


class Team:
    def __init__(self) -> None:
        self.lock = RLock()
        self._seats: defaultdict[str, Seat] = defaultdict(Seat)

    def seat(self, analyst: str) -> Seat:
        with self.lock:
            return self._seats[analyst]

    def held_by_others(self, analyst: str) -> dict[str, str]:
        """Returns who holds each case."""
        with self.lock:
            return {
                seat.case: name
                for name, seat in self._seats.items()
                if name != analyst and seat.case and seat.held_until > time.monotonic()
            }

    def hold(self, analyst: str, case: str | None) -> None:
        """Gives up the analyst's case, and takes this one unless a colleague has it."""
        with self.lock:
            seat = self._seats[analyst]
            seat.case = None if case in self.held_by_others(analyst) else case
            seat.held_until = time.monotonic() + HOLD_SECONDS

    def hand_out(self, analyst: str, alerts: pl.DataFrame) -> str | None:
        """Returns the first of the open alerts whose case is free, and holds that case."""
        with self.lock:
            taken = self._seats[analyst].skipped | self.held_by_others(analyst).keys()
            free = alerts.filter(~pl.col("case").is_in(taken))
            self.hold(analyst, free["case"][0] if free.height else None)
            return next(iter(free["transaction_id"]), None)
