"""Names the line of fraud.toml on which a mistake stands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fraud_assets.base.errors import FraudError

HEADER_OR_KEY = re.compile(r"""\s*(?:\[([^][]+)\]|([\w."' -]+)=)""")


class BadSetting(FraudError):
    def __init__(self, place: str, cause: str, line: int | None = None) -> None:
        """`place` is the setting's dotted name."""
        where = (f", line {line}" if line else "") + (f", at {place}" if place else "")
        super().__init__(f"Fix fraud.toml{where}: {cause.removesuffix('.')}.")
        self.place, self.cause = place, cause


@contextmanager
def naming_lines(settings_file: Path) -> Iterator[None]:
    try:
        yield
    except BadSetting as mistake:
        text = settings_file.read_text("utf-8-sig") if settings_file.exists() else ""
        # An unknown setting is reported at its section, and named in the cause.
        unknown = re.match(r'there is no setting "([^"]+)"', mistake.cause)
        place = f"{mistake.place}.{unknown[1]}".strip(".") if unknown else mistake.place
        raise BadSetting(mistake.place, mistake.cause, _line_of(place, text)) from None


def _line_of(place: str, text: str) -> int | None:
    """Returns the line of the setting or, if that is missing, of the nearest section around it."""
    lines: dict[str, int] = {}
    section = ""
    for number, line in enumerate(text.splitlines(), start=1):
        if found := HEADER_OR_KEY.match(line):
            name = ".".join(part.strip("\"' ") for part in (found[1] or found[2]).split("."))
            section = f"{name}." if found[1] else section
            lines.setdefault(name if found[1] else section + name, number)
            lines.setdefault(section.partition(".")[0], number)
    while place and place not in lines:
        place = place.rpartition(".")[0]
    return lines.get(place)
