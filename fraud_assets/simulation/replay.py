"""Sends a stream to the service at a chosen speed."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import httpx
import numpy as np

from fraud_assets.base.errors import FraudError
from fraud_assets.simulation.streams import Stream

MOST_AT_ONCE = 1_000


@dataclass
class Progress:
    sent: int = 0
    alerts: int = 0
    actions: Counter[str] = field(default_factory=Counter)
    started: float = 0
    seconds: deque[float] = field(default_factory=lambda: deque(maxlen=1_000))
    last_alerts: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=5))

    def rate(self) -> float:
        return self.sent / (time.monotonic() - self.started)

    def latencies(self) -> tuple[float, float]:
        """Returns the median and the 99th percentile of the last requests, in milliseconds."""
        median, slowest = 1_000 * np.quantile(self.seconds, (0.5, 0.99))
        return median, slowest


class Sender:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Card numbers must not pass through whatever proxy the environment names.
        self.client = httpx.Client(headers=headers, timeout=120, trust_env=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def check_health(self) -> None:
        self._request("GET", "/health")

    def send(self, stream: Stream, speed: float, progress: Progress) -> Iterator[None]:
        """Sends all due rows in each request, so batches grow when the service falls behind."""
        progress.started = time.monotonic()
        while progress.sent < stream.rows.height:
            due = MOST_AT_ONCE
            if speed:
                time.sleep(max(progress.started + progress.sent / speed - time.monotonic(), 0))
                due = int((time.monotonic() - progress.started) * speed) + 1 - progress.sent
            rows = stream.rows.slice(progress.sent, min(max(due, 1), MOST_AT_ONCE))
            asked = time.monotonic()
            answers = self._request("POST", stream.path, rows.write_json())
            progress.seconds.append(time.monotonic() - asked)
            alerts = [one for one in answers if one["is_alert"]]
            progress.sent += rows.height
            progress.alerts += len(alerts)
            progress.actions.update(one["action"] for one in answers)
            progress.last_alerts += alerts
            yield

    def _request(self, method: str, path: str, body: str | None = None) -> Any:
        try:
            response = self.client.request(method, self.url + path, content=body)
            answer = response.json()
        except (httpx.HTTPError, httpx.InvalidURL, ValueError):
            raise FraudError(
                f"No service answers at {self.url}. Start `fraud serve`, or give its --url."
            ) from None
        if response.is_error:
            raise FraudError(f"The service answered {response.status_code}: {answer['detail']}")
        return answer
