"""Explains one past decision from the records."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import REUSED_ID_SUFFIX
from fraud_assets.decisions.policy.lists import describe
from fraud_assets.decisions.reasons import reasons
from fraud_assets.records import live
from fraud_assets.records.decisions import BATCHED, Batch, with_actions
from fraud_assets.records.integrity import verify_records
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import load_model, wordings_of
from fraud_assets.settings.policy import HOLDING_UP
from fraud_assets.warehouse.tables import Warehouse

NAMESAKES = """
    select transaction_id as id from cleaned_transactions
    where starts_with(id, $id || '~') and regexp_matches(id, $suffix)
    order by occurred_at
"""


@dataclass(frozen=True)
class Explanation:
    transaction: dict[str, Any]
    batch: Batch
    decided_at: datetime
    score: float | None
    is_alert: bool
    action: list[str]
    """These sentences say what the action was, and what decided it."""
    reasons: list[str]
    features: dict[str, Any]
    """These are the values that the features had when the transaction was scored."""
    labels: pl.DataFrame
    namesakes: list[str]
    """These other transactions were delivered with the same id."""


def explain(warehouse: Warehouse, records: Records, transaction_id: str) -> Explanation:
    verify_records(records)
    of_it = "where transaction_id = $id"
    transaction = warehouse.query(f"from cleaned_transactions {of_it}", id=transaction_id)
    find = partial(records.decisions.find, transaction_id, records.deliveries.withdrawn_positions())
    found = find(_likely_batches(warehouse, records, transaction_id)) or find()
    if transaction.is_empty():
        transaction, found = _not_yet_taken_in(records, transaction_id)
    if not found:
        raise FraudError(
            "That transaction has no score: it is older than the first model, or came in since the "
            "last run with a champion. `fraud backtest` scores older ones."
        )
    batch, decision, features = found
    given = decision["reasons"] if decision["is_alert"] else []
    if not given and (entry := records.models.entry(batch.model_version or 0)):
        # Reasons are recorded only for alerts. The same model and values give the others.
        model = load_model(records, entry.number)
        given = reasons(model, features, wordings_of(entry))[0].to_list()
    return Explanation(
        transaction.row(0, named=True),
        batch,
        decision.get("decided_at", batch.recorded_at),
        decision["score"],
        decision["is_alert"],
        _what_decided(records, decision, is_live=batch.live is not None),
        given,
        features.drop("transaction_id").row(0, named=True),
        warehouse.query(f"from labels {of_it} order by known_at", id=transaction_id),
        warehouse.query(NAMESAKES, id=transaction_id, suffix=REUSED_ID_SUFFIX)["id"].to_list(),
    )


def _what_decided(records: Records, decision: dict[str, Any], *, is_live: bool) -> list[str]:
    version = records.policies.versions().get(number := decision["policy_version"])
    action, source = decision["action"], decision["decided_by"]
    rules = version.policy.rules if version else {}
    live = [name for name in decision["rules"] if name in rules and not rules[name].shadow]
    deciding = [name for name in live if rules[name].action == action and source == "rule"]
    cause = {
        "rule": f"the rule {', '.join(deciding)}",
        "list": "a list",
        "default": "default",
        "reversal": "exception",
    }
    lines = [f"{action}, by {cause.get(source, f'the {source}')}, under policy {number}"]
    if source == "reversal":
        lines.append("it would have been held up, but a reversal only gives money back")
    if source == "list" and (entry := records.lists.entry(decision["list_entry"])):
        lines.append(describe(entry))
    if version and source in ("score", "control group"):
        lines.append(version.policy.actions.describe())
    if chance := decision["control_chance"]:
        lines.append(f"it had a chance of {chance:g} of being let through in the control group")
    for name in decision["rules"]:
        rule = rules.get(name)
        said = f" ({'shadow ' * rule.shadow}{rule.action}): {rule.when}" if rule else ""
        lines.append(f"the rule {name} fired{said}")
    if not is_live and action in HOLDING_UP:
        lines.append("a run decided this afterwards, and so stopped nothing")
    return lines


def _likely_batches(warehouse: Warehouse, records: Records, transaction_id: str) -> list[Batch]:
    """Returns those of the model that `scores` names, and those that it has not taken in yet."""
    if not warehouse.has("decision_batches"):
        return []
    taken = set(warehouse.read("decision_batches")["batch"])
    query = "select model_version from scores where transaction_id = $id"
    version, batches = warehouse.value(query, id=transaction_id), records.decisions.batches.entries
    return [one for one in batches if one.model_version == version or one.number not in taken]


def _not_yet_taken_in(
    records: Records, transaction_id: str
) -> tuple[pl.DataFrame, tuple[Batch, dict[str, Any], pl.DataFrame] | None]:
    """Finds a transaction that the service has answered since the last run."""
    with live.opened(records.folder) as log:
        if not (one := log.find(transaction_id)):
            raise FraudError(
                "There is no such transaction. The table `scores` lists the scored ones."
            )
    if one.decisions.select(pl.all_horizontal(pl.col("score", "action").is_null())).item():
        return one.rows, None
    decision = with_actions(one.decisions.lazy()).collect().row(0, named=True)
    batch = Batch(**{name: decision[name] for name in BATCHED}, live=one.numbers)
    return one.rows, (batch, decision, one.features)
