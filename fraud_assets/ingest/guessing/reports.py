"""Tells a file of fraud reports from an export, and maps it."""

import polars as pl

from fraud_assets.ingest.guessing import labels, money, times
from fraud_assets.ingest.guessing.guess import ID, TRANSACTION, Column, Guess, best_named

DISPUTE = "dispute|chargeback|claim|reported|filed|gemeldet|melde"
REPORT = f"{DISPUTE}|report|known"
NOT_THE_REPORTS = (
    f"{times.OWN_TIME}|trans|txn|purchase|auth|orig|book"
    "|due|deadline|respond|resol|clos|updat|modif|expir|birth"
)
REPORTED_ID = (
    f"^(orig(inal)?|disputed|related).*{ID}$",
    f"^({TRANSACTION}|psp|auth(ori[sz]ation)?|beleg|transaktions){ID}*$|^(rrn|arn)$",
)
NEVER_THE_REPORTED = f"^({REPORT}|case|card|customer|merchant|account|user){ID}$|amount|reason"


def are_reports(guess: Guess, *, export_is_mapped: bool, fits_export: bool) -> bool:
    """Tells reports from an export, whose columns about disputes are flags or mostly empty."""
    dated = times.time_columns(guess)
    if best_named(dated, DISPUTE):
        return True
    if fits_export:
        return bool(best_named(dated, REPORT))
    has_amount = any(
        column.is_named(money.AMOUNT) or column.looks_like(money.DECIMALS, share=0.5)
        for column in money.numeric(guess)
        if not column.is_named(labels.REASON)
    )
    signs = guess.named(f"{REPORT}|^case|^(network)?reason(code)?$|^fraudtype$")
    if any(
        column.filled > 0.5 and not column.looks_like("(?i)^(0|false|no?)$", 0) for column in signs
    ):
        return export_is_mapped or not has_amount
    return export_is_mapped and not has_amount and len(guess.unused) <= 4


def guess_reports(guess: Guess, known_ids: pl.Series, *, are_linked: bool) -> None:
    _guess_times(guess)
    _guess_reported_id(guess, known_ids, are_linked)
    labels.guess_report_label(guess)
    labels.guess_reasons(guess)


def _guess_times(guess: Guess) -> None:
    dated = times.time_columns(guess)
    # The transaction's own date would make each fraud known at once.
    others = [column for column in dated if not column.is_named(NOT_THE_REPORTS)]
    own = best_named(dated, times.OWN_TIME)
    found = best_named(others, REPORT, "open|creat|receiv|raised|notif")
    # A plain "Date" is the report's only where the transaction's stands beside it.
    if found := found or (others if own else []):
        times.settle_time(guess, "known_at", found)
        # One set of settings reads both times.
        if len(own) == 1 and times.form_of(own[0]) == times.surest_form(found):
            times.settle_time(guess, "occurred_at", own)
    else:
        why = "It must be the day of the report. The transaction's would make fraud known too soon."
        guess.ask("known_at", others or dated, why)
        guess.settings |= times.FORMS[times.surest_form(others or dated)]


def _guess_reported_id(guess: Guess, known_ids: pl.Series, are_linked: bool) -> None:
    """Finds the transaction's id. A dispute's own id matches no transaction, or the wrong one."""
    columns = [
        column
        for column in guess.unused
        if column.filled > 0.5 and not column.is_named(NEVER_THE_REPORTED)
    ]
    matches = {column: _matches(column, known_ids) for column in columns}
    matching = sorted(filter(matches.__getitem__, columns), key=lambda one: -matches[one])
    named = best_named(columns, *REPORTED_ID)
    # Short numbers match by chance, so there the name must agree.
    convincing = [one for one in matching if one in named or one.looks_like(r"\D|\d{7}")]
    if are_linked and set(convincing) <= set(named):
        # A dispute may name both the clearing and its authorisation, and either will do.
        convincing = convincing[:1]
    if len(convincing) == 1:
        guess.take("transaction_id", *convincing)
        guess.notes["transaction_id"] = f"Reports that match by it: {matches[convincing[0]]:,}."
    elif len(named) == 1 and not matching:
        guess.take("transaction_id", *named)
    else:
        ids = best_named(columns, f"{ID}$", "")
        candidates = convincing or list(dict.fromkeys(matching + named)) or ids
        why = "It must be the transaction's id in the export, and not the report's own."
        if matching:
            counts = ", ".join(f"{matches[column]:,}" for column in candidates)
            why += f" Reports that match, by candidate: {counts}."
        guess.ask("transaction_id", candidates, why)


def _matches(column: Column, known_ids: pl.Series) -> int:
    return int(column.values.is_in(known_ids.implode()).sum())
