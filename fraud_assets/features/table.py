"""Builds the table `features`: in memory, in parts, or on Spark."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.features import spilled
from fraud_assets.features.build import assemble
from fraud_assets.features.catalogue import ALWAYS_THERE, Catalogue
from fraud_assets.features.checkpoint import ALL_LABELS, Checkpoint, stored_rows
from fraud_assets.features.feature import Definition
from fraud_assets.features.history import history_features
from fraud_assets.features.probe import history_definitions
from fraud_assets.features.rows import parse_queries
from fraud_assets.features.spark import on_spark
from fraud_assets.quality.schemas import check_features
from fraud_assets.records.home import Home
from fraud_assets.settings import Settings
from fraud_assets.settings.mistakes import naming_lines
from fraud_assets.warehouse.tables import Warehouse

MOST_ROWS_IN_MEMORY = 2_500_000
# The table is in (time, id) order, so its row ids are too, but deleted rows leave gaps in them.
PARTS = """
    select min(place), max(place) + 1, min(id), max(id)
    from (select rowid as id, row_number() over () - 1 as place from cleaned_transactions)
    group by place // $size
    order by 1
"""
CHUNK = "from cleaned_transactions where rowid between $low and $high"
CHUNK_LABELS = f"{ALL_LABELS} semi join ({CHUNK}) using (transaction_id)"


@dataclass
class BuildSummary:
    sql_files: int
    waiting: dict[str, str]
    definitions: list[Definition] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)


def write_features(
    warehouse: Warehouse, settings: Settings, home: Path, scratch: Path, since: datetime | None
) -> BuildSummary:
    """Writes the table `features`. The rows before `since` are kept as they are."""
    with naming_lines(Home(home).settings_file):
        return _write_features(warehouse, settings, home, scratch, since)


def _write_features(
    warehouse: Warehouse, settings: Settings, home: Path, scratch: Path, since: datetime | None
) -> BuildSummary:
    empty = _empty_columns(warehouse)
    catalogue = Catalogue.of(settings, _columns(warehouse), empty)
    defined = history_definitions(catalogue, settings)
    queries = parse_queries(bundled.texts(bundled.ROW_FEATURES, home))
    # The first row with a card, or with a merchant, brings features that earlier rows lack.
    if not (since and defined.keys() <= feature_groups(warehouse).keys()):
        since = datetime.min
    if kept := since > datetime.min:
        warehouse.cut("features", "occurred_at", since)
    stored = Checkpoint.read(warehouse, catalogue, defined, unchanged_until=since)
    checkpoint = stored.with_new_labels(warehouse)
    summary = BuildSummary(len(queries), catalogue.waiting)
    for transactions, history in _parts(warehouse, checkpoint, since, settings, home, scratch):
        built = assemble(transactions.drop(empty), history, defined, queries, settings)
        with ThreadPoolExecutor() as pool:
            violations = pool.submit(check_features, built.table)
            if kept or summary.definitions:
                warehouse.append("features", built.table)
            else:
                comments = {one.name: one.wording.comment() for one in built.definitions}
                warehouse.write("features", built.table, comments)
        summary.definitions = built.definitions
        summary.leaks += [leak for leak in built.leaks if leak not in summary.leaks]
        summary.violations += violations.result()
    warehouse.write("feature_definitions", pl.DataFrame([one.row() for one in summary.definitions]))
    checkpoint.moved_on(warehouse, settings).write(warehouse)
    return summary


def catalogue_of(warehouse: Warehouse, settings: Settings) -> Catalogue:
    return Catalogue.of(settings, _columns(warehouse), _empty_columns(warehouse))


def definitions(warehouse: Warehouse) -> list[Definition]:
    return list(map(Definition.of_row, warehouse.read("feature_definitions").rows(named=True)))


def feature_digests(warehouse: Warehouse) -> dict[str, str]:
    return {definition.name: definition.digest for definition in definitions(warehouse)}


def feature_groups(warehouse: Warehouse) -> dict[str, str]:
    return {definition.name: definition.group for definition in definitions(warehouse)}


def write_training_set(warehouse: Warehouse) -> None:
    comments = warehouse.comments("features")
    warehouse.build_view("training_set", bundled.sql("marts/training_set"), comments)


def _columns(warehouse: Warehouse) -> pl.Schema:
    return warehouse.query("from cleaned_transactions limit 0").schema


def _empty_columns(warehouse: Warehouse) -> list[str]:
    query = "select count({}) from cleaned_transactions"
    return [name for name in ALWAYS_THERE if not warehouse.value(query.format(name))]


def _parts(
    warehouse: Warehouse,
    checkpoint: Checkpoint,
    since: datetime,
    settings: Settings,
    home: Path,
    scratch: Path,
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yields the transactions from `since` on in parts, each with its history features."""
    catalogue, later = checkpoint.catalogue, "from cleaned_transactions where occurred_at >= $start"
    count, recent, new = (
        warehouse.value(f"select count(*) {later}", start=start)
        for start in (datetime.min, checkpoint.horizon, since)
    )
    first = count - new
    if not new or (recent <= MOST_ROWS_IN_MEMORY and settings.engine == "local"):
        rows = transactions = warehouse.query(later, start=since)
        if first and new:
            start = checkpoint.horizon
            rows, labels = stored_rows(warehouse, catalogue, "occurred_at >= $start", start=start)
        else:
            # With no row to build, the features are only defined.
            labels = warehouse.query(ALL_LABELS if new else f"{ALL_LABELS} limit 0")
        old = checkpoint.rows if new else None
        yield transactions, history_features(catalogue, rows, labels, rows.height - new, old)
    else:
        parts = warehouse.query(PARTS, size=spilled.PART_ROWS).rows()
        chunks = (
            (
                warehouse.query(CHUNK, low=low, high=high),
                warehouse.query(CHUNK_LABELS, low=low, high=high),
            )
            for _, _, low, high in parts
        )
        with _spilled_history(catalogue, chunks, settings, home, scratch) as history:
            for start, end, low, high in parts:
                if end > first:
                    transactions = warehouse.query(CHUNK, low=low, high=high)
                    skipped = max(first - start, 0)
                    yield transactions[skipped:], history.of(start + skipped, end)


@contextmanager
def _spilled_history(
    catalogue: Catalogue,
    chunks: Iterable[tuple[pl.DataFrame, pl.DataFrame]],
    settings: Settings,
    home: Path,
    scratch: Path,
) -> Iterator[spilled.SpilledHistory]:
    is_spark = settings.engine == "spark"
    if is_spark and settings.spark.folder:
        (scratch := home / settings.spark.folder).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch, prefix="features-") as folder:
        history = spilled.SpilledHistory(Path(folder), catalogue)
        with ExitStack() as stack:
            engine: spilled.Engine = spilled.on_this_machine
            if is_spark:
                # Workers may run as another user than the driver.
                Path(folder).chmod(scratch.stat().st_mode)
                engine = stack.enter_context(on_spark(settings.spark))
            if catalogue.passes:
                history.build(chunks, engine)
        yield history
