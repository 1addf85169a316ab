"""Loads the layouts, each a small fraud.toml, and recognises a file's layout by its columns."""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fraud_assets.base.digest import digest
from fraud_assets.base.errors import BadFile, FraudError, did_you_mean
from fraud_assets.base.schema import plain_name
from fraud_assets.ingest.card_paths import for_a_shell
from fraud_assets.ingest.formats.table import Table
from fraud_assets.records.deliveries import FileKind
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.settings import Settings, read_toml, validate
from fraud_assets.settings.mappings import FileMapping, TransactionMapping
from fraud_assets.settings.mistakes import naming_lines

OWN = "own"
ESSENTIAL = {
    *("transaction_id", "occurred_at", "amount", "debit", "credit", "currency", "type", "response"),
    *("card_id", "card_number", "cvv", "entered_cvv", "is_fraud"),
}
NO_TRANSACTIONS = "This home has no transactions. Run `fraud run FILE` first."


@dataclass(frozen=True)
class Layout:
    name: str
    settings: Settings

    def mapping(self, kind: FileKind) -> FileMapping:
        transactions, reports = self.settings.transactions, self.settings.labels
        if kind == "transactions":
            return transactions
        # A bank spells its dates the same way in both files, unless the user says otherwise.
        inherited = reports.time_format or transactions.time_format
        return reports.model_copy(update={"time_format": inherited})

    def with_columns(self, columns: dict[str, list[str]]) -> "Layout":
        mapping = self.settings.transactions.model_copy(update={"columns": columns})
        return Layout(self.name, self.settings.model_copy(update={"transactions": mapping}))

    def with_extra_among(self, headers: Iterable[str]) -> "Layout":
        """Returns the layout with these headers in place of the patterns that match them."""
        mapping = self.settings.transactions
        mapping = mapping.model_copy(update={"extra": mapping.extra_among(headers)})
        return Layout(self.name, self.settings.model_copy(update={"transactions": mapping}))

    def mapping_digest(self, kind: FileKind) -> str:
        """Digests how files are read, without `encoding`, which applies to new files only."""
        mapping = self.mapping(kind).model_dump(exclude_defaults=True, exclude={"reports_from"})
        return digest(mapping, self.settings.timezone)

    def required_headers(self, kind: FileKind) -> list[str]:
        """Returns every mapped header but an export's label, which a file may lack."""
        columns = dict(self.mapping(kind).columns)
        extra = self.settings.transactions.named_extra if kind == "transactions" else []
        if kind == "transactions":
            columns.pop("is_fraud", None)
        return [header for headers in columns.values() for header in headers] + extra

    def missing_headers(self, kind: FileKind, headers: Container[str]) -> list[str]:
        """Returns the required headers that are not among `headers`, which are plain names."""
        return [name for name in self.required_headers(kind) if plain_name(name) not in headers]

    def kind_of(self, filled: Mapping[str, float]) -> FileKind | None:
        """Tells a file's kind from `filled`, each column's share of rows with a value."""
        is_export = not self.missing_headers("transactions", filled)
        if not self.settings.labels.columns or self.missing_headers("reports", filled):
            return "transactions" if is_export else None
        # Reports may repeat every column of the export. Then most rows have a report's date.
        dated_by = self.settings.labels.columns["known_at"][0]
        has_own_date = dated_by not in self.required_headers("transactions")
        is_dated = has_own_date and filled[plain_name(dated_by)] > 0.5
        return "transactions" if is_export and not is_dated else "reports"


def shipped_layouts(additions: Mapping[str, Any] | None = None) -> dict[str, Layout]:
    return {
        path.stem: Layout(path.stem, validate(_merged(read_toml(path), additions or {})))
        for path in sorted(Path(__file__).parent.glob("*.toml"))
    }


def layouts_of(settings_file: Path) -> dict[str, Layout]:
    """Returns the home's own layout if it is complete, or the shipped ones with its additions."""
    given = read_toml(settings_file)
    with naming_lines(settings_file):
        mapping = (settings := validate(given)).transactions
        if "occurred_at" in mapping.columns and mapping.amount_headers:
            return {OWN: Layout(OWN, settings)}
        return shipped_layouts(given)


