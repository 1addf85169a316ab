"""Finds a few rows among millions."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraud_assets.base.columns import distinct
from fraud_assets.base.schema import REUSED_ID_SUFFIX
from fraud_assets.features.lookback import ranges

AT_ONCE = 10_000
"""Requests wait for Python's lock while a reload hashes this many values."""


class Index:
    """Finds rows by one column. A dictionary of a million ids would take ten times the memory."""

    def __init__(self, rows: pl.DataFrame, key: str) -> None:
        self.rows, self.key, self._nothing = rows, key, rows.clear()
        hashes = _hashes_of([rows[key]])
        self._places = pl.Series(hashes).arg_sort().to_numpy()
        self._hashes = hashes[self._places]

    def find(self, values: Sequence[str]) -> pl.DataFrame:
        wanted = np.unique(_hashes(values))
        starts, ends = (self._hashes.searchsorted(wanted, side) for side in ("left", "right"))
        if (starts == ends).all():
            return self._nothing
        found = self.rows[self._places[ranges(starts, ends - starts)]]
        # Different values may share a hash.
        is_exact = set(distinct(found[self.key])) <= set(values)
        return found if is_exact else found.filter(found[self.key].is_in(values))


class IdFilter:
    """Tells whether one of millions of transactions came with an id, from eight bytes of each."""

    def __init__(self, ids: Iterable[pl.Series]) -> None:
        self._hashes = _hashes_of(one.str.replace(REUSED_ID_SUFFIX, "") for one in ids)
        self._hashes.sort()

    def among(self, given_ids: Sequence[str]) -> list[str]:
        wanted = _hashes(given_ids)
        is_known = self._hashes.searchsorted(wanted, "right") > self._hashes.searchsorted(wanted)
        return list(compress(given_ids, is_known.tolist()))


def _hashes_of(columns: Iterable[pl.Series]) -> NDArray[np.int64]:
    """Python's hash is used, since that of Polars takes a request a hundred times longer."""
    parts = (one[at : at + AT_ONCE] for one in columns for at in range(0, len(one), AT_ONCE))
    return np.concatenate([_hashes([]), *(_hashes(part.to_list()) for part in parts)])


def _hashes(texts: Sequence[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, texts), np.int64, len(texts))
