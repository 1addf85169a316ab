"""Remembers the settings that must outlast a typo in fraud.toml: when to run, and whom to tell."""

import json
import tomllib
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from fraud_assets.base.errors import FraudError
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home
from fraud_assets.settings import Settings, read_toml, validate

NAMES = {"nightly_hour", "timezone", "webhook_url"}


class LastGood(NamedTuple):
    nightly_hour: int
    timezone: str
    webhook_url: str | None
    fault: str | None
    """This says what is wrong with fraud.toml now, if anything is."""


def last_good(home: Home) -> LastGood:
    """Reads the settings without ever failing. A wrong line keeps its last good value."""
    copy = home.root / ".last-good-settings.json"
    remembered, fault = _remembered(copy), None
    try:
        settings = validate(read_toml(home.settings_file))
    except FraudError as error:
        settings, fault = _valid_among(remembered, _top_lines(home.settings_file)), str(error)
    values = settings.model_dump(include=NAMES, exclude_defaults=True)
    if values != remembered:
        with suppress(OSError):
            # The webhook's URL is a secret.
            write_whole(copy, json.dumps(values).encode(), mode=0o600)
    return LastGood(settings.nightly_hour, settings.timezone, settings.webhook_url, fault)


def _remembered(copy: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(copy.read_bytes()))
    except (OSError, ValueError):
        return {}


def _top_lines(path: Path) -> dict[str, Any]:
    """Parses each line above the first section on its own, so that a bad one spoils no other."""
    given: dict[str, Any] = {}
    with suppress(OSError):
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        for line in takewhile(lambda line: not line.lstrip().startswith("["), lines):
            with suppress(tomllib.TOMLDecodeError):
                given |= tomllib.loads(line)
    return given


def _valid_among(*oldest_first: dict[str, Any]) -> Settings:
    valid: dict[str, Any] = {}
    for given in oldest_first:
        for name in NAMES & given.keys():
            with suppress(FraudError):
                validate({name: given[name]})
                valid[name] = given[name]
    return validate(valid)
