"""Scores transactions as they come, and follows the home as runs and people change it."""

import json
import os
import re
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from threading import Lock
from typing import Any

import polars as pl

from fraud_assets.base.errors import FraudError, advice_on
from fraud_assets.decisions.live.clearings import IS_CLEARING
from fraud_assets.decisions.live.features import LiveFeatures
from fraud_assets.decisions.live.history import History
from fraud_assets.decisions.live.recent import RecentRows
from fraud_assets.decisions.live.responses import changed_responses
from fraud_assets.decisions.live.snapshot import Snapshot
from fraud_assets.decisions.reasons import decide
from fraud_assets.ingest.live_log import drop_what_is_loaded
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.ingest.reused_ids import distinct_ids, traits_of
from fraud_assets.modeling.model import Model
from fraud_assets.modeling.windows import Window
from fraud_assets.records.decisions import SCORES
from fraud_assets.records.home import Home
from fraud_assets.records.journal import wall_clock
from fraud_assets.records.live import LiveLog
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry, load_model

ID = "transaction_id"
ANSWER = (ID, "score", "is_alert", "reasons", "model_version")
UNSCORED = dict.fromkeys(SCORES) | {"is_alert": False}
DRILL_ROWS = 20_000
NEARLY_FULL_BYTES = 2**20


class Unavailable(FraudError):
    """The service cannot score for now, and the request can be sent again."""


@dataclass(frozen=True)
class Scored:
    answers: list[dict[str, Any]]
    outcomes: list[str]
    """Each row is `scored`, `unscored`, a `retry` or `ignored`."""

    @property
    def counts(self) -> Counter[str]:
        """Counts each outcome, and the new `alerts`."""
        rows = zip(self.answers, self.outcomes, strict=True)
        alerts = sum(answer["is_alert"] for answer, outcome in rows if outcome == "scored")
        return Counter(self.outcomes) + Counter(alerts=alerts)


