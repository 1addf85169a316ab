"""The resources: a run's options, and the warehouse that its steps write to."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import dagster as dg
import duckdb
from pydantic import Field, PrivateAttr

from fraud_assets.assets.discarding import report_discarded
from fraud_assets.base import worker
from fraud_assets.base.errors import FraudError, advice_on
from fraud_assets.monitoring import webhook
from fraud_assets.purge.unfinished import check_no_purge_is_unfinished
from fraud_assets.records.home import Home
from fraud_assets.records.integrity import verify_records
from fraud_assets.records.records import Records
from fraud_assets.upgrades import upgrade, upgraded
from fraud_assets.warehouse import generations
from fraud_assets.warehouse.draft import Draft
from fraud_assets.warehouse.tables import Warehouse

progress = dg.get_dagster_logger("progress")
"""Its lines go to the run's log in Dagster, and the `fraud` command prints them too."""
WRITE_ERRORS = (
    OSError,
    sqlite3.OperationalError,
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.TransactionException,
)


class RunOptions(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The options of one run."""

    home: str = Field(default="", description="The home. Default: $FRAUD_HOME, or ./data.")
    files: list[str] = Field(default=[], description="Files or folders to load, besides the inbox.")
    forget: list[str] = Field(default=[], description="Loaded files to withdraw first.")
    settle_seconds: float = Field(default=0, description="Leave files that changed this recently.")
    retrain: bool = Field(default=True, description="If false, train only without a champion.")
    change: str = Field(default="", description="What a person did that this run follows up.")


class NamedFiles(NamedTuple):
    """A command's files come as a resource: Dagster stores config, and a name may hold a card."""

    load: Sequence[Path] = ()
    forget: Sequence[Path] = ()


class WarehouseResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Makes a run one transaction: its steps write to a draft, which is published or discarded."""

    options: dg.ResourceDependency[RunOptions]

    _lock: ExitStack | None = PrivateAttr(None)
    _draft: Draft | None = PrivateAttr(None)
    _failure: str | None = PrivateAttr(None)

    @property
    def home(self) -> Home:
        return Home.at(self.options.home)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        try:
            yield self
        finally:
            worker.stop()
            self._release()
            if context.instance and context.run:
                report_discarded(context.instance, context.run.run_id, self.home)

    @contextmanager
    def records(self) -> Iterator[Home]:
        """Gives the home, whose records may be added to until the draft is begun."""
        with self._plain_failures():
            if not self._lock:
                self._lock = ExitStack()
                self._lock.enter_context(self.home.locked(on_wait=progress.info))
                self._make_ready()
            yield self.home

    @contextmanager
    def draft(self, context: dg.AssetExecutionContext | None = None) -> Iterator[Draft]:
        """Gives the run's draft, once the tables that the step reads are there and up to date."""
        with self.records() as home:
            self._draft = self._draft or Draft(home)
            if context:
                progress.debug(context.op_def.name)
                inputs = set().union(*(outputs := context.assets_def.asset_deps).values())
                self._draft.require({key.path[-1] for key in inputs - outputs.keys()})
            yield self._draft

    @contextmanager
    def published(self) -> Iterator[Warehouse]:
        """Gives a study the warehouse to read, while nights go on publishing newer ones."""
        with self._plain_failures():
            self.publish()
            home = upgraded(self.home, progress.warning)
            turn = home.locked(progress.info, home.study_lock)
            with turn, closing(Warehouse.published(home)) as warehouse:
                yield warehouse

    def publish(self) -> None:
        """Makes the draft the warehouse that users see, and lets other runs have the home."""
        for path in self._draft.publish() if self._draft else ():
            progress.warning(f"You wrote to an earlier warehouse, so it is kept: {path}")
        self._release()

    def notify(self, event: webhook.Event) -> None:
        if problem := webhook.notify(self.home, event):
            progress.warning(problem)

    def _make_ready(self) -> None:
        if problem := webhook.resend(self.home):
            progress.warning(problem)
        generations.check_has_its_records(self.home)
        upgrade(self.home, progress.warning)
        verify_records(Records(self.home))
        check_no_purge_is_unfinished(self.home)

    def _release(self) -> None:
        if self._draft:
            self._draft.discard()
        if self._lock:
            self._lock.close()
        self._draft = self._lock = None

    @contextmanager
    def _plain_failures(self) -> Iterator[None]:
        """A failure discards the draft, so the steps that Dagster still starts fail at once."""
        if not self._failure:
            try:
                yield
                return
            except FraudError as error:
                self._fail(f"{str(error).removesuffix('.')}. Nothing was published.")
            except WRITE_ERRORS as error:
                self._fail(
                    f"The home could not be written: {error}. Nothing was published, and no record "
                    f"is lost. {advice_on(error)}"
                )
            except Exception as error:
                self._fail(f"A step failed with {type(error).__name__}. Nothing was published.")
                raise
        raise dg.Failure(self._failure, allow_retries=False) from None

    def _fail(self, cause: str) -> None:
        """The draft goes at once: on a full disk, Dagster needs the room to record the failure."""
        if not self._failure:
            self._failure = cause
            self._release()
            self.notify(webhook.Event("run_failed", cause))
