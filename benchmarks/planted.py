"""Scores the later days of a processor's log, and holds them against what was planted in it."""

from pathlib import Path

import duckdb
import polars as pl
from harness import FRAUD, output_of

FIT_ON = "2026-11-20"
FILES = {"transactions": "user_transaction_time", "disputes": "reported_date"}
APPROVED = """
    select transaction_id, amount, score
    from cleaned_transactions left join scores using (transaction_id)
    where type = 'purchase' and not is_declined and occurred_at >= ?
"""


def scored_authorisations(folder: Path, home: Path) -> pl.DataFrame:
    """The first night knows the days before `FIT_ON`, and its champion scores the later ones."""
    (home / "inbox").mkdir(parents=True)
    (home / "fraud.toml").write_text((folder / "fraud.toml").read_text())
    for is_later in (False, True):
        for name, time in FILES.items():
            rows = pl.read_csv(folder / f"{name}.csv.gz", infer_schema=False)
            part = rows.filter((pl.col(time) >= FIT_ON) == is_later)
            part.write_csv(home / "inbox" / f"{name}-{is_later:d}.csv")
        output_of(FRAUD, "run", "--home", home)
    with duckdb.connect((home / "warehouse.duckdb").resolve(), read_only=True) as warehouse:
        scored = warehouse.sql(APPROVED, params=[FIT_ON]).pl()
        [(latest,)] = warehouse.sql("select max(model_version) from scores").fetchall()
    assert latest == 2, "a later model has scored some of the rows"
    truth = pl.read_csv(folder / "truth.csv.gz", infer_schema=False)
    return scored.join(truth.select("kind", transaction_id="token"), on="transaction_id")


def shares_at_the_top(scored: pl.DataFrame) -> list[tuple[str, int, int]]:
    """Counts each kind of fraud among as many of the highest scores as there are frauds."""
    is_top = pl.col("score").rank("ordinal", descending=True) <= pl.col("kind").count()
    kinds = scored.with_columns(is_top=is_top).drop_nulls("kind").group_by("kind")
    return kinds.agg(pl.sum("is_top"), pl.len()).sort("kind").rows()
