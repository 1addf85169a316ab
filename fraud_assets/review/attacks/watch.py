"""Keeps the attacks up to date while the service runs, apart from the requests."""

import time
from datetime import datetime
from threading import Lock

import polars as pl

from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.records.live import NUMBER
from fraud_assets.review.attacks.finding import AttackFinder, stored_attempts
from fraud_assets.review.attacks.grouping import ATTEMPTS
from fraud_assets.review.ledger import Ledger, LogReader
from fraud_assets.review.queue import RECENT
from fraud_assets.warehouse import clock

REST_FACTOR, LONGEST_REST_SECONDS = 30, 20
"""After a look it rests this many times as long, so that requests keep the processor."""


class AttackWatch:
    def __init__(self, reader: LogReader) -> None:
        self._reader, self._lock = reader, Lock()
        self._attempts = ATTEMPTS.to_frame()
        self._position: object = None
        self._generation: str | None = None
        self._seen, self._rests_until = (0, 0), 0.0

    def attempts(self, snapshot: Snapshot) -> pl.DataFrame:
        """Returns the attempts of all attacks, as `attack_attempts` will have them."""
        with self._lock:
            if (started := time.monotonic()) >= self._rests_until and self._position != (
                position := self._reader.position(snapshot)
            ):
                with self._reader.ledger(snapshot) as ledger:
                    self._look(ledger)
                rest = min(REST_FACTOR * (time.monotonic() - started), LONGEST_REST_SECONDS)
                self._position, self._rests_until = position, time.monotonic() + rest
            return self._attempts

    def _look(self, ledger: Ledger) -> None:
        known, seen, changes = self._attempts, self._seen, []
        if ledger.generation != self._generation:
            self._finder = AttackFinder(ledger.warehouse)
            known, seen = stored_attempts(ledger.warehouse), (0, 0)
            changes.append(self._finder.stored_until(ledger.warehouse) or datetime.min)
        logged = ledger.taken.rows, ledger.taken.responses
        for rows, last in zip(logged, seen, strict=True):
            changes += rows.filter(pl.col(NUMBER) > last)["occurred_at"].bottom_k(1).to_list()
        if (changed_at := min(changes, default=datetime.max)) < datetime.max:
            # What a very late row changes is no live attack, and can wait for the night.
            oldest = clock.before(clock.now(ledger.warehouse), RECENT)
            known = self._finder.update(ledger, known, max(changed_at, oldest))
        self._attempts, self._generation = known, ledger.generation
        rows_until, responses_until = (one.select(pl.max(NUMBER)).item() or 0 for one in logged)
        self._seen = rows_until, responses_until
