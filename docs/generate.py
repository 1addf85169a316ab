"""Writes the reference tables from the code, below the marker in each page."""

from datetime import timedelta
from pathlib import Path

import tomlkit

from fraud_assets import settings
from fraud_assets.base import bundled
from fraud_assets.features.build import build_features
from fraud_assets.features.probe import probe_history
from fraud_assets.features.rows import parse_queries
from fraud_assets.modeling.estimators import ESTIMATORS
from fraud_assets.modeling.imbalance import TREATMENTS
from fraud_assets.modeling.selection import SELECTIONS
from fraud_assets.settings.declarations import Declaration
from fraud_assets.settings.mappings import FileMapping, ReportMapping, TransactionMapping
from fraud_assets.settings.policy import Rule, ScoreBands
from fraud_assets.settings.recipe import Recipe
from fraud_assets.settings.section import spell_duration
from fraud_assets.warehouse.tables import SHARED_COLUMNS, TABLES

MARKER = "<!-- generated -->\n"


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def spelt(default):
    if isinstance(default, timedelta):
        default = spell_duration(default)
    return "" if default in (None, "", [], {}) else f"`{tomlkit.item(default).as_string()}`"


def settings_reference():
    sections = {
        "At the top": settings.Settings,
        "[model]": Recipe,
        "[features.NAME]": Declaration,
        "[threshold]": settings.ThresholdPolicy,
        "[actions]": ScoreBands,
        "[rules.NAME]": Rule,
        "[spark]": settings.SparkSettings,
        "[transactions]": TransactionMapping,
        "[labels]": ReportMapping,
    }
    for title, section in sections.items():
        rows = [
            (
                f"`{name}`",
                "needed" if field.is_required() else spelt(field.default),
                " ".join(field.description.split()),
            )
            for name, field in section.model_fields.items()
            if field.description
        ]
        yield f"## {title}\n\n{table(('Setting', 'Default', 'Meaning'), rows)}"
        if issubclass(section, FileMapping):
            rows = [(f"`{name}`", field.description) for name, field in section.fields.items()]
            yield f"## {title[:-1]}.columns]\n\n{table(('Ours', 'Meaning'), rows)}"


def tables_reference():
    for name, entry in TABLES.items():
        rows = [(f"`{column}`", text) for column, text in entry.get("columns", {}).items()]
        yield f"## {name}\n\n{entry['about']}\n" + (
            f"\n{table(('Column', 'Holds'), rows)}" if rows else ""
        )
    fields = TransactionMapping.fields
    rows = [(f"`{name}`", text) for name, text in SHARED_COLUMNS.items() if name not in fields]
    yield f"## Columns of several tables\n\n{table(('Column', 'Holds'), rows)}"


def features_reference():
    defaults, queries = settings.Settings(), parse_queries(bundled.texts(bundled.ROW_FEATURES))
    built = build_features(*probe_history(defaults), queries, defaults)
    rows = [
        (f"`{one.name}`", one.group, one.wording.unit, one.wording.comment())
        for one in built.definitions
        if one.group not in ("ip_address", "email", "extra")
    ]
    yield table(("Feature", "Of", "Unit", "Says"), rows)


def lab_reference():
    rows = [
        (
            f"`{name}`",
            one.about,
            one.extra or "",
            f"{one.max_rows:,}" if one.max_rows else "",
            ", ".join(f"`{parameter}`" for parameter in one.space),
        )
        for name, one in ESTIMATORS.items()
    ]
    headings = ("`estimator`", "Is", "Extra", "Most rows", "A search tunes")
    yield f"## Estimators\n\n{table(headings, rows)}"
    rows = [(f"`{name}`", one.apply.__doc__, one.extra or "") for name, one in TREATMENTS.items()]
    yield f"## Treatments of imbalance\n\n{table(('`imbalance`', 'Does', 'Extra'), rows)}"
    rows = [(f"`{name}`", select.__doc__) for name, select in SELECTIONS.items()]
    yield f"## Selections\n\n{table(('`selection`', 'Does or keeps'), rows)}"


def pages():
    references = {
        "settings": settings_reference,
        "tables": tables_reference,
        "features": features_reference,
        "lab": lab_reference,
    }
    for name, reference in references.items():
        path = Path(__file__).with_name(f"{name}.md")
        written = path.read_text(encoding="utf-8").partition(MARKER)[0]
        yield path, f"{written}{MARKER}\n" + "\n".join(reference())


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
