"""Writes requests in a home's own columns, which work when they are pasted into a terminal."""

import json
import shlex
from datetime import datetime, timedelta

from fraud_assets.base.columns import Row
from fraud_assets.base.schema import TRANSACTION_FIELDS, extra_name
from fraud_assets.ingest.messages import ANSWER, MessageReader
from fraud_assets.review.desk import Desk
from fraud_assets.settings.mappings import TransactionMapping

ID, AMOUNT = "example-1", 12.5
A_PURCHASE = """
    from ledger where amount > 0 and is_declined is not true
    order by occurred_at desc, transaction_id limit 1
"""
COPIED = ("id", "text", "code", "flag", "number")
"""The other kinds are not stored as the file has them."""
UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds", "ms": "milliseconds"}


def examples(desk: Desk, url: str, *, needs_token: bool) -> dict[str, str]:
    """Returns a command for `/score` and one for `/outcomes`. They are drills, and so harmless."""
    with desk.ledger() as ledger:
        stored = next(iter(ledger.query(A_PURCHASE).rows(named=True)), {})
    reader = desk.scorer.snapshot.reader
    mapping, time = reader.layout.settings.transactions, desk.now() + timedelta(minutes=1)
    told = {ANSWER: "confirmed"}
    if headers := mapping.columns.get("response"):
        told = {headers[0]: next(iter(mapping.approved_words), "00")}
    bodies = {
        "/score": transaction_like(stored, time, reader),
        "/outcomes": {"transaction_id": ID} | told,
    }
    token = ' -H "Authorization: Bearer $TOKEN"' * needs_token
    return {
        path: f"curl {shlex.quote(f'{url}drill{path}')}{token} -d "
        + shlex.quote(json.dumps([body], indent=1, ensure_ascii=False, default=str))
        for path, body in bodies.items()
    }


def transaction_like(stored: Row, time: datetime, reader: MessageReader) -> dict[str, object]:
    """Turns a stored purchase back into a request, as far as that can be done."""
    mapping = reader.layout.settings.transactions
    amount = AMOUNT * 10**mapping.minor_units * (-1 if mapping.debits_are_negative else 1)
    own: dict[str, list[object]] = {
        ours: [stored.get(ours)] * len(headers)
        for ours, headers in mapping.columns.items()
        if ours in TRANSACTION_FIELDS and TRANSACTION_FIELDS[ours].kind in COPIED
    }
    own |= {
        "transaction_id": [ID] * len(mapping.columns.get("transaction_id", ())),
        "occurred_at": _spelt(time, mapping),
        "amount": [round(amount) if mapping.minor_units else amount],
        "debit": [round(abs(amount)) if mapping.minor_units else AMOUNT],
        "type": [next(iter(mapping.purchase_words), "purchase")],
        "original_id": [],
        "response": [],
    }
    request = {name: stored.get(extra_name(name, mapping.columns)) for name in mapping.extra}
    for ours, headers in mapping.columns.items():
        request |= zip(headers, own.get(ours, ()), strict=False)
    request = {name: request.get(name) for name in reader.fields}
    return request if reader.has_ids else {"transaction_id": ID} | request


def _spelt(time: datetime, mapping: TransactionMapping) -> list[object]:
    count = len(mapping.columns["occurred_at"])
    if mapping.time_origin:
        unit = timedelta(**{UNITS[mapping.time_unit]: 1})
        return [(time - mapping.time_origin.replace(tzinfo=None)) // unit + 1]
    if count == 1:
        return [f"{time:%FT%TZ}"]
    return list(time.strftime(mapping.time_format or "%F %T").split(" ", count - 1))
