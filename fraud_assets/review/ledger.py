"""Lets one query see every transaction: the warehouse's, and those that the service took since."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.zones import to_local
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.records import live
from fraud_assets.records.decisions import SCORES, with_actions
from fraud_assets.warehouse.generations import newest_name
from fraud_assets.warehouse.tables import Warehouse

ID, NUMBER = "transaction_id", live.NUMBER
LOADED = """
    select transaction_id from cleaned_transactions
    where occurred_at >= $first and transaction_id in (select transaction_id from new)
"""


class Taken(NamedTuple):
    """This is what the service has taken. Rows and responses have their numbers in its log."""

    rows: pl.DataFrame = pl.DataFrame(
        schema={ID: pl.String, "occurred_at": pl.Datetime, NUMBER: pl.Int64}
    )
    decisions: pl.DataFrame = SCORES.to_frame()
    responses: pl.DataFrame = pl.DataFrame(schema={NUMBER: pl.Int64, **live.RESPONSES})


@dataclass(frozen=True)
class Ledger:
    warehouse: Warehouse
    taken: Taken = Taken()  # noqa: RUF009
    generation: str | None = None

    def query(self, select: str, **given: object) -> pl.DataFrame:
        """Runs a query of `ledger` and `decisions`. A frame that is `given` is a table to it."""
        warehouse, taken = self.warehouse, self.taken
        scores = "union all by name from scores" if warehouse.has("scores") else ""
        frames = {name: one for name, one in given.items() if isinstance(one, pl.DataFrame)}
        with warehouse.seeing(
            taken=taken.rows, decided=taken.decisions, responses=taken.responses, **frames
        ):
            return warehouse.query(
                f"with ledger as not materialized ({bundled.sql('review/ledger')}), "
                f"decisions as not materialized (from decided {scores}) from ({select})",
                **{name: one for name, one in given.items() if name not in frames},
            )


class LogReader:
    """Follows the service's log on a connection of its own, so that no request waits for a page."""

    def __init__(self) -> None:
        self._lock, self._taken = Lock(), Taken()
        self._generation: str | None = None
        self._until = self._count = 0

    @contextmanager
    def ledger(self, snapshot: Snapshot) -> Iterator[Ledger]:
        generation = newest_name(snapshot.home)
        with closing(Warehouse.published(snapshot.home)) as warehouse:
            with self._lock, live.opened(snapshot.records.folder) as log:
                # The service removes rows from its log once a warehouse holds them.
                if (generation, log.count_until(self._until)) != (self._generation, self._count):
                    self._generation, self._taken, self._until = generation, Taken(), 0
                self._read_on(log, warehouse, snapshot)
                taken = self._taken
            yield Ledger(warehouse, taken, generation)

    def position(self, snapshot: Snapshot) -> object:
        """Returns, quickly, a value that changes whenever the ledger does."""
        with live.opened(snapshot.records.folder) as log:
            return newest_name(snapshot.home), log.last_numbers()

    def _read_on(self, log: live.LiveLog, warehouse: Warehouse, snapshot: Snapshot) -> None:
        rows, decisions, responses = self._taken
        told = log.responses(after=responses.select(pl.max(NUMBER)).item() or 0)
        if told.height:
            responses = pl.concat([responses, told.rename({"number": NUMBER})])
            responses = responses.unique(ID, keep="last")
        new, decided = log.payments(snapshot.columns, after=self._until)
        if new.height:
            self._until = new[NUMBER][-1]
            with warehouse.seeing(new=new[[ID]]):
                loaded = warehouse.query(LOADED, first=new["occurred_at"].min())
            new = new.join(loaded, ID, "anti")
            new = new.with_columns(
                local_time=to_local(new["occurred_at"], snapshot.settings.timezone)
            )
            rows = pl.concat([rows, new], how="diagonal_relaxed", rechunk=True)
            decided = with_actions(decided.lazy()).with_columns(is_live=True).collect()
            decisions = pl.concat([decisions, decided], rechunk=True)
        self._taken, self._count = Taken(rows, decisions, responses), log.count_until(self._until)
