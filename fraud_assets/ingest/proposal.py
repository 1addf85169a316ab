"""Writes a guessed mapping as the commented text of a fraud.toml."""

from collections.abc import Mapping

import tomlkit

from fraud_assets.ingest.guessing import Guess
from fraud_assets.schema import REPORT_FIELDS, TRANSACTION_FIELDS
from fraud_assets.settings import Settings
from fraud_assets.settings.mappings import ReportMapping, TransactionMapping
from fraud_assets.settings.section import Section

REQUIRED = {"transactions": ("occurred_at", "amount"), "reports": ("transaction_id", "known_at")}
GENERAL = {"timezone": "Europe/Berlin", "label_delay": "30d", "encoding": "cp1252"}
EXAMPLES: dict[str, dict[str, object]] = {
    "transactions": {"time_format": "%d/%m/%Y %H:%M", "decimal_mark": ",", "extra": ["Channel"]},
    "reports": {"time_format": "%d/%m/%Y", "fraud_reasons": ["Fraud", "Stolen card"]},
}
WORTH_ASKING = ("transaction_id", "card_number", "merchant_id", "is_fraud", "reason")


def propose(guess: Guess, encoding: str | None = None) -> str:
    is_export = guess.kind == "transactions"
    section, fields = (
        ("transactions", TRANSACTION_FIELDS) if is_export else ("labels", REPORT_FIELDS)
    )
    lines = ["# Proposed by `fraud init`. These are guesses: check each line."]
    if is_export:
        lines += _settings(Settings, {"encoding": encoding} if encoding else {}, GENERAL)
    lines += ["", f"[{section}]"]
    lines += _settings(
        TransactionMapping if is_export else ReportMapping, guess.settings, EXAMPLES[guess.kind]
    )
    lines += [
        "",
        f"[{section}.columns]",
        '# ours = "theirs". A column that is not named is never stored.',
    ]
    for ours, field in fields.items():
        if headers := guess.columns.get(ours):
            lines.append(
                f"{_line(ours, headers if len(headers) > 1 else headers[0])}  # {field.description}"
            )
        elif ours in (*REQUIRED[guess.kind], *WORTH_ASKING) and not (
            ours == "card_number" and "card_id" in guess.columns
        ):
            lines.append(f'# {ours} = ""  # {field.description}')
    if guess.unused:
        lines += ["", f"# Not mapped: {tomlkit.item(list(guess.unused)).as_string()}"]
    return "\n".join(lines) + "\n"


def _settings(
    section: type[Section], chosen: dict[str, object], examples: Mapping[str, object]
) -> list[str]:
    lines = []
    for name, value in {**examples, **chosen}.items():
        setting = _line(name, value) if name in chosen else f"# {_line(name, value)}"
        lines += ["", f"# {section.model_fields[name].description}", setting]
    return lines


def _line(name: str, value: object) -> str:
    """The library escapes quotes and line breaks, so a header cannot add a setting."""
    return tomlkit.dumps({name: value}).strip()
