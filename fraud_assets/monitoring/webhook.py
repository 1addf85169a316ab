"""Tells the user's webhook, if there is one, what needs to be known before morning."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from fraud_assets.monitoring.last_good_settings import last_good
from fraud_assets.monitoring.webhook_request import NoAnswer, NotSent, Rejected, post
from fraud_assets.records.home import Home
from fraud_assets.records.outbox import Outbox

SENDING_SECONDS = 10
"""No further event is begun after this long, so that a full outbox holds up no run."""
REST_SECONDS = 300
"""After a timeout, new events are only queued for this long, since each would time out too."""

_resting_until: dict[str, float] = {}


class Event(NamedTuple):
    event: Literal[
        "run_failed",
        "file_refused",
        "drift",
        "performance",
        "promotion",
        "model_rejected",
        "policy_refused",
        "attack",
        "breach",
    ]
    text: str


def notify(home: Home, event: Event) -> str | None:
    """Returns what went wrong, if anything did: a webhook never fails a run."""
    if not (url := last_good(home).webhook_url):
        return None
    try:
        Outbox(home).add(json.dumps(event._asdict()).encode())
    except OSError:
        return _send_unkept(home, url, event)
    if time.monotonic() < _resting_until.get(url, 0):
        return _still_waiting(home, "it gave no answer a moment ago")
    return _send_waiting(home, url)


def notify_once(home: Home, event: Event, subjects: Sequence[str]) -> str | None:
    """Keeps silent if the service or a run has told of one of the subjects before."""
    try:
        is_new = bool(last_good(home).webhook_url) and Outbox(home).mark_told(subjects)
    except OSError:
        is_new = True
    return notify(home, event) if is_new else None


def resend(home: Home) -> str | None:
    """Sends the events that could not be sent before. Returns what went wrong, as `notify` does."""
    url = last_good(home).webhook_url
    return _send_waiting(home, url) if url and Outbox(home).waiting() else None


def _send_unkept(home: Home, url: str, event: Event) -> str | None:
    """Sends an event that the outbox cannot hold, since a full disk must be told of too."""
    resend(home)
    try:
        post(url, *event, home.root.name)
    except NotSent as cause:
        return f"The webhook was not told ({cause}), and the event could not be kept."
    return None


def _send_waiting(home: Home, url: str) -> str | None:
    outbox, deadline, problem = Outbox(home), time.monotonic() + SENDING_SECONDS, None
    try:
        with outbox.turn_to_send(SENDING_SECONDS):
            while waiting := outbox.waiting():
                if time.monotonic() > deadline:
                    return _still_waiting(home, "it is slow")
                problem = _send_kept(home, url, waiting[0]) or problem
    except NotSent as cause:
        if isinstance(cause, NoAnswer):
            _resting_until[url] = time.monotonic() + REST_SECONDS
        return _still_waiting(home, str(cause))
    except TimeoutError:
        return _still_waiting(home, "another process is still sending")
    except OSError as error:
        return _still_waiting(home, f"{outbox.folder}: {error.strerror}")
    _resting_until.pop(url, None)
    return problem


def _send_kept(home: Home, url: str, path: Path) -> str | None:
    """Sends a queued event. One that can never be sent is dropped, or it would block the rest."""
    problem = None
    try:
        post(url, *Event(**json.loads(path.read_bytes())), home.root.name)
    except Rejected as cause:
        problem = f"The webhook rejected an event ({cause}), which is not sent again."
    except (FileNotFoundError, ValueError, TypeError):
        problem = f"The webhook was not told of {path}, which is damaged or gone."
    path.unlink(missing_ok=True)
    return problem


def _still_waiting(home: Home, cause: str) -> str:
    count = len(Outbox(home).waiting())
    return f"The webhook was not told ({cause}). Events kept to be sent again: {count}."
