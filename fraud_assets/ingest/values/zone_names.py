"""Resolves abbreviations such as EST by `timezone`, since several zones share some of them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

ZONES = {
    "P[SD]T": ["America/Los_Angeles"],
    "M[SD]T": ["America/Denver", "America/Phoenix"],
    "C[SD]T": ["America/Chicago", "America/Mexico_City", "Asia/Shanghai"],
    "E[SD]T": ["America/New_York"],
    "GMT|BST": ["Europe/London", "UTC"],
    "CES?T|MES?Z": ["Europe/Amsterdam", "Europe/Berlin", "Europe/Paris"],
    "EES?T": ["Europe/Athens", "Europe/Helsinki"],
    "AE[SD]T": ["Australia/Sydney", "Australia/Brisbane"],
}
GERMAN = {"CET": "MEZ", "CEST": "MESZ"}


def likely_zones(names: Iterable[str]) -> list[str]:
    names = list(names)
    return [
        zone
        for short, zones in ZONES.items()
        if any(re.fullmatch(short, name) for name in names)
        for zone in zones
    ]


def minutes_east(timezone: str) -> dict[str, int]:
    """Returns the zone's offset from UTC by each of its abbreviations, for winter and summer."""
    year = datetime.now(UTC).year
    seasons = (datetime(year, month, 15, tzinfo=ZoneInfo(timezone)) for month in (1, 7))
    offsets = {
        str(one.tzname()): (one.utcoffset() or timedelta()) // timedelta(minutes=1)
        for one in seasons
    }
    return offsets | {GERMAN[name]: east for name, east in offsets.items() if name in GERMAN}
