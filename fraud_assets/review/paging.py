"""Cuts a long list into pages."""

from math import ceil
from typing import NamedTuple


class Paging(NamedTuple):
    number: int
    last: int
    size: int
    rows: int

    @classmethod
    def of(cls, rows: int, size: int, wanted: int) -> "Paging":
        """A list may have shrunk since its link was made, so a page past the end is the last."""
        last = max(ceil(rows / size), 1)
        return cls(min(max(wanted, 1), last), last, size, rows)

    @property
    def first(self) -> int:
        return (self.number - 1) * self.size
