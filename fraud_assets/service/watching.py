"""Watches the home beside the requests, and says what has changed."""

import time
from collections.abc import Callable
from contextlib import suppress

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.monitoring.webhook import Event, notify, notify_once
from fraud_assets.review.attacks.finding import recent_attacks
from fraud_assets.review.desk import Desk
from fraud_assets.warehouse.generations import newest_name

WATCH_SECONDS, RETRY_SECONDS, POLICY_SECONDS, ATTACK_SECONDS = 0.2, 30, 1, 2


def who_decides(scorer: Scorer) -> str:
    version = scorer.champion()
    return f"Model {version}" if version else "There is no model yet, so only the policy"


def follow_warehouse(scorer: Scorer, tell: Callable[[str], None]) -> None:
    failed, retry_at = None, 0.0
    while True:
        time.sleep(WATCH_SECONDS)
        newest = newest_name(scorer.home)
        is_behind = newest != scorer.snapshot.generation
        if is_behind and (newest != failed or time.monotonic() > retry_at):
            try:
                scorer.reload()
                model = f"model {version}" if (version := scorer.champion()) else "no model yet"
                tell(f"Picked up the new warehouse, with {model}.")
            except Exception as error:
                if newest != failed:
                    cause = error if isinstance(error, FraudError) else type(error).__name__
                    tell(f"The new warehouse cannot be used, so the last one stays: {cause}")
                failed, retry_at = newest, time.monotonic() + RETRY_SECONDS


def report_policy(scorer: Scorer, tell: Callable[[str], None]) -> None:
    """Tells of each new policy and each broken edit once, also while no request comes."""
    told: tuple[int, str | None] = scorer.state.policy.decider.version, None
    while True:
        version, refusal = told
        with suppress(FraudError), scorer.locked() as state:
            version, refusal = state.policy.decider.version, state.policy.refusal
        if (version, refusal) != told:
            tell(refusal or f"Policy {version} is in force.")
            if refusal and (problem := notify(scorer.home, Event("policy_refused", refusal))):
                tell(problem)
            told = version, refusal
        time.sleep(POLICY_SECONDS)


def report_attacks(desk: Desk, tell: Callable[[str], None]) -> None:
    """Tells of each attack once, as soon as it is found."""
    told: set[str] = set()
    has_failed = False
    while True:
        time.sleep(ATTACK_SECONDS)
        try:
            attacks = list(recent_attacks(desk.attack_attempts(), desk.now()))
        except Exception as error:
            # A run may just have removed the warehouse that it was about to open.
            if has_failed:
                tell(f"Attacks cannot be looked for just now: {type(error).__name__}.")
                time.sleep(RETRY_SECONDS)
            has_failed = True
            continue
        for text, ids in attacks:
            if told.isdisjoint(ids):
                tell(text)
                if problem := notify_once(desk.scorer.home, Event("attack", text), ids):
                    tell(problem)
        told, has_failed = {one for _, ids in attacks for one in ids}, False
