"""Computes history features through Parquet files, for more rows than fit in memory.

Each pass reads one folder and writes another. An engine only has to bring whole cards, or whole
merchants, to `pass_over`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fraud_assets.features.history import PASSES, in_shards, inputs_of, label_lists

PART_ROWS = 1_000_000
Engine = Callable[[Path, Path, str, Sequence[str], int], None]
"""An engine takes the source, the target, the key, the columns to read, and the row count."""


def pass_over(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """Runs one pass over whole keys, in any order. The column `row` gives the (time, id) order."""
    rows = rows.sort("row")
    return rows.select(_carried(rows.columns, key)).hstack(in_shards(rows, key)[0])


def on_this_machine(
    source: Path, target: Path, key: str, columns: Sequence[str], count: int
) -> None:
    target.mkdir()
    parts = math.ceil(count / PART_ROWS)
    # Rows without a key have no history, and may go anywhere.
    hashed = pl.when(pl.col(key).is_null()).then(pl.col("row").hash()).otherwise(pl.col(key).hash())
    for part in range(parts):
        rows = scan(source).select(columns).filter(hashed % parts == part)
        features = pass_over(rows.collect(engine="streaming"), key)
        features.write_parquet(target / f"{part}.parquet", compression="lz4")


def scan(folder: Path) -> pl.LazyFrame:
    files = sorted(folder.glob("*.parquet"))
    return pl.scan_parquet(files, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class SpilledHistory:
    folder: Path
    keys: Sequence[str]

    def build(self, chunks: Iterable[tuple[pl.DataFrame, pl.DataFrame]], engine: Engine) -> None:
        """Runs every pass. `chunks` are consecutive cleaned transactions with their labels."""
        source, count = self.folder / "inputs", 0
        source.mkdir()
        for transactions, labels in chunks:
            rows = transactions.hstack([label_lists(transactions["transaction_id"], labels)])
            wanted = dict.fromkeys(name for key in self.keys for name in _read(rows.columns, key))
            numbered = rows.with_columns(row=pl.int_range(count, count + rows.height))
            numbered.select(list(wanted)).write_parquet(
                source / f"{count}.parquet", compression="lz4"
            )
            count += rows.height
        for key in self.keys:
            columns = scan(source).collect_schema().names()
            wanted = dict.fromkeys([*_read(columns, key), *_carried(columns, key)])
            engine(source, self.folder / key, key, list(wanted), count)
            source = self.folder / key

    def of(self, start: int, end: int) -> pl.DataFrame:
        """Returns the features of the rows from `start` up to `end`, in their order."""
        columns: list[pl.Series] = []
        for key in self.keys:
            found = scan(self.folder / key).filter(pl.col("row").is_between(start, end - 1))
            carried = _carried(found.collect_schema().names(), key)
            columns += found.sort("row").drop(carried).collect().get_columns()
        return pl.DataFrame(columns)


def _read(columns: Sequence[str], key: str) -> list[str]:
    return ["row", key, *inputs_of(key, columns)]


def _carried(columns: Sequence[str], key: str) -> list[str]:
    """Returns the columns that a pass hands on beside its features."""
    later = [one for one in list(PASSES)[list(PASSES).index(key) + 1 :] if one in columns]
    shared = [name for name in ("occurred_at", "labels", "is_declined") if name in columns]
    return ["row", *later, *(shared if later else [])]
