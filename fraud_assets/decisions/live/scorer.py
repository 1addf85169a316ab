"""Scores transactions as they come, and follows the home as runs and people change it."""

import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import accumulate, compress, pairwise
from threading import Lock
from typing import Any, TypeVar

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.base.errors import FraudError, advice_on
from fraud_assets.decisions.live.actions import add_actions
from fraud_assets.decisions.live.champions import UNSCORED
from fraud_assets.decisions.live.clearings import IS_CLEARING, has_clearings, without_clearings
from fraud_assets.decisions.live.live_state import LiveState
from fraud_assets.decisions.live.parts import PART_ROWS, Part, Scored, in_parts, joined
from fraud_assets.decisions.live.recent import RecentRows
from fraud_assets.decisions.live.responses import answered, answers_in, responses_in, with_own_ids
from fraud_assets.decisions.live.retries import are_ignored, identified, new_places
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.ingest.live_log import what_is_loaded
from fraud_assets.records.home import Home
from fraud_assets.records.live import LiveLog
from fraud_assets.settings.policy import HOLDING_UP

ID = "transaction_id"
ANSWER = (ID, "score", "is_alert", "reasons", "model_version", "action", "rules", "policy_version")
CATCH_UP_ROUNDS, TURN_SECONDS = 3, 0.002
DRILL_ROWS = 20_000
NEARLY_FULL_BYTES = 2**20
Item = TypeVar("Item")
Objects = Sequence[Mapping[str, Any]]


class Unavailable(FraudError):
    """The service cannot score for now, and the request can be sent again."""


