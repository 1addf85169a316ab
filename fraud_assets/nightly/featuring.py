"""Builds the table `features`: in memory, in parts, or on Spark."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from fraud_assets.features import spilled
from fraud_assets.features.build import Features, assemble, build_features
from fraud_assets.features.feature import Definition, comment
from fraud_assets.features.history import PASSES
from fraud_assets.features.rows import RowQuery
from fraud_assets.quality.schemas import check_features
from fraud_assets.settings import Settings
from fraud_assets.storage.warehouse import Warehouse

MOST_ROWS_IN_MEMORY = 2_500_000
CHUNK = "from cleaned_transactions where rowid >= $start and rowid < $end"
LABELS = "select transaction_id, is_fraud, known_at from labels"


@dataclass
class Written:
    definitions: list[Definition] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)


def write_features(
    warehouse: Warehouse, queries: Sequence[RowQuery], settings: Settings, home: Path, scratch: Path
) -> Written:
    written = Written()
    for built in _stretches(warehouse, queries, settings, home, scratch):
        with ThreadPoolExecutor() as pool:
            violations = pool.submit(check_features, built.table)
            if written.definitions:
                warehouse.append("features", built.table)
            else:
                comments = {one.name: comment(one.description) for one in built.definitions}
                warehouse.write("features", built.table, comments)
        written.definitions = built.definitions
        written.leaks += [leak for leak in built.leaks if leak not in written.leaks]
        written.violations += violations.result()
    warehouse.write("feature_definitions", pl.DataFrame(written.definitions))
    return written


def _stretches(
    warehouse: Warehouse, queries: Sequence[RowQuery], settings: Settings, home: Path, scratch: Path
) -> Iterator[Features]:
    count = warehouse.count("cleaned_transactions")
    if not count or (count <= MOST_ROWS_IN_MEMORY and settings.engine == "local"):
        transactions = warehouse.read("cleaned_transactions")
        yield build_features(transactions, warehouse.query(LABELS), queries, settings)
        return
    keys = [
        key for key in PASSES if warehouse.value(f"select count({key}) from cleaned_transactions")
    ]
    # The table is in (time, id) order, so its row ids are too.
    spans = [
        {"start": start, "end": start + spilled.PART_ROWS}
        for start in range(0, count, spilled.PART_ROWS)
    ]
    chunks = (
        (
            warehouse.query(CHUNK, **span).drop(PASSES.keys() - keys),
            warehouse.query(f"{LABELS} semi join ({CHUNK}) using (transaction_id)", **span),
        )
        for span in spans
    )
    is_spark = settings.engine == "spark"
    if is_spark and settings.spark.folder:
        (scratch := home / settings.spark.folder).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch, prefix="features-") as folder:
        history = spilled.SpilledHistory(Path(folder), keys)
        with ExitStack() as stack:
            engine: spilled.Engine = spilled.on_this_machine
            if is_spark:
                from fraud_assets.features.spark import on_spark

                # Workers may run as another user than the driver.
                Path(folder).chmod(scratch.stat().st_mode)
                engine = stack.enter_context(on_spark(settings.spark))
            if keys:
                history.build(chunks, engine)
        for span in spans:
            transactions = warehouse.query(CHUNK, **span).drop(PASSES.keys() - keys)
            columns = history.of(**span)
            yield assemble(transactions, lambda columns=columns: columns, queries, settings)  # type: ignore[misc]
