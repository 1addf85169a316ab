"""What the steps of one run share: the lock, the records and the unpublished warehouse."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

import dagster as dg
import polars as pl
from pydantic import Field, PrivateAttr

from fraud_assets import bundled
from fraud_assets.digest import digest
from fraud_assets.errors import FraudError
from fraud_assets.features.rows import QUERIES
from fraud_assets.helper import helper
from fraud_assets.ingest.arrivals import receive
from fraud_assets.ingest.forgetting import forget
from fraud_assets.ingest.intake import Receipt
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.ingest.raw import raw_transactions
from fraud_assets.ingest.sealing import seal
from fraud_assets.nightly.backlog import Backlog, note_loaded, take_backlog
from fraud_assets.nightly.champions import Standing
from fraud_assets.nightly.provenance import product_digest
from fraud_assets.nightly.rows import label_times
from fraud_assets.nightly.webhook import News, tell
from fraud_assets.quality.imports import import_without_spark
from fraud_assets.settings import Settings
from fraud_assets.storage import generations
from fraud_assets.storage.deliveries import DeliveryRecords
from fraud_assets.storage.home import Home
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import NOT_BUILT, NOTHING_LOADED, Warehouse

progress = logging.getLogger("fraud_assets.progress")

# What later steps import. It is done early if there is time while a new file is judged.
SLOW_IMPORTS = (
    ("features", "pandera.polars"),
    ("candidate", "xgboost"),
    ("profile", "fraud_assets.reports.data_page"),
)
# The tables that models rest on, and the settings that shape each. An asset that is materialised
# on its own refuses to build on one that is out of date.
_CLEANING = ("timezone", "multi_swipe_window")
SHAPED_BY: dict[str, tuple[str, ...]] = {
    "raw_transactions": (),
    "raw_labels": (),
    "cleaned_transactions": _CLEANING,
    **dict.fromkeys(("labels", "features", "training_set"), (*_CLEANING, "label_delay")),
}
LOADED = SHAPED_BY.keys() - {"training_set"}


class RunOptions(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The options of one run."""

    home: str = Field(default="", description="The home. Default: $FRAUD_HOME, or ./data.")
    files: list[str] = Field(default=[], description="Files or folders to load, besides the inbox.")
    forget: list[str] = Field(default=[], description="Loaded files to withdraw first.")
    settle_seconds: float = Field(
        default=0, description="Leave inbox files that changed this recently."
    )
    retrain: bool = Field(
        default=True, description="If false, train only when there is no champion."
    )
    change: str = Field(default="", description="What a person did that this run follows up.")

    _run: "Run" = PrivateAttr()

    @property
    def run(self) -> "Run":
        return self._run

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["RunOptions"]:
        with ExitStack() as cleanup:
            _keep_event_log_open(context, cleanup)
            self._run = Run(self, cleanup)
            yield self


def _keep_event_log_open(context: dg.InitResourceContext, cleanup: ExitStack) -> None:
    """Dagster connects for each event, and SQLite flushes whenever the last connection closes."""
    log = context.instance and context.instance.event_log_storage
    # Only its SQLite storage has this.
    if context.run and (path_of := getattr(log, "path_for_shard", None)):
        for path in map(path_of, ("index", context.run.run_id)):
            cleanup.enter_context(closing(sqlite3.connect(path))).execute("pragma schema_version")


