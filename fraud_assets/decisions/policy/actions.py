"""Gives each payment its action: by the lists, or else the rules, or else the score."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import polars as pl

from fraud_assets.base.columns import Rows, values_of
from fraud_assets.base.schema import reverses
from fraud_assets.decisions.policy.lists import Lists
from fraud_assets.decisions.policy.rules import Rules
from fraud_assets.records.decisions import RULINGS
from fraud_assets.records.lists import ListEntry
from fraud_assets.settings.policy import ACTIONS, HOLDING_UP, Action, Policy

ID = "transaction_id"


class Ruling(NamedTuple):
    """Holds a decision's columns of `RULINGS`, but for the policy's version."""

    action: Action
    rules: tuple[str, ...]
    decided_by: str
    list_entry: int | None = None
    control_chance: float | None = None
    needs_review: bool = False


def ruling_on(
    policy: Policy,
    entry: ListEntry | None,
    fired: tuple[str, ...],
    score: float | None,
    is_alert: bool,
) -> Ruling:
    """The first of the three that speaks decides. Of several rules, the strictest does."""
    action: Action
    bands = policy.actions
    if entry:
        action, source = "decline" if entry.kind == "block" else "approve", "list"
    elif fired and (live := [policy.rules[one] for one in fired if not policy.rules[one].shadow]):
        action, source = max((rule.action for rule in live), key=ACTIONS.index), "rule"
    elif score is None:
        action, source = "approve", "default"
    elif bands.decline is not None and score >= bands.decline:
        action, source = "decline", "score"
    elif bands.challenge is not None and score >= bands.challenge:
        action, source = "challenge", "score"
    else:
        action, source = "review" if is_alert else "approve", "score"
    needs_review = action == "review" or (is_alert and action != "approve")
    return Ruling(action, fired, source, entry and entry.list_entry, None, needs_review)


@dataclass(frozen=True)
class Decider:
    policy: Policy
    rules: Rules
    columns: pl.Schema
    version: int = 0
    lists: Lists = field(default_factory=Lists)

    @property
    def reads(self) -> list[str]:
        """Lists the columns that its rows must have."""
        return list(dict.fromkeys([*self._always_read, *self._present(self.lists.columns)]))

    def without_lists(self) -> "Decider":
        return replace(self, lists=Lists())

    def rulings(self, rows: Rows, now: datetime) -> list[Ruling]:
        entries = self.lists.deciding(rows, self.columns, now)
        scores, alerts = (values_of(rows, name) for name in ("score", "is_alert"))
        facts = enumerate(zip(self.rules.fired(rows), scores, alerts, strict=True))
        rulings = [ruling_on(self.policy, entries.get(at), *one) for at, one in facts]
        if places := [at for at, one in enumerate(rulings) if one.action in HOLDING_UP]:
            ids, amounts = values_of(rows, ID), values_of(rows, "amount")
            kinds = values_of(rows, "type") if "type" in self.columns else [None] * len(rows)
            for at in places:
                is_reversal = reverses(kinds[at], amounts[at])
                rulings[at] = self._with_exceptions(rulings[at], ids[at], amounts[at], is_reversal)
        return rulings

    def table(self, rows: pl.DataFrame, now: datetime) -> pl.DataFrame:
        """Returns the columns of `RULINGS`, row for row."""
        # A column of lists takes Python several times longer to build than one of text.
        flat = [(one[0], ",".join(one.rules) or None, *one[2:]) for one in self.rulings(rows, now)]
        columns = {name: RULINGS[name] for name in Ruling._fields} | {"rules": pl.String()}
        return pl.DataFrame(flat, columns, orient="row").with_columns(
            pl.col("rules").str.split(",").fill_null([]),
            policy_version=pl.lit(self.version, pl.Int32),
        )

    def _with_exceptions(
        self, ruling: Ruling, own_id: str, amount: float, is_reversal: bool
    ) -> Ruling:
        bands = self.policy.actions
        if is_reversal:
            # It only gives the cardholder's money back.
            action: Action = "review" if ruling.needs_review else "approve"
            return Ruling(action, ruling.rules, "reversal", needs_review=ruling.needs_review)
        is_by_score = (ruling.action, ruling.decided_by) == ("decline", "score")
        if is_by_score and bands.control_share and abs(amount) <= bands.control_max_amount:
            ruling = ruling._replace(control_chance=bands.control_share)
            if _lot(own_id) < bands.control_share:
                return ruling._replace(action="approve", decided_by="control group")
        return ruling

    @cached_property
    def _always_read(self) -> list[str]:
        return self._present([ID, "amount", "type", "score", "is_alert", *self.rules.reads])

    def _present(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self.columns]


def rule_reasons(policy: Policy, fired: Sequence[str]) -> list[str]:
    """Tells an analyst why a payment that the model has not flagged is to be reviewed."""
    return [f"the rule {name} fired" for name in fired if not policy.rules[name].shadow]


def _lot(transaction_id: str) -> float:
    """Draws evenly from 0 to 1 by the id, so that the night draws as the service does."""
    return int.from_bytes(blake2b(transaction_id.encode(), digest_size=6).digest()) / 2**48
