"""A policy turns scores into actions: [actions] and [rules] in fraud.toml."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from fraud_assets.settings.section import Section

Action = Literal["approve", "review", "challenge", "decline"]
ACTIONS: tuple[Action, ...] = get_args(Action)
"""The mildest comes first."""
HOLDING_UP = ("challenge", "decline")
"""After these, a payment may not have gone through, so that silence says nothing of it."""


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d][\w-]{0,59}", name):
        raise ValueError("begin the name with a letter, and use up to 60 letters, digits, _ and -")
    if len(re.findall(r"\d", name)) >= 12:
        raise ValueError("so many digits may be a card number, which is never stored")
    return name


class ScoreBands(Section, place="under [actions]"):
    challenge: float | None = Field(None, ge=0, le=1, strict=True)
    """From this score up, the cardholder is asked to confirm the payment."""
    decline: float | None = Field(None, ge=0, le=1, strict=True)
    """From this score up, the payment is declined."""
    control_share: float = Field(0, ge=0, lt=1)
    """This share of the declines by score is let through, to learn what the others were."""
    control_max_amount: float = Field(100, gt=0, allow_inf_nan=False)
    """No larger payment is let through."""

    def describe(self) -> str:
        bands = {"decline": self.decline, "challenge": self.challenge}
        said = [f"{name} from a score of {at:g}" for name, at in bands.items() if at is not None]
        if self.decline is not None and self.control_share:
            most = self.control_max_amount
            said[0] += f", letting {100 * self.control_share:g}% of those up to {most:g} through"
        return "; ".join([*said, "review from the model's threshold"])

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.challenge and self.decline is not None and self.challenge > self.decline:
            raise ValueError("challenge is above decline, so nothing would be challenged")
        return self


class Rule(Section, place="under [rules.NAME]"):
    when: str = Field(min_length=1, max_length=20_000)
    """SQL over the row, its features and `score`. A null does not fire the rule."""
    action: Action
    """`approve`, `review`, `challenge` or `decline`."""
    shadow: bool = False
    """If true, its hits are recorded, but it decides nothing."""


class Policy(Section):
    actions: ScoreBands = ScoreBands()
    rules: dict[Annotated[str, AfterValidator(_check_name)], Rule] = {}

    def with_rule(self, name: str, rule: Rule) -> Self:
        return self.model_copy(update={"rules": self.rules | {name: rule}})
