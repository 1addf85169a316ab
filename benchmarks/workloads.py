"""The large inputs of the speed benchmark, made from the public files."""

import gzip
import itertools
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

TIME = pl.col("TX_DATETIME")
CYCLE = timedelta(weeks=22)
"""This much of the Handbook is repeated. Whole weeks keep each row on its weekday."""
CAPITALONE_BYTES = 610_000_000


def tenfold(handbook: Path, folder: Path) -> Path:
    """Ten portfolios side by side, each with its own cards and merchants."""
    if not (file := folder / "tenfold.parquet").exists():
        ids = pl.col("TRANSACTION_ID", "CUSTOMER_ID", "TERMINAL_ID").cast(pl.Int64)
        copies = (pl.scan_parquet(handbook).with_columns(ids * 10 + copy) for copy in range(10))
        pl.concat(copies).sink_parquet(file)
    return file


def days_of(handbook: Path) -> Iterator[tuple[date, pl.DataFrame]]:
    """One portfolio day after day, without end: the same cards and merchants, under new ids."""
    rows = pl.read_parquet(handbook).filter(TIME.min().dt.truncate("1d") + CYCLE > TIME)
    for cycle in itertools.count():
        later = rows.with_columns(
            TIME + cycle * CYCLE, pl.col("TRANSACTION_ID") + cycle * rows.height
        )
        for (day,), of_day in later.group_by(TIME.dt.date(), maintain_order=True):
            yield day, of_day


def deliver(days: Iterator[tuple[date, pl.DataFrame]], count: int, folder: Path) -> None:
    """Writes the next days, each as a CSV file."""
    folder.mkdir(parents=True, exist_ok=True)
    for day, rows in itertools.islice(days, count):
        rows.write_csv(folder / f"{day}.csv")


def one_key(count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Cleaned transactions over 180 days, and their labels. One in 100 is reported late."""
    random = np.random.default_rng(0)
    seconds = pl.Series(np.sort(random.integers(180 * 86_400, size=count)))
    time = datetime(2024, 1, 1) + pl.duration(seconds=seconds)
    rows = pl.select(
        transaction_id=pl.int_range(count).cast(pl.String).str.zfill(8),
        occurred_at=time,
        local_time=time,
        card_id=pl.lit("card"),
        merchant_id=pl.lit("merchant"),
        amount=pl.Series(random.lognormal(3, 1, count)).cast(pl.Decimal(18, 3)),
    )
    known = pl.col("occurred_at") + timedelta(days=7)
    labels = rows.select("transaction_id", is_fraud=False, known_at=known)
    late = labels.gather_every(100).with_columns(
        pl.col("known_at") + timedelta(days=20), is_fraud=True
    )
    return rows, pl.concat([labels, late])


def capitalone_file(sample: Path, folder: Path) -> Path:
    """The sample over and over, each time on other accounts, up to the whole file's size."""
    with gzip.open(sample, "rt", encoding="utf-8") as file:
        lines = file.readlines()
    with (path := folder / "transactions.txt").open("w", encoding="utf-8") as file:
        for copy in range(90):
            for part in (lines[start : start + 1_000] for start in range(0, len(lines), 1_000)):
                file.write(
                    re.sub(r'("accountNumber": ?")\d\d', rf"\g<1>{10 + copy}", "".join(part))
                )
                if file.tell() >= CAPITALONE_BYTES:
                    return path
    return path
