"""Writes a guessed mapping as the commented text of a fraud.toml."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.ingest.guessing.guess import Choice, Guess
from fraud_assets.settings import Settings
from fraud_assets.settings.mappings import ReportMapping, TransactionMapping
from fraud_assets.settings.section import CHOOSE, Section

SECTIONS = {"transactions": "transactions", "reports": "labels"}
GENERAL = {"timezone": "Europe/Berlin", "label_delay": "30d"}
EXAMPLES: dict[str, dict[str, object]] = {
    "transactions": {"time_format": "%d/%m/%Y %H:%M", "decimal_mark": ",", "extra": ["Channel"]},
    "reports": {"time_format": "%d/%m/%Y", "fraud_reasons": ["Fraud", "Stolen card"]},
}
WORTH_ASKING = ("transaction_id", "card_id", "merchant_id", "is_fraud", "reason")
ORIGIN = "# Proposed by `fraud init` from "


def propose(guess: Guess, origin: Path, existing: str = "") -> str:
    """Returns the text of fraud.toml: `existing`, unchanged, with the mapping added."""
    section = SECTIONS[guess.kind]
    mapping = TransactionMapping if guess.kind == "transactions" else ReportMapping
    opening = [f"{ORIGIN}{_spell(masked_path(origin.absolute()))}", "# Check each line."]
    if guess.kind == "transactions":
        # In TOML, these belong above every section.
        general = _settings(Settings, guess.general, GENERAL, guess.notes)
        lines = [*opening, *general, "", *([existing] if existing else [])]
    else:
        lines = [*([existing] if existing else []), *opening, ""]
    lines += [
        f"[{section}]",
        *_settings(mapping, guess.settings, EXAMPLES[guess.kind], guess.notes),
        "",
        f"[{section}.columns]",
        '# ours = "theirs". A column that is not named is never stored.',
    ]
    for ours, field in mapping.fields.items():
        if line := _column(guess, ours):
            lines += [f"# {guess.notes[ours]}"] if ours in guess.notes else []
            lines.append(f"{line}  # {field.description}")
    if guess.unused:
        lines += ["", f"# Not mapped: {_spell([column.header for column in guess.unused])}"]
    return "\n".join(lines) + "\n"


def origins(text: str) -> list[Path]:
    """Returns the files from which the mappings in a fraud.toml were proposed."""
    spellings = re.findall(rf'(?m)^{ORIGIN}("(?:[^"\\\n]|\\["\\])*")$', text)
    return [Path(tomllib.loads(f"path = {spelling}")["path"]) for spelling in spellings]


def _column(guess: Guess, ours: str) -> str | None:
    match guess.columns.get(ours):
        case [header]:
            return f"{ours} = {_spell(header)}"
        case list() | Choice() as found:
            return f"{ours} = {_spell(found)}"
    if offered := guess.offers.get(ours):
        return f"# {ours} = {' or '.join(map(_spell, offered))}"
    if ours in WORTH_ASKING and not (ours == "card_id" and "card_number" in guess.columns):
        return f'# {ours} = ""'
    return None


def _settings(
    section: type[Section],
    chosen: Mapping[str, object],
    examples: Mapping[str, object],
    notes: Mapping[str, str],
) -> list[str]:
    lines = []
    for name, value in {**examples, **chosen}.items():
        comment = notes.get(name) or section.model_fields[name].description or ""
        lines += ["", *(f"# {line}" for line in comment.splitlines())]
        lines.append(f"{'' if name in chosen else '# '}{name} = {_spell(value)}")
    return lines


def _spell(value: object) -> str:
    """Writes a value as TOML. Quotes and line breaks are escaped, so a header adds no setting."""
    if isinstance(value, Choice):
        return f"{{ {CHOOSE} = {_spell(list(value.candidates))} }}"
    return tomlkit.dumps({"value": value}).removeprefix("value = ").strip()