class Scorer:
    """Serves one batch of requests at a time, so that each sees all that came before it."""

    def __init__(self, home: Home) -> None:
        self.home, self._lock = home, Lock()
        self._models: dict[int, Model] = {}
        self._write_failed = False
        self.log = self.drills = LiveLog(None)
        self.reload()

    def reload(self) -> None:
        """Reads the newest warehouse. Meanwhile, requests are served from the last one."""
        snapshot = Snapshot.load(self.home)
        history = History(snapshot)
        features, records = LiveFeatures(history), snapshot.records
        with self._lock:
            self.log.close()
            self.log, self.drills = LiveLog(records.folder), LiveLog(None)
            drop_what_is_loaded(self.log, records, snapshot.deliveries)
            history.read_verdicts()
            history.catch_up(self.log)
            self.snapshot, self.history, self.features = snapshot, history, features
            self._models, self._changes = {}, -1
            self._follow_promotions()

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            if self.snapshot.records.is_built_in and self.home.has_own_data:
                raise Unavailable("The home's first real file is being loaded. Try again soon.")
            self._follow_promotions()
            yield

    def champion(self) -> int:
        for version, _ in self._periods:
            return version
        raise Unavailable("No model can score any more. `fraud run` trains a new one.")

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

    def score(self, objects: Sequence[Mapping[str, Any]]) -> Scored:
        return self.score_together([objects])[0]

    def score_together(self, requests: Sequence[Sequence[Mapping[str, Any]]]) -> list[Scored]:
        """Scores and records several requests as one, or raises and records none."""
        with self.locked():
            # Each is read alone, so that no date or generated id depends on a stranger's rows.
            rows = pl.concat(map(self.snapshot.reader.read, requests), how="diagonal")
            scored = self._score(rows, self.log, [self.history.real])
        edges = accumulate(map(len, requests), initial=0)
        return [Scored(scored.answers[a:b], scored.outcomes[a:b]) for a, b in pairwise(edges)]

    def drill(self, objects: Sequence[Mapping[str, Any]]) -> Scored:
        """Scores test rows, which see the real history and each other. No real row sees them."""
        with self.locked():
            rows = self.snapshot.reader.read_drill(objects, list(self.snapshot.columns))
            self.drills.keep_newest(DRILL_ROWS)
            self.history.drilled.keep_newest(DRILL_ROWS)
            rows = rows.with_columns(pl.format("drill-{}", ID))
            return self._score(rows, self.drills, [self.history.real, self.history.drilled])

    def record_responses(self, objects: Sequence[Mapping[str, Any]]) -> int:
        """Records the responses to transactions that were scored, and returns how many were new."""
        with self.locked():
            told = self.snapshot.reader.read_responses(objects)
            if (changed := changed_responses(told, self.history)).height:
                with self._writing():
                    self.log.append_responses(changed)
                self.history.take_responses(changed)
            return changed.height

    def _score(self, rows: pl.DataFrame, log: LiveLog, recent: Sequence[RecentRows]) -> Scored:
        self.champion()
        ids = sent = rows[ID].to_list()
        if (namesakes := self.history.namesakes(sent, recent)) or len(set(sent)) < len(sent):
            ids = distinct_ids(traits_of(rows), namesakes)
            rows = rows.with_columns(pl.Series(ID, ids))
        given = [*self.snapshot.decisions.find(ids).rows(named=True)]
        given += map(json.loads, log.answers(ids))
        answers = {one[ID]: one for one in given}
        types = rows["type"].to_list() if "type" in rows.columns else [None] * rows.height
        kept = [(at, one) for at, one in enumerate(ids) if types[at] != "ignored"]
        firsts = {one: at for at, one in reversed(kept) if one not in answers}
        outcomes = ["ignored" if kind == "ignored" else "retry" for kind in types]
        if firsts:
            new = rows if len(firsts) == len(ids) else rows[sorted(firsts.values())]
            self._check_ids_are_free(new, firsts)
            decisions = self._decide_and_log(self._with_every_column(new), log, recent)
            answers |= {one[ID]: one for one in decisions.rows(named=True)}
            for own, at in firsts.items():
                outcomes[at] = "unscored" if answers[own]["score"] is None else "scored"
        return Scored(
            [
                _answer(UNSCORED if kind == "ignored" else answers[own], given)
                for own, given, kind in zip(ids, sent, types, strict=True)
            ],
            outcomes,
        )

    def _decide_and_log(
        self, new: pl.DataFrame, log: LiveLog, recent: Sequence[RecentRows]
    ) -> pl.DataFrame:
        """A clearing is only logged: its money has gone, and it is too late to decide on it."""
        seen, times = self.history.as_in_history(new, recent), new["occurred_at"]
        shaped = self.history.shaped(seen)
        if seen is new:
            features = self.features.of(new, shaped, recent)
        else:
            times = times.set(new.select(IS_CLEARING).to_series(), None)
            found, counted = self.snapshot.no_features, seen.filter(~IS_CLEARING)
            if counted.height:
                found = self.features.of(counted, shaped.filter(~IS_CLEARING), recent)
            features = new.select(ID).join(found, on=ID, how="left", maintain_order="left")
        decisions = self._decide(times, features)
        with self._writing():
            log.append(self.snapshot.reading, new, features, decisions)
        self.history.remember(shaped, features, recent[-1])
        return decisions

    def _check_ids_are_free(self, new: pl.DataFrame, places: Mapping[str, int]) -> None:
        """A delivered row without a score may be sent, but its id must not go to another."""
        if (known := self.snapshot.by[ID].find(list(places))).height:
            others = known.join(new, on=[ID, "occurred_at", "amount"], how="anti")
            for taken in others[ID]:
                field = self.snapshot.reader.id_field
                raise BadMessage("is that of another, delivered transaction", field, places[taken])

    def _with_every_column(self, new: pl.DataFrame) -> pl.DataFrame:
        """Gives all requests the same columns in one order, so that a run seals them together."""
        columns, given = self.snapshot.columns, {column.name: column for column in new}
        if "response" not in columns:
            given["is_declined"] = pl.Series("is_declined", [False] * new.height)
        every = [
            given.pop(name) if name in given else pl.Series(name, dtype=kind).clear(new.height)
            for name, kind in columns.items()
        ]
        return pl.DataFrame([*every, *given.values()])

    def _decide(self, times: pl.Series, features: pl.DataFrame) -> pl.DataFrame:
        """Scores each row with a model that has not seen it. A row older than all gets none."""
        unscored = UNSCORED | {"decided_at": wall_clock()}
        decisions = [unscored | {ID: one} for one in features[ID]]
        moments = [(at, one) for at, one in enumerate(times) if one]
        for version, period in self._periods:
            if places := [at for at, one in moments if period.start <= one < period.end]:
                model = self._model(version)
                rows = features if len(places) == features.height else features[places]
                made = decide(model, rows, self.snapshot.wordings).rows(named=True)
                for place, one in zip(places, made, strict=True):
                    decisions[place] |= one | {
                        "model_version": version,
                        "threshold": model.threshold,
                        "threshold_policy": model.manifest.policy.name(),
                    }
        return pl.DataFrame(decisions, SCORES)

    def _follow_promotions(self) -> None:
        """Rereads the champions if they changed, so that a rollback holds at the next request."""
        folders = (self.snapshot.records.folder / name for name in ("promotions", "withdrawals"))
        changes = sum(
            not name.startswith(".")
            for one in folders
            if one.exists()
            for name in os.listdir(one)  # noqa: PTH208
        )
        if changes != self._changes:
            registry = Registry(Records(self.home), self.snapshot.feature_digests)
            self._periods: list[tuple[int, Window]] = [
                (entry.number, period) for entry, period in registry.periods()
            ]
            self._models, self._changes = {}, changes
            for version, _ in self._periods[:1]:
                self._model(version)

    def _model(self, version: int) -> Model:
        if version not in self._models:
            policy = self.snapshot.settings.threshold
            self._models[version] = load_model(self.snapshot.records, version, policy)
        return self._models[version]


def _answer(decision: Mapping[str, Any], sent_id: str) -> dict[str, Any]:
    own = {ID: re.sub("-(clearing|increment)$", "", sent_id), "reasons": decision["reasons"] or []}
    return {name: decision[name] for name in ANSWER} | own
