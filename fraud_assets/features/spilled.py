"""Computes history features through Parquet files, for more rows than fit in memory.

Each pass reads one folder and writes another. An engine only brings whole keys to `pass_over`.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import polars as pl

from fraud_assets.features.catalogue import Catalogue, Pass
from fraud_assets.features.history import history_inputs, in_shards

PART_ROWS = 1_000_000
ROW = "row:"
"""This column gives the (time, id) order. No column of a user's has a colon in its name."""
Engine = Callable[[Path, Path, Pass, int], None]
"""An engine takes the source, the target, the pass, and the row count."""


def columns_for(plan: Pass) -> list[str]:
    return list(dict.fromkeys([ROW, plan.key, *plan.inputs, "labels"]))


def pass_over(rows: pl.DataFrame, plan: Pass) -> pl.DataFrame:
    """Runs one pass over whole keys, in any order."""
    rows = rows.sort(ROW)
    return rows.select(ROW).hstack(in_shards(rows, plan))


def on_this_machine(source: Path, target: Path, plan: Pass, count: int) -> None:
    target.mkdir()
    parts, key = math.ceil(count / PART_ROWS), pl.col(plan.key)
    # Rows without a key have no history, and may go anywhere.
    hashed = pl.when(key.is_null()).then(pl.col(ROW).hash()).otherwise(key.hash())
    for part in range(parts):
        rows = scan(source).select(columns_for(plan)).filter(hashed % parts == part)
        features = pass_over(rows.collect(engine="streaming"), plan)
        features.write_parquet(target / f"{part}.parquet", compression="lz4")


def scan(folder: Path) -> pl.LazyFrame:
    files = sorted(folder.glob("*.parquet"))
    return pl.scan_parquet(files, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class SpilledHistory:
    folder: Path
    catalogue: Catalogue

    def build(self, chunks: Iterable[tuple[pl.DataFrame, pl.DataFrame]], engine: Engine) -> None:
        """Runs every pass. `chunks` are consecutive cleaned transactions with their labels."""
        source, ends = self.folder / "inputs", [0]
        source.mkdir()
        for transactions, labels in chunks:
            rows = history_inputs(self.catalogue, transactions, labels)
            numbered = rows.with_columns(pl.int_range(ends[-1], ends[-1] + rows.height).alias(ROW))
            numbered.write_parquet(source / f"{ends[-1]}.parquet", compression="lz4")
            ends.append(ends[-1] + rows.height)
        for place, plan in enumerate(self.catalogue.passes):
            engine(source, self.folder / str(place), plan, ends[-1])
            if carried := [one.name for one in plan.features if one.name in self.catalogue.carried]:
                for start, end in pairwise(ends):
                    rows = pl.read_parquet((path := source / f"{start}.parquet").read_bytes())
                    more = self._between(place, start, end).select(carried).collect()
                    rows.hstack(more).write_parquet(path, compression="lz4")

    def of(self, start: int, end: int) -> pl.DataFrame:
        """Returns the features of the rows from `start` up to `end`, in their order."""
        places = range(len(self.catalogue.passes))
        return pl.DataFrame(
            [one for at in places for one in self._between(at, start, end).collect()]
        )

    def _between(self, place: int, start: int, end: int) -> pl.LazyFrame:
        found = scan(self.folder / str(place)).filter(pl.col(ROW).is_between(start, end - 1))
        return found.sort(ROW).drop(ROW)
