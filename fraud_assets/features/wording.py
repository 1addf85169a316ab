"""Puts a feature into words: a title for tables, and a sentence that an analyst can read aloud."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from fraud_assets.features.lookback import DAY, HOUR, MINUTE

SECONDS = {"seconds": 1, "minutes": MINUTE, "hours": HOUR, "days": DAY}
UNIT_AFTER = re.compile(r"\{\}(?:(×)| (seconds|minutes|hours|days|km|deviations)\b)")
ASIDE = re.compile(r"\[([^][{}]*)\{(\w+)\}([^][{}]*)\]")
# The noun is among the three words after the value, and before any word that begins another phrase.
WORD = r" (?!(?:of|for|in|on|at|to|by|this|that)\b)\w+"
PLURAL = re.compile(rf"\{{\}}((?:{WORD}){{0,2}}?{WORD}?)((?<!cook)ies|(?<=ss)es|(?<![suai])s)\b")
VERBS = {"are": "is", "were": "was", "have": "has", "say": "says"}
WINDOW_SUFFIX = re.compile(r" (\d+)([mhd])$")
SHORT_WORDS = {"cvv": "CVV", "ip": "IP"}


class Wording(NamedTuple):
    says: str
    """The value goes in place of {}. An aside such as [ of {other}] is left out if that is null."""
    title: str = ""
    unit: str = ""
    """This is `money`, `share`, `hour of the day`, or what follows {} in the sentence."""
    if_not: str = ""
    """A flag says this when it is false."""
    if_missing: str = ""
    out_of: str = ""
    """A share is said as "3 of 7" if this feature has the 7."""
    entity: str = ""
    """A row that names no such entity says so, whichever of its features is asked."""

    def completed(self, name: str, entity: str = "", *, is_count: bool = False) -> "Wording":
        """Fills in the title from the feature's name, and the unit from its sentence."""
        return self._replace(
            entity=entity,
            title=self.title or title_of(name),
            unit=self.unit or _unit(self.says) or ("count" if is_count else ""),
        )

    def details(self) -> dict[str, str]:
        return {name: text for name, text in self._asdict().items() if name != "says"}

    def comment(self) -> str:
        """Returns the sentence without a value, as a column comment and for the docs."""
        text = ASIDE.sub("", self.says).replace("{}", "N" if self.unit else "X")
        return f"{text[:1].upper()}{text[1:]}."

    def sentence(
        self, value: object, row: Mapping[str, object], all_: Mapping[str, "Wording"]
    ) -> str:
        """Says the value. `row` has the transaction's other features, and `all_` their wordings."""

        def aside(found: re.Match[str]) -> str:
            before, name, after = found.groups()
            if row.get(name) is None or name not in all_:
                return ""
            return before + _spelt(row[name], all_[name].unit) + after

        says, unit = ASIDE.sub(aside, self.says), self.unit or _unit(self.says)
        if row.get(f"{self.entity}_count_1h", 0) is None:
            return f"the transaction names no {spell_name(self.entity)}"
        if value is None:
            return self.if_missing or f"there is no value for “{self.title or self.comment()}”"
        if "{}" not in says:
            if isinstance(value, bool):
                return says if value else self.if_not or f"it is not so that {says}"
            return f"{says}: {_spelt(value, unit)}"
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _with_number(says, value, unit, row.get(self.out_of))
        return says.replace("{}", _spelt(value, unit))


def spell_name(name: str) -> str:
    return " ".join(SHORT_WORDS.get(word, word) for word in name.split("_"))


def spell_seconds(seconds: float) -> str:
    """Takes the largest unit of which there are at least two."""
    units = [unit for unit, size in SECONDS.items() if abs(seconds) >= 2 * size] or ["seconds"]
    count = round(seconds / SECONDS[units[-1]])
    return f"{count:,} {units[-1][:-1] if count == 1 else units[-1]}"


def spell_window(seconds: int) -> str:
    """Completes "in the last …"."""
    unit = [unit for unit, size in SECONDS.items() if seconds % size == 0][-1]
    return unit[:-1] if seconds == SECONDS[unit] else f"{seconds // SECONDS[unit]:,} {unit}"


def _with_number(says: str, value: float, unit: str, whole: object) -> str:
    if unit in SECONDS and f"{{}} {unit}" in says:
        is_today = unit == "days" and isinstance(value, int) and abs(value) < 2
        spelt = (
            f"{value} day{'s' * (value != 1)}" if is_today else spell_seconds(value * SECONDS[unit])
        )
        return says.replace(f"{{}} {unit}", spelt)
    if unit == "share" and isinstance(whole, int):
        if (part := round(value * whole)) == whole == 1:
            return _singular(says.replace("{} of the", "{}")).replace("{}", "the only")
        counted = f"all {whole:,}" if 1 < part == whole else f"{part:,} of the {whole:,}"
        return says.replace("{} of the", counted if part else "none of the")
    if unit == "deviations" and value < 0:
        says, value = says.replace(" above ", " below "), -value
    if unit in ("count", "") and value == 1:
        says = _singular(says)
    if unit == "count" and value == 0:
        says = PLURAL.sub(r"no\1\2", says).replace("{} of ", "none of ")
    return says.replace("{}", _spelt(value, unit))


def _singular(says: str) -> str:
    says = PLURAL.sub(lambda one: "{}" + one[1] + "y" * (one[2] == "ies"), says)
    verb = rf"(\{{\}}[^,;]*? )({'|'.join(VERBS)})\b"
    return re.sub(verb, lambda one: one[1] + VERBS[one[2]], says)


def _spelt(value: object, unit: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    match unit:
        case "money":
            return f"{value:,.2f}"
        case "share":
            return f"{value:.0%}" if value >= 0.095 or not value else f"{value:.1%}"
        case "hour of the day":
            return f"{value:02.0f}:00–{value:02.0f}:59"
        case "times" | "km" | "deviations" if abs(value) >= 10:
            return f"{value:,.0f}"
    if float(value).is_integer():
        return f"{value:,.0f}"
    if abs(value) >= 20:
        return f"{value:,.2f}"
    return f"{value:.1f}" if abs(value) >= 1 else f"{value:.2g}"


def _unit(says: str) -> str:
    found = UNIT_AFTER.search(says)
    return "" if found is None else "times" if found[1] else found[2]


def title_of(name: str) -> str:
    def window(found: re.Match[str]) -> str:
        unit = next(one for one in SECONDS if one.startswith(found[2]))
        return f", {found[1]} {unit[:-1] if found[1] == '1' else unit}"

    text = WINDOW_SUFFIX.sub(window, spell_name(name.removeprefix("is_")))
    return text[:1].upper() + text[1:]
