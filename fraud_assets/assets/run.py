"""What the steps of one run share: the lock, the records and the unpublished warehouse."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import dagster as dg
from pydantic import Field, PrivateAttr

from fraud_assets.digest import digest
from fraud_assets.errors import FraudError
from fraud_assets.ingest.arrivals import receive
from fraud_assets.ingest.forgetting import forget
from fraud_assets.ingest.intake import Receipt
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.ingest.sealing import seal
from fraud_assets.nightly.champions import Standing
from fraud_assets.nightly.webhook import News, tell
from fraud_assets.settings import Settings
from fraud_assets.storage import generations
from fraud_assets.storage.deliveries import DeliveryRecords
from fraud_assets.storage.home import Home
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import NOTHING_LOADED, Warehouse

progress = logging.getLogger("fraud_assets.progress")

# The tables that models rest on, and the settings that shape each. An asset that is materialised
# on its own refuses to build on one that is out of date.
_CLEANING = ("timezone", "multi_swipe_window")
SHAPED_BY: dict[str, tuple[str, ...]] = {
    "raw_transactions": (),
    "raw_labels": (),
    "cleaned_transactions": _CLEANING,
    **dict.fromkeys(("labels", "features", "training_set"), (*_CLEANING, "label_delay")),
}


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
            self._run = Run(self, cleanup)
            yield self


class Run:
    """Everything opens on first use, so that a failure is a step's, with its plain message."""

    def __init__(self, options: RunOptions, cleanup: ExitStack) -> None:
        self.options = options
        self.cleanup = cleanup
        self.finished: set[dg.AssetKey] = set()
        self.failure: str | None = None
        self.changes = [options.change] if options.change else []
        """What this run has changed, for the overview."""
        self.pages: dict[str, str] = {}
        """Reports, which are published with the warehouse."""

    @cached_property
    def home(self) -> Home:
        home = Home.at(self.options.home)
        self.cleanup.enter_context(home.locked(on_wait=progress.info))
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
        receipt = receive(self.home, named, self.options.settle_seconds, progress.info)
        if receipt.refused:
            self.tell(News("file_refused", "\n".join(receipt.refusal_messages())))
        return receipt

    @cached_property
    def records(self) -> Records:
        return Records(self.home)

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.home, self.records)

    @cached_property
    def warehouse(self) -> Warehouse:
        warehouse = Warehouse(generations.start_draft(self.home))
        self.cleanup.callback(warehouse.close)
        return warehouse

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
            raise FraudError(f"{missing[0]} has not been built yet. Run `fraud run` first.")
        for table in SHAPED_BY.keys() & tables:
            if self.warehouse.basis_of(table) != self._basis(table):
                raise FraudError(
                    f"{table} predates the loaded files or the settings. Run `fraud run` first."
                )

    def note_built(self, table: str) -> None:
        if table in SHAPED_BY:
            self.warehouse.set_basis(table, self._basis(table))

    def _basis(self, table: str) -> str:
        files = [delivery.number for delivery in self.records.deliveries.in_force()]
        return digest(files, self.settings.model_dump(include=set(SHAPED_BY[table])))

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
