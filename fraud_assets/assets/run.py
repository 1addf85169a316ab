"""What the steps of one run share: the lock, the records and the unpublished warehouse."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

import dagster as dg
import polars as pl
from pydantic import Field, PrivateAttr

from fraud_assets.errors import FraudError
from fraud_assets.helper import helper
from fraud_assets.ingest.arrivals import receive
from fraud_assets.ingest.forgetting import forget
from fraud_assets.ingest.intake import Receipt
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.ingest.raw import raw_transactions
from fraud_assets.ingest.sealing import seal
from fraud_assets.nightly.backlog import Backlog, take_backlog
from fraud_assets.nightly.champions import Standing
from fraud_assets.nightly.fingerprints import LOADED, STAMPED, Fingerprints
from fraud_assets.nightly.integrity import verify_records
from fraud_assets.nightly.rows import label_times
from fraud_assets.nightly.webhook import News, resend, tell
from fraud_assets.purging.unfinished import check_no_purge_is_unfinished
from fraud_assets.quality.imports import import_without_spark
from fraud_assets.settings import Settings
from fraud_assets.storage import generations
from fraud_assets.storage.deliveries import DeliveryRecords
from fraud_assets.storage.home import Home
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import DAMAGED, NOT_BUILT, NOTHING_LOADED, Warehouse
from fraud_assets.upgrades import upgrade

progress = logging.getLogger("fraud_assets.progress")

unmasked_paths: ContextVar[Mapping[str, list[str]]] = ContextVar("unmasked_paths")
"""A command's `files` and `forget`. Dagster stores a run's options, so those are masked."""

# What later steps import. It is done early if there is time while a new file is judged.
SLOW_IMPORTS = (
    ("features", "pandera.polars"),
    ("candidate", "xgboost"),
    ("profile", "fraud_assets.reports.data_page"),
)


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
        self.log_warning: Callable[[str], object] = lambda _: None
        """It writes to Dagster's log of the current step."""

    @cached_property
    def home(self) -> Home:
        home = Home.at(self.options.home)
        self.cleanup.enter_context(home.locked(on_wait=progress.info))
        # The helper writes to the home too, and so needs the lock as long as it does.
        self.cleanup.callback(helper.finish)
        self.cleanup.callback(generations.discard_draft, home)
        if problem := resend(home):
            self.warn(problem)
        generations.check_has_its_records(home)
        upgrade(home, self.warn)
        verify_records(Records(home))
        check_no_purge_is_unfinished(home)
        return home

    @cached_property
    def receipt(self) -> Receipt:
        """Accepts the new files. The raw assets call it before they touch anything else."""
        seal(Records(self.home))
        paths = unmasked_paths.get({})
        for file in paths.get("forget", self.options.forget):
            for delivery in forget(DeliveryRecords(self.home.records), Path(file)):
                progress.info(f"Forgot {delivery.file}, and any model that was fitted on it.")
        named = [Path(file) for file in paths.get("files", self.options.files)]
        needed = [one for step, one in SLOW_IMPORTS if step in self.selected]
        helper.chores = [partial(import_without_spark, module) for module in needed]
        receipt = receive(self.home, named, self.options.settle_seconds, progress.info)
        for message in receipt.superseded:
            self.warn(message)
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
        path, was_damaged = generations.start_draft(self.home)
        if was_damaged and not self.selected >= LOADED:
            raise FraudError(DAMAGED)
        if was_damaged:
            self.warn("The warehouse was damaged, so it is rebuilt from the records.")
        self.cleanup.callback((warehouse := Warehouse(path)).close)
        return warehouse

    @property
    def fingerprints(self) -> Fingerprints:
        deliveries = self.records.deliveries.in_force()
        return Fingerprints.at(self.home.root, self.settings, deliveries, self.warehouse)

    @cached_property
    def backlog(self) -> Backlog | None:
        """Each loaded table asks for it before it changes. Without one, it is built whole."""
        if not self.selected >= LOADED:
            return None
        records = self.records.deliveries
        columns = raw_transactions(records).collect_schema()
        return take_backlog(self.warehouse, self.fingerprints, records, columns, self.verdicts)

    @property
    def after_delivery(self) -> int | None:
        return self.backlog.after_delivery if self.backlog else None

    @cached_property
    def since(self) -> datetime | None:
        """The tables are built from this moment on. The labels may move it back."""
        return self.backlog.since if self.backlog else None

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
            self.warn(problem)

    def warn(self, message: str) -> None:
        self.log_warning(message)
        progress.info(message)

    def require(self, tables: list[str]) -> None:
        if missing := [table for table in tables if not self.warehouse.has(table)]:
            if not self.warehouse.has("raw_transactions"):
                raise FraudError(NOTHING_LOADED)
            raise FraudError(NOT_BUILT.format(missing[0]))
        for table in sorted(STAMPED.intersection(tables) - self.finished):
            if not self.fingerprints.is_current(table, self.warehouse):
                raise FraudError(
                    f"{table} predates the loaded files, the settings or the code. "
                    "Run `fraud run` first."
                )

    def note_built(self, table: str) -> None:
        if table in STAMPED:
            self.warehouse.set_fingerprint(table, self.fingerprints.of(table))
        self.finished.add(table)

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
