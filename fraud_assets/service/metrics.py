"""Counts what /metrics shows to Prometheus."""

from collections import deque
from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.0025, 0.005, 0.01, 0.02, 0.025, 0.035, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
RATE_REQUESTS = 1_000


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("fraud_requests", "Requests to /score.", ["status"], registry=own)
        self.seconds = Histogram(
            "fraud_request_seconds", "How long /score took.", buckets=SECONDS, registry=own
        )
        self.transactions = Counter(
            "fraud_transactions",
            "Scored, retry, unscored, ignored or drill.",
            ["outcome"],
            registry=own,
        )
        self.responses = Counter("fraud_responses", "Those recorded by /outcomes.", registry=own)
        self.alerts = Counter("fraud_alerts", "Flagged transactions, each once.", registry=own)
        self.alert_rate = Gauge(
            "fraud_alert_rate", "The share flagged in the last 1,000 requests.", registry=own
        )
        self.champion = Gauge("fraud_model_version", "The champion's version.", registry=own)
        self._recent: deque[tuple[int, int]] = deque(maxlen=RATE_REQUESTS)
        self.alert_rate.set_function(self._rate)

    def count(self, counts: Mapping[str, int]) -> None:
        for outcome in ("scored", "retry", "unscored", "ignored"):
            self.transactions.labels(outcome).inc(counts[outcome])
        self.alerts.inc(counts["alerts"])
        if counts["scored"]:
            self._recent.append((counts["alerts"], counts["scored"]))

    def _rate(self) -> float:
        recent = self._recent.copy()
        return sum(alerts for alerts, _ in recent) / max(sum(rows for _, rows in recent), 1)