class Run:
    """Everything opens on first use, so that a failure is a step's, with its plain message."""

    def __init__(self, options: RunOptions, cleanup: ExitStack) -> None:
        self.options = options
        self.cleanup = cleanup
        self.selected: set[str] = set()
        """The assets that this run builds."""
        self.finished: set[str] = set()
        self.failure: str | None = None
        self.changes = [options.change] if options.change else []
        """What this run has changed, for the overview."""
        self.pages: dict[str, str] = {}
        """Reports, which are published with the warehouse."""

    @cached_property
    def home(self) -> Home:
        home = Home.at(self.options.home)
        self.cleanup.enter_context(home.locked(on_wait=progress.info))
        # The helper writes to the home too, and so needs the lock as long as it does.
        self.cleanup.callback(helper.finish)
        self.cleanup.callback(generations.discard_draft, home)
        return home

    @cached_property
    def receipt(self) -> Receipt:
        """Accepts the new files. The raw assets call it before they touch anything else."""
        seal(Records(self.home))
        for file in self.options.forget:
            for delivery in forget(DeliveryRecords(self.home.records), Path(file)):
                progress.info(f"Forgot {delivery.file}, and any model that was fitted on it.")
        named = [Path(file) for file in self.options.files]
        needed = [one for step, one in SLOW_IMPORTS if step in self.selected]
        helper.chores = [partial(import_without_spark, module) for module in needed]
        receipt = receive(self.home, named, self.options.settle_seconds, progress.info)
        if receipt.refused:
            self.tell(News("file_refused", "\n".join(receipt.refusal_messages())))
        return receipt

    @cached_property
    def records(self) -> Records:
        return Records(self.home)

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """Read once, since analysts add to them during a run."""
        return self.records.verdicts.table()

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.home, self.records)

    @cached_property
    def warehouse(self) -> Warehouse:
        warehouse = Warehouse(generations.start_draft(self.home))
        self.cleanup.callback(warehouse.close)
        return warehouse

    @cached_property
    def backlog(self) -> Backlog | None:
        """Each loaded table asks for it before it changes. Without one, it is built whole."""
        backlog = take_backlog(self.warehouse, self.records.deliveries, self.verdicts, self._rules)
        return backlog if self.selected >= LOADED else None

    @property
    def since(self) -> datetime | None:
        return self.backlog.since if self.backlog else None

    @cached_property
    def _rules(self) -> str:
        """All but the records that the loaded tables depend on."""
        columns = raw_transactions(self.records.deliveries).collect_schema()
        queries = bundled.texts(QUERIES, self.home.root)
        settings = self.settings.model_dump(include={*SHAPED_BY["features"], "engine"})
        return digest(product_digest(), settings, queries, str(columns))

    @cached_property
    def label_times(self) -> pl.DataFrame:
        # They are paired with the features by position, so all must be of the same files.
        self.require(["cleaned_transactions", "labels"])
        return label_times(self.warehouse)

    @property
    def standing(self) -> Standing:
        return Standing.of(self.warehouse, self.records)

    def tell(self, news: News) -> None:
        if problem := tell(Home.at(self.options.home), news):
            progress.info(problem)

    def require(self, tables: list[str]) -> None:
        if missing := [table for table in tables if not self.warehouse.has(table)]:
            if not self.warehouse.has("raw_transactions"):
                raise FraudError(NOTHING_LOADED)
            raise FraudError(NOT_BUILT.format(missing[0]))
        for table in SHAPED_BY.keys() & tables:
            if self.warehouse.basis_of(table) != self._basis(table):
                raise FraudError(
                    f"{table} predates the loaded files, the settings or the code. "
                    "Run `fraud run` first."
                )

    def note_built(self, table: str) -> None:
        if table in SHAPED_BY:
            self.warehouse.set_basis(table, self._basis(table))
        self.finished.add(table)
        if table in LOADED and self.finished >= LOADED:
            note_loaded(self.warehouse, self.records.deliveries, self._rules)

    def _basis(self, table: str) -> str:
        files = [delivery.number for delivery in self.records.deliveries.in_force()]
        shaping = self.settings.model_dump(include=set(SHAPED_BY[table]))
        return digest(files, shaping, bundled.texts("sql/cleaned/*.sql"))

    def abandon(self, failure: str) -> None:
        """Drops the draft at once: on a full disk, Dagster needs the room to record the failure."""
        self.failure = failure
        self.cleanup.close()
        self.tell(News("run_failed", failure))

    def publish(self) -> list[Path]:
        # Closing would checkpoint too, but would swallow the error of a full disk.
        self.warehouse.connection.execute("checkpoint")
        self.warehouse.close()
        return generations.publish(self.home, self.pages)
