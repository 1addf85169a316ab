"""Holds what the sections of fraud.toml share: durations, lists and checks of their names."""

import json
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from fraud_assets.base.errors import did_you_mean

UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
CHOOSE = "choose"
"""`fraud init` writes `name = { choose = [...] }` where a file does not settle a line."""


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if text in (0, "0"):
        return timedelta()
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([dhms])", str(text))):
        raise ValueError('write a number and a unit (d, h, m or s) in quotes, such as "7d"')
    return timedelta(seconds=float(match[1]) * UNIT_SECONDS[match[2]])


def spell_duration(duration: timedelta) -> str:
    seconds = round(duration.total_seconds())
    return next(f"{seconds // n}{unit}" for unit, n in UNIT_SECONDS.items() if seconds % n == 0)


def listed(value: object) -> object:
    values = value if isinstance(value, list) else [value]
    return [str(one) if isinstance(one, int) else one for one in values]


def is_open(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get(CHOOSE), list)


def open_choices(given: Mapping[str, Any]) -> dict[str, list[object]]:
    """Returns the candidates of each line that is still to be chosen, by its dotted name."""
    found = {}
    for name, value in given.items():
        if is_open(value):
            found[name] = value[CHOOSE]
        elif isinstance(value, dict):
            found |= {f"{name}.{inner}": one for inner, one in open_choices(value).items()}
    return found


def without_open_choices(given: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: without_open_choices(value) if isinstance(value, dict) else value
        for name, value in given.items()
        if not is_open(value)
    }


def _spell_choice(name: str, candidates: list[object]) -> str:
    spelt = [json.dumps(one, ensure_ascii=False, default=str) for one in candidates]
    return f"  {name}: {', '.join(spelt) or 'the file shows no candidate'}"


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Words = Annotated[list[str], BeforeValidator(listed)]
SECTIONS: dict[type["Section"], str] = {}
"""This says where each section stands in the file, for the hint on a misplaced setting."""


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    def __init_subclass__(cls, place: str | None = None) -> None:
        super().__init_subclass__()
        if place:
            SECTIONS[cls] = place

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_settings(cls, given: object) -> object:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                hint = did_you_mean(name, cls.model_fields)
                homes = [kind for kind in SECTIONS if name in kind.model_fields]
                hint = f" here: it belongs {SECTIONS[homes[0]]}" if homes else hint
                raise ValueError(f'there is no setting "{name}"{hint}')
        return given

    @model_validator(mode="before")
    @classmethod
    def _refuse_open_choices(cls, given: object) -> object:
        if isinstance(given, dict) and (choices := open_choices(given)):
            lines = "\n".join(_spell_choice(*choice) for choice in choices.items())
            raise ValueError(
                f"nothing loads until you have chosen\n{lines}\nWrite your choice in place of each "
                f"{{ {CHOOSE} = [...] }}, or delete the line if none applies"
            )
        return given