def settings_of(home: Home, records: Records) -> Settings:
    """Returns the settings in fraud.toml, over the defaults of the layout of the home's files."""
    layouts, exports = layouts_of(home.settings_file), records.deliveries.in_force("transactions")
    if exports and exports[-1].layout in layouts:
        return layouts[exports[-1].layout].settings
    return validate(read_toml(home.settings_file))


def layout_of(home: Home, records: Records) -> Layout:
    """Returns the layout of the home's files."""
    if not (exports := records.deliveries.in_force("transactions")):
        raise FraudError(NO_TRANSACTIONS)
    layouts = shipped_layouts() if records.is_built_in else layouts_of(home.settings_file)
    if not (layout := layouts.get(exports[-1].layout) or layouts.get(OWN)):
        raise FraudError(f"{home.settings_file} no longer maps this home's files. Restore it.")
    return layout


def known_headers(layouts: Mapping[str, Layout]) -> set[str]:
    return {
        plain_name(header)
        for layout in layouts.values()
        for header in layout.required_headers("transactions") + layout.required_headers("reports")
    }


def recognise(
    table: Table, layouts: Mapping[str, Layout], portfolio: str | None, path: Path
) -> tuple[Layout, FileKind]:
    """Returns a file's layout and kind. It must have `portfolio`, the layout of earlier files."""
    allowed = [layouts[portfolio]] if portfolio and portfolio in layouts else list(layouts.values())
    # A file that has all the columns of two layouts has the one that maps more of them.
    allowed.sort(key=lambda layout: -len(layout.required_headers("transactions")))
    for layout in allowed:
        if kind := layout.kind_of(table.filled):
            return layout, kind
    for layout in shipped_layouts().values():
        if layout.name not in [one.name for one in allowed] and layout.kind_of(table.filled):
            raise BadFile(
                f"it has the {layout.name} layout, and this home holds another portfolio. Give it "
                f"a home of its own: fraud run --home {layout.name}-home {for_a_shell(path)}"
            )
    raise BadFile(what_is_missing(table, allowed, path))


def what_is_missing(table: Table, layouts: list[Layout], path: Path) -> str:
    kinds: tuple[FileKind, ...] = ("transactions", "reports")
    attempts = [
        (len(missing) / len(required), missing, layout.name, kind)
        for layout in layouts
        for kind in kinds
        if (required := layout.required_headers(kind))
        for missing in [layout.missing_headers(kind, table.filled)]
    ]
    share_missing, missing, name, kind = min(attempts)
    if share_missing > 0.5 or (share_missing == 0.5 and name != OWN and len(layouts) > 1):
        advice = "" if len(layouts) > 1 else " --home ANOTHER_HOME"
        return (
            "its columns match no layout that this home knows. To have a mapping proposed, run: "
            f"fraud init{advice} {for_a_shell(path)}"
        )
    # In a file without a header, these would be values.
    words = [header for header in table.headers if not re.search(r"\d{3}", header)]
    named = ", ".join(f'"{header}"{did_you_mean(header, words)}' for header in missing[:5])
    mapping = "fraud.toml" if name == OWN else f"the {name} layout or fraud.toml"
    return (
        f"it has no column {named}, which {mapping} names for {kind}. Fix the file or the "
        f"mapping; `fraud init {for_a_shell(path)}` proposes one."
        + how_to_unmap(next(one for one in layouts if one.name == name).mapping(kind), missing[0])
    )


def how_to_unmap(mapping: FileMapping, header: str) -> str:
    """Returns a sentence to append to a refusal, if the rows mean the same without the column."""
    names = [ours for ours, headers in mapping.columns.items() if header in headers]
    if not isinstance(mapping, TransactionMapping) or not names or set(names) & ESSENTIAL:
        return ""
    return f" To do without that column, set `{names[0]} = false` under [transactions.columns]."


def _merged(base: Mapping[str, Any], additions: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in additions.items():
        if isinstance(value, dict):
            value = _merged(base.get(name, {}), value)
        elif name == "extra":
            added = value if isinstance(value, list) else [value]
            value = list(dict.fromkeys([*base.get(name, []), *added]))
        elif name == "debit":
            merged.pop("amount", None)
        elif name in ("card_id", "card_number") and value is not False:
            merged.pop("card_id" if name == "card_number" else "card_number", None)
        merged[name] = value
    return merged
