"""Tells how each rule has really done, from the decisions that it took part in."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from fraud_assets.decisions.policy.actions import ruling_on
from fraud_assets.decisions.policy.stored import (
    logged_decisions,
    past_rows,
    start_of_last,
    with_columns,
)
from fraud_assets.decisions.policy.trial import IS_FRAUD, Trial, trial_of
from fraud_assets.records.policies import PolicyVersion
from fraud_assets.records.records import Records
from fraud_assets.settings.policy import HOLDING_UP, Policy, Rule
from fraud_assets.warehouse.tables import Warehouse

ID, TIME = "transaction_id", pl.col("occurred_at")
DAYS, RECENT = 180, timedelta(days=28)
ENOUGH_HITS, ENOUGH_DECISIONS = 10, 1_000
BLIND = (
    "What it stops draws no report, so its precision cannot be known unless nearly all its hits "
    "are answered or judged. A spell in the shadow shows it."
)
DECISIONS = """
    select transaction_id, score, is_alert, rules, decided_by, policy_version from scores
    semi join (from cleaned_transactions where occurred_at >= $start) using (transaction_id)
    where policy_version > 0
"""


class RuleRecord(NamedTuple):
    name: str
    rule: Rule
    decisions: int
    """These have been made since its condition has been what it is."""
    trial: Trial | None
    changed: int
    """These hits got another action through it or, in the shadow, would have."""
    notes: list[str]

    @property
    def caveat(self) -> str:
        is_blind = self.rule.action in HOLDING_UP and not self.rule.shadow
        return BLIND if is_blind and self.trial and self.trial.hits else ""


def rule_records(warehouse: Warehouse, records: Records, policy: Policy) -> list[RuleRecord]:
    if not policy.rules:
        return []
    versions, decisions = records.policies.versions(), _decisions(warehouse, records)
    return [_record(name, rule, versions, decisions) for name, rule in policy.rules.items()]


def _decisions(warehouse: Warehouse, records: Records) -> pl.DataFrame:
    """Returns the last half year's, with those of the service since the last run."""
    start = start_of_last(warehouse, DAYS)
    rows = with_columns(warehouse, past_rows(warehouse, start), ["amount"]).drop(
        "score", "is_alert"
    )
    logged = logged_decisions(warehouse, records)
    loaded = (
        rows.join(warehouse.query(DECISIONS, start=start), ID)
        if warehouse.has("scores")
        else rows.clear()
    )
    both = pl.concat(
        [loaded, logged.with_columns(control_weight=1.0, is_stopped=False)], how="diagonal_relaxed"
    )
    return both.unique(ID, keep="first")


def _record(
    name: str, rule: Rule, versions: Mapping[int, PolicyVersion], decisions: pl.DataFrame
) -> RuleRecord:
    policies = {
        number: policy
        for number, policy, _ in versions.values()
        if name in policy.rules and policy.rules[name].when.split() == rule.when.split()
    }
    rows = decisions.filter(pl.col("policy_version").is_in(policies))
    if rows.is_empty():
        return RuleRecord(name, rule, 0, None, 0, [])
    rows = rows.with_columns(is_hit=pl.col("rules").list.contains(name))
    trial, changed = trial_of(rows), _changed(name, rule, policies, rows.filter("is_hit"))
    return RuleRecord(name, rule, rows.height, trial, changed, _notes(rule, rows, trial, changed))


def _changed(name: str, rule: Rule, policies: Mapping[int, Policy], hits: pl.DataFrame) -> int:
    live_rule, count = rule.model_copy(update={"shadow": False}), 0
    with_it = {number: policy.with_rule(name, live_rule) for number, policy in policies.items()}
    unlisted = hits.filter(pl.col("decided_by") != "list")
    for version, fired, *scored in unlisted["policy_version", "rules", "score", "is_alert"].rows():
        others = tuple(one for one in fired if one != name)
        actions = (
            ruling_on(with_it[version], None, one, *scored).action for one in (fired, others)
        )
        count += len(set(actions)) > 1
    return count


def _notes(rule: Rule, rows: pl.DataFrame, trial: Trial, changed: int) -> list[str]:
    if not trial.hits:
        early = " so far" if rows.height < ENOUGH_DECISIONS else ""
        return [f"It has never fired{early}, in {rows.height:,} decisions."]
    notes = []
    if not changed:
        notes.append("It adds nothing: each of its hits has the same action without it.")
    elif (
        rule.action != "approve"
        and trial.labelled_hits >= ENOUGH_HITS
        and not trial.precision.value
    ):
        notes.append(
            f"It adds nothing: none of its {trial.labelled_hits:,} known hits was a fraud."
        )
    last_hit: datetime = rows.select(TIME.filter("is_hit").max()).item()
    if trial.last_at - last_hit > RECENT:
        notes.append(f"It may have decayed: it has not fired since {last_hit:%Y-%m-%d}.")
    elif rule.action != "approve" and (decay := _decay(rows.filter(IS_FRAUD.is_not_null()))):
        notes.append(decay)
    return notes


def _decay(labelled: pl.DataFrame) -> str | None:
    """Compares the last four weeks whose labels are in, or their later half, with those before."""
    first, last = labelled.select(first=TIME.min(), last=TIME.max()).row(0)
    if first == last:
        return None
    cut = last - min(RECENT, (last - first) / 2)
    before, since = (trial_of(labelled.filter(one)).precision for one in (cut > TIME, cut <= TIME))
    if before.value is None or since.value is None or since.high >= before.low:
        return None
    fall = f"from {before.value:.0%} to {since.value:.0%}"
    return f"It has decayed: since {cut:%Y-%m-%d}, its precision has fallen {fall}."
