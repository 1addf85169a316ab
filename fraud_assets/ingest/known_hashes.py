"""Remembers the hashes of the inbox's files, so that a run reads only those that have changed."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from fraud_assets.base.errors import BadFile
from fraud_assets.ingest.sources import Source, sources_in
from fraud_assets.records.durable import CLOCK_SLACK_SECONDS, file_state, write_whole
from fraud_assets.records.home import Home

HASHES_BY_STATE = TypeAdapter(dict[str, str])


class KnownHashes:
    """A file is known by its state and not by its name, which may hold a card number."""

    def __init__(self, home: Home) -> None:
        self._path = home.inbox_hashes
        self._before: dict[str, str] = {}
        self._now: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._before = HASHES_BY_STATE.validate_json(self._path.read_bytes())

    def identified(self, path: Path) -> Iterator[tuple[Source, str]]:
        """Yields each source in the file with its identity."""
        settled = _settled_state(path)
        for place, source in enumerate(sources_in(path)):
            state = f"{settled} {place}"
            if settled:
                # An unreadable file has no hash, and is tried again.
                with suppress(BadFile):
                    self._now[state] = self._before.get(state) or source.sha256
            yield source, self._now.get(state) or source.identity

    def save(self) -> None:
        """Keeps the hashes that were asked for. Without them, the next run only takes longer."""
        if self._now != self._before:
            with suppress(OSError):
                write_whole(self._path, HASHES_BY_STATE.dump_json(self._now))


def _settled_state(path: Path) -> str | None:
    """Returns the file's state, unless it is so new that another write could leave it the same."""
    with suppress(OSError):
        state = file_state(path)
        if time.time() - path.stat().st_ctime >= CLOCK_SLACK_SECONDS:
            return state
    return None
