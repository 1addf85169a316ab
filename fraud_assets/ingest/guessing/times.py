"""Finds the columns that hold a time, and the form in which they write it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from zoneinfo import available_timezones

from fraud_assets.ingest.guessing.guess import Choice, Column, Guess, best_named
from fraud_assets.ingest.values.dates import split
from fraud_assets.ingest.values.zone_names import likely_zones

DATE = (
    r"(?i)^(\w{3,9},? )?(\d{1,4}[-/. ]+(\d\d?|[a-z]+)[-/., ]+\d{2,4}"
    r"|[a-z]{3,9} \d+\w*,? \d{4}|20\d\d[01]\d[0-3]\d(\d{6})?$)"
)
CLOCK = r"(?i)^(1899-12-3\d )?\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( [a-z]{3,5})?$"
OFFSET = r"^(UTC|GMT)?[-+]\d\d:?\d\d$"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# This maps each way to write a time to the settings that read it. Text is the surest.
FORMS: dict[str, dict[str, object]] = {
    DATE: {},
    r"^1\d{9}(\.\d+)?$": {"time_origin": EPOCH, "time_unit": "s"},
    r"^1\d{12}$": {"time_origin": EPOCH, "time_unit": "ms"},
    # Excel counts days. These are the years 1995 to 2036.
    r"^(3[5-9]|4\d)\d{3}(\.\d+)?$": {"time_origin": datetime(1899, 12, 30), "time_unit": "d"},
}
TIME_WORDS = "date|time|datum|zeit|fecha|created|reported|epoch|unix|(ed|^)(at|on|ts)$"
WHEN = "(date|time|datetime|timestamp|ts|dt|at|on|datum|tag)"
OWN_TIME = (
    "^(user|local|orig(inal)?|disputed)?(transaction|trans|txn?|trx|auth(ori[sz](ation|ed))?"
    f"|purchased?|occurred|payment|charge|beleg|umsatz|kauf)(created|{WHEN})+(utc|gmt|local)?$"
    "|^dateof(transaction|purchase)$"
)
TIME_NAMES = (
    OWN_TIME,
    f"^(creat(ed|ion)|started|when|fecha|{WHEN})+(utc|gmt|local)?$",
    "^(book|buchung)",
)
NOT_THE_PAYMENTS = (
    "birth|dob|open|expir|address|report|dispute|chargeback|update|modif|due|statement|export"
)
LATER = "settle|post|clear|valu|wertstell|complet"


def form_of(column: Column) -> str | None:
    """Returns the column's key in FORMS. A number is a time only if its header says so."""
    forms = FORMS if column.is_named(TIME_WORDS) else [DATE]
    return next((form for form in forms if column.looks_like(form)), None)


def surest_form(columns: Sequence[Column]) -> str:
    return next((form for form in FORMS if form in map(form_of, columns)), DATE)


def time_columns(guess: Guess) -> list[Column]:
    return [column for column in guess.unused if form_of(column) and column.filled > 0.5]


def guess_time(guess: Guess) -> None:
    parts = [guess.named(f"^{part}$", values=r"^\d+$") for part in ("year", "month", "day")]
    dated = time_columns(guess)
    likely = [column for column in dated if not column.is_named(NOT_THE_PAYMENTS)]
    clocks = guess.named("", values=CLOCK)
    counters = guess.named(OWN_TIME, "^(time|timestamp|step)$", values=r"^\d+(\.\d+)?$")
    if all(parts):
        _settle_with_clock(guess, "occurred_at", [[found[0] for found in parts]])
    elif likely:
        settle_time(guess, "occurred_at", best_named(likely, *TIME_NAMES, ""))
    elif counters:
        guess.settle("occurred_at", counters)
        why = "The times are bare numbers. Say what they count from, such as 2024-01-01T00:00:00Z."
        guess.ask_setting("time_origin", [], why)
        guess.ask_setting("time_unit", ["s", "ms", "m", "h", "d"], "Say what those times count.")
    else:
        guess.ask("occurred_at", dated, "No column is clearly the transaction's time.")
    _guess_zone(guess, likely + clocks)


def settle_time(guess: Guess, ours: str, candidates: Sequence[Column]) -> None:
    form = surest_form(candidates)
    guess.settings |= FORMS[form]
    alike = [column for column in candidates if form_of(column) == form]
    exact = [column for column in alike if _has_clock(column)]
    if form == DATE:
        _settle_with_clock(guess, ours, [[column] for column in exact or alike])
    else:
        guess.settle(ours, alike)


def _has_clock(column: Column) -> bool:
    return column.looks_like(r"\d:\d\d|^\d{14}$", share=0)


def _settle_with_clock(guess: Guess, ours: str, dates: Sequence[list[Column]]) -> None:
    clocks = guess.named("", values=CLOCK) or guess.named(
        "time$|zeit$", values=r"^([0-2]?\d[0-5]\d[0-5]\d|\d{1,4})$"
    )
    clocks = [clock for clock in clocks if clock.looks_like(r":|\d{5}", share=0.5)]
    offsets = guess.named("zone|offset|^tz$", values=OFFSET)[:1]
    readings = []
    for date in dates:
        own = [clock for clock in clocks if _subject(clock) == _subject(date[0])]
        if not own and guess.kind == "transactions":
            own = [clock for clock in clocks if not clock.is_named(f"{LATER}|{NOT_THE_PAYMENTS}")]
        if _has_clock(date[0]):
            readings.append(date + ([] if date[0].looks_like(r"(Z|[-+]\d\d:?\d\d)$") else offsets))
        else:
            readings += [[*date, clock, *offsets] for clock in own] or [date]
    if len(readings) == 1:
        guess.take(ours, *readings[0])
    else:
        headers = [[part.header for part in reading] for reading in readings]
        guess.columns[ours] = Choice([one if len(one) > 1 else one[0] for one in headers])
        guess.notes[ours] = "Several columns could be this time."


def _subject(column: Column) -> str:
    return re.sub("date|time|datum|uhrzeit|zeit|tag", "", column.name)


def _guess_zone(guess: Guess, dated: Sequence[Column]) -> None:
    """Sets or asks for `timezone`, so that a file that names a zone is not silently read as UTC."""
    if any(column.looks_like(r"(Z|:\d\d(\.\d+)? ?[-+]\d\d:?\d\d)$") for column in dated):
        return
    if guess.settings.get("time_origin") == EPOCH:
        return
    columns = guess.named("(timezone|zeitzone|^tz)(name|id|offset)?$")
    named = {zone for column in columns for zone in column.sample}
    for column in dated:
        named |= set(re.findall(r"\b([A-Z]{1,3}[SDE]T)\)?$", column.header))
        named |= set(split(column.sample)["zone"].drop_nulls().str.to_uppercase())
    if named <= {"UTC", "Z"}:
        return
    exact = sorted(named & available_timezones() - {"CET", "EET", "EST", "MST", "GMT"})
    if len(named) == len(exact) == 1:
        guess.general["timezone"] = exact[0]
        return
    if named <= {"CET", "CEST"}:
        guess.general["timezone"] = "Europe/Berlin"
        guess.notes["timezone"] = "The file says CET, and all its countries keep the same clock."
        return
    guess.general["timezone"] = Choice(exact + likely_zones(named))
    guess.notes["timezone"] = (
        "The file names a zone, but fixes no offset. All of its times are read in the one you name."
    )
