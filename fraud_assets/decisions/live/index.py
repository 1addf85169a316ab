"""Finds a few rows among millions."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraud_assets.base.schema import REUSED_ID_SUFFIX


class Index:
    """Finds rows by one column. A dictionary of a million ids would take ten times the memory."""

    def __init__(self, rows: pl.DataFrame, key: str) -> None:
        self.rows, self.key, self._nothing = rows, key, rows.clear()
        hashes = rows[key].hash()
        self._places = hashes.arg_sort().to_numpy()
        self._hashes = hashes.to_numpy()[self._places]

    def find(self, values: Sequence[str]) -> pl.DataFrame:
        if self.rows.is_empty():
            return self._nothing
        wanted = np.unique(pl.Series(values, dtype=pl.String).hash())
        starts, ends = (self._hashes.searchsorted(wanted, side) for side in ("left", "right"))
        places = [self._places[start:end] for start, end in zip(starts, ends, strict=True)]
        if not any(map(len, places)):
            return self._nothing
        found = self.rows[np.concatenate(places)]
        # Different values may share a hash.
        is_exact = set(found[self.key].unique()) <= set(values)
        return found if is_exact else found.filter(found[self.key].is_in(values))


class IdFilter:
    """Tells whether one of millions of transactions came with an id, from eight bytes of each."""

    def __init__(self, ids: Iterable[pl.Series]) -> None:
        given = (one.str.replace(REUSED_ID_SUFFIX, "").to_list() for one in ids)
        self._hashes = np.concatenate([_hashes([]), *map(_hashes, given)])
        self._hashes.sort()

    def among(self, given_ids: Sequence[str]) -> list[str]:
        wanted = _hashes(given_ids)
        is_known = self._hashes.searchsorted(wanted, "right") > self._hashes.searchsorted(wanted)
        return list(compress(given_ids, is_known.tolist()))


def _hashes(texts: Sequence[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, texts), np.int64, len(texts))