class Scorer:
    """Serves one batch of requests at a time, so that each sees all that came before it."""

    def __init__(self, home: Home) -> None:
        self.home, self._lock = home, Lock()
        self._write_failed = False
        self.log = self.drills = LiveLog(None)
        self.reload()

    @property
    def snapshot(self) -> Snapshot:
        return self.state.snapshot

    def reload(self) -> None:
        """Reads the newest warehouse. Meanwhile, requests are served from the last one."""
        state = LiveState(self.home)
        log = LiveLog(state.snapshot.records.folder)
        loaded = what_is_loaded(log, state.snapshot.records, state.snapshot.deliveries)
        # Each round has less to take in, and only the last one holds up requests.
        for _ in range(CATCH_UP_ROUNDS):
            state.catch_up(log, loaded)
        with self._lock:
            state.catch_up(log, loaded)
            self.log.close()
            # Freeing the last state takes a while, which need not be under the lock.
            replaced = getattr(self, "state", None)
            self.state, self.log, self.drills = state, log, LiveLog(None)
        del replaced
        for start in _in_turns(range(0, len(loaded.ids), PART_ROWS)):
            with self._lock:
                log.remove(loaded.ids[start : start + PART_ROWS])
        with self._lock:
            log.remove_responses(loaded.responses_until)

    @contextmanager
    def locked(self) -> Iterator[LiveState]:
        with self._lock:
            if self.snapshot.records.is_built_in and self.home.has_own_data:
                raise Unavailable("The home's first real file is being loaded. Try again soon.")
            self.state.champions.follow()
            with self._writing():
                self.state.policy.follow()
            yield self.state

    def champion(self) -> int | None:
        """Until a home has its first model, lists and rules decide alone."""
        if (champions := self.state.champions).has_had_one and not champions.version:
            raise Unavailable("No model can score any more. `fraud run` trains a new one.")
        return champions.version

    def check_health(self) -> None:
        """Tries a write if there is cause for doubt. It costs a flush, so it is not routine."""
        is_full = shutil.disk_usage(self.home.root).free < NEARLY_FULL_BYTES
        in_doubt = self._write_failed or is_full
        if self._lock.locked() and not in_doubt:
            # Whoever holds the lock has just made the other checks.
            return
        with self.locked():
            if in_doubt:
                with self._writing():
                    self.log.probe()
                self._write_failed = False

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            self._write_failed = True
            raise Unavailable(f"Nothing can be recorded: {error}. {advice_on(error)}") from None

    def score(self, objects: Objects) -> Scored:
        return self.score_together([objects])[0]

    def score_together(self, requests: Sequence[Objects]) -> list[Scored]:
        """Scores and records several requests as one, or raises and records none."""
        with self.locked() as state:
            # Each is read alone, so that no date or generated id depends on a stranger's rows.
            rows = pl.concat(map(state.snapshot.reader.read, requests), how="diagonal")
            scored = self._score(rows, self.log, [state.history.real])
        edges = accumulate(map(len, requests), initial=0)
        return [Scored(scored.answers[a:b], scored.outcomes[a:b]) for a, b in pairwise(edges)]

    def read_in_parts(self, objects: Objects) -> list[Part]:
        """Reads a large request without holding up others."""
        snapshot = self.snapshot
        return in_parts(snapshot.reader.read(objects), snapshot.reading)

    def check_part(self, part: Part) -> None:
        """Raises as `score_part` would for a bad row, before any part is recorded."""
        with self._reading_as(part) as state:
            identified(state.history, part.rows, self.log, [state.history.real], part.places)

    def score_part(self, part: Part) -> Scored:
        with self._reading_as(part) as state:
            return self._score(part.rows, self.log, [state.history.real])

    @contextmanager
    def _reading_as(self, part: Part) -> Iterator[LiveState]:
        with self.locked() as state:
            if state.snapshot.reading != part.reading:
                raise Unavailable("The mapping has just changed. Send the request again.")
            yield state

    def drill(self, objects: Objects, are_mapped: bool = True) -> Scored:
        """Scores test rows, which see the real history and each other. No real row sees them."""
        snapshot, results = self.snapshot, []
        reader, own = snapshot.reader, list(snapshot.columns)
        rows = reader.read_drill(objects, own) if are_mapped else reader.read(objects)
        parts = in_parts(rows.with_columns(pl.format("drill-{}", ID)), snapshot.reading)
        for part in _in_turns(parts):
            with self._reading_as(part) as state:
                self.drills.keep_newest(DRILL_ROWS)
                state.history.drilled.keep_newest(DRILL_ROWS)
                recent = [state.history.real, state.history.drilled]
                results.append(self._score(part.rows, self.drills, recent))
        return joined(parts, results)

    def record_outcomes(self, objects: Objects) -> int:
        """Records responses and answers to challenges, and returns how many were new."""
        told, recorded = self.snapshot.reader.read_outcomes(objects), 0
        parts = [
            (told[start : start + PART_ROWS], range(start, min(start + PART_ROWS, told.height)))
            for start in range(0, told.height, PART_ROWS)
        ]
        # One unknown id refuses them all, so the later parts are checked before any is recorded.
        for part, places in _in_turns(parts[1:]):
            with self.locked() as state:
                with_own_ids(part, state.history, places)
        for part, places in _in_turns(parts):
            with self.locked() as state:
                outcomes = with_own_ids(part, state.history, places)
                new = self._record_responses(outcomes) | self._record_answers(outcomes)
                recorded += len(new)
        return recorded

    def _record_responses(self, outcomes: Sequence[Row]) -> set[str]:
        if not (responses := responses_in(outcomes)):
            return set()
        changed = answered(responses, self.state.history)
        if ids := {own for rows in changed for own in rows[ID].to_list()}:
            with self._writing():
                self.log.append_responses(changed)
            self.state.take_responses(changed)
        return ids

    def _record_answers(self, outcomes: Sequence[Row]) -> set[str]:
        history = self.state.history
        if answers := answers_in(outcomes, history.verdicts):
            # The rows of the newest second have been scored without these labels.
            moment = history.now(self.log) + timedelta(seconds=1)
            with self._writing():
                self.snapshot.records.verdicts.add_answers(answers, moment)
            self.state.entities.read_verdicts(only_new=True)
        return set(answers)

    def _score(self, rows: pl.DataFrame, log: LiveLog, recent: Sequence[RecentRows]) -> Scored:
        self.champion()
        sent, is_ignored = rows[ID].to_list(), are_ignored(rows)
        rows, answers = identified(self.state.history, rows, log, recent, range(rows.height))
        ids = rows[ID].to_list()
        outcomes = ["ignored" if one else "retry" for one in is_ignored]
        if places := new_places(rows, answers):
            new = rows if len(places) == len(ids) else rows[places]
            decisions = self._decide_and_log(new, log)
            for at, one in zip(places, decisions, strict=True):
                answers[ids[at]] = one
                outcomes[at] = "unscored" if one["score"] is None else "scored"
        return Scored(
            [
                _answer(UNSCORED if ignored else answers[own], given)
                for own, given, ignored in zip(ids, sent, is_ignored, strict=True)
            ],
            outcomes,
        )

    def _decide_and_log(self, new: pl.DataFrame, log: LiveLog) -> list[Row]:
        """A clearing is only logged: its money has gone, and it is too late to decide on it."""
        state, snapshot = self.state, self.snapshot
        new, times = state.with_every_column(new), new["occurred_at"]
        with (state.drilling if log is self.drills else state.adding)(new) as features:
            if has_clearings(new):
                times = times.set(new.select(IS_CLEARING).to_series(), None)
            found = {one[ID]: one for one in features}
            rows = [
                found.get(one) or dict.fromkeys(snapshot.features) | {ID: one}
                for one in new[ID].to_list()
            ]
            decisions = state.champions.decide(times.to_list(), rows)
            decider, zone = state.policy.decider, snapshot.settings.timezone
            of_payments = list(compress(decisions, times.to_list()))
            own = [found[one[ID]] for one in of_payments]
            add_actions(decider, without_clearings(new), own, of_payments, zone)
            with self._writing():
                log.append(snapshot.reading, new, snapshot.features, rows, decisions)
        if log is self.log:
            state.hold_up(new, [one[ID] for one in decisions if one["action"] in HOLDING_UP])
        return decisions


def _in_turns(parts: Iterable[Item]) -> Iterator[Item]:
    """Pauses between parts, since a thread that takes the lock again at once lets no other in."""
    for place, part in enumerate(parts):
        time.sleep(TURN_SECONDS if place else 0)
        yield part


def _answer(decision: Mapping[str, Any], sent_id: str) -> dict[str, Any]:
    """A clearing has no action, and nor has a decision that format 1 logged."""
    answer = {name: decision.get(name) for name in ANSWER}
    answer[ID] = sent_id.removesuffix("-clearing").removesuffix("-increment")
    answer["reasons"], answer["rules"] = answer["reasons"] or [], list(answer["rules"] or ())
    answer["action"] = answer["action"] or ("review" if answer["is_alert"] else "approve")
    return answer
