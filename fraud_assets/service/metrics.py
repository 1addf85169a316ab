"""Counts what /metrics shows to Prometheus."""

from collections import deque
from collections.abc import Mapping, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from fraud_assets.base.columns import Row
from fraud_assets.decisions.policy.in_force import PolicyInForce
from fraud_assets.settings.policy import ACTIONS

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
        self.actions = Counter("fraud_actions", "Decisions, each once.", ["action"], registry=own)
        self.rule_hits = Counter("fraud_rule_hits", "Shadow rules too.", ["rule"], registry=own)
        self.policy = Gauge("fraud_policy_version", "The policy in force.", registry=own)
        self.refused = Gauge("fraud_policy_refused", "1 while fraud.toml is broken.", registry=own)
        self._recent: deque[tuple[int, int]] = deque(maxlen=RATE_REQUESTS)
        self._by_action = {action: self.actions.labels(action) for action in ACTIONS}
        self.alert_rate.set_function(self._rate)

    def count(self, counts: Mapping[str, int], decided: Sequence[Row]) -> None:
        for answer in decided:
            self._by_action[answer["action"]].inc()
            for rule in answer["rules"]:
                self.rule_hits.labels(rule).inc()
        for outcome in ("scored", "retry", "unscored", "ignored"):
            self.transactions.labels(outcome).inc(counts[outcome])
        self.alerts.inc(counts["alerts"])
        if counts["scored"]:
            self._recent.append((counts["alerts"], counts["scored"]))

    def show_policy(self, in_force: PolicyInForce) -> None:
        self.policy.set(in_force.decider.version)
        self.refused.set(in_force.fault is not None)
        for rule in in_force.decider.policy.rules:
            self.rule_hits.labels(rule).inc(0)

    def _rate(self) -> float:
        recent = self._recent.copy()
        return sum(alerts for alerts, _ in recent) / max(sum(rows for _, rows in recent), 1)
