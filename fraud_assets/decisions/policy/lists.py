"""Finds the list entry that decides each row."""

from collections.abc import Container, Iterable
from datetime import datetime

from fraud_assets.base.columns import Rows, values_of
from fraud_assets.records.lists import ListEntry

COUNTRY = "merchant_country"
LISTED_COLUMNS = {
    "card_id": "card",
    "customer_id": "customer",
    "merchant_id": "merchant",
    "device_id": "device",
    "ip_address": "network address",
    "email": "email address",
    COUNTRY: "country",
}


class Lists:
    def __init__(self, entries: Iterable[ListEntry] = ()) -> None:
        self._entries: dict[str, dict[str, tuple[ListEntry, ...]]] = {}
        self.update(entries)

    @property
    def columns(self) -> list[str]:
        return list(self._entries)

    def update(self, changed: Iterable[ListEntry]) -> None:
        for entry in changed:
            by_value = self._entries.setdefault(entry.column_name, {})
            known = by_value.get(entry.value, ())
            others = [one for one in known if one.list_entry != entry.list_entry]
            by_value[entry.value] = (*others,) if entry.removed_at else (*others, entry)

    def deciding(self, rows: Rows, columns: Container[str], now: datetime) -> dict[int, ListEntry]:
        """Returns an entry in force by the place of each row that has one. A block comes first."""
        found: dict[int, ListEntry] = {}
        for column, by_value in self._entries.items():
            for place, value in enumerate(values_of(rows, column) if column in columns else ()):
                for entry in () if value is None else by_value.get(as_listed(column, value), ()):
                    if entry.is_in_force(now) and (place not in found or entry.kind == "block"):
                        found[place] = entry
        return found


def as_listed(column: str, value: object) -> str:
    """Spells a value as the lists do. Only a country is the same in any letter case."""
    return str(value).upper() if column == COUNTRY else str(value)


def describe(entry: ListEntry) -> str:
    until = f" until {entry.ends_at:%Y-%m-%d %H:%M} UTC" if entry.ends_at else ""
    gone = (
        f" (removed by {entry.removed_by} on {entry.removed_at:%Y-%m-%d})"
        if entry.removed_at
        else ""
    )
    return (
        f"entry {entry.list_entry} {entry.kind}s the {LISTED_COLUMNS[entry.column_name]} "
        f"{entry.value}{until}; by {entry.added_by} on {entry.added_at:%Y-%m-%d}: {entry.why}{gone}"
    )
