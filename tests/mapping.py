"""Maps a file's content without a home, for tests of single values."""

from fraud_assets.ingest.formats import read_table
from fraud_assets.ingest.layouts import Layout, known_headers
from fraud_assets.ingest.reading import map_file
from fraud_assets.ingest.transactions import Precedent
from fraud_assets.settings import validate


def mapped(content, columns=None, timezone="UTC", **mapping):
    """`columns` adds to a time and an amount; None takes one of them away."""
    columns = {"occurred_at": "Time", "amount": "Amount"} | (columns or {})
    mapping["columns"] = {ours: theirs for ours, theirs in columns.items() if theirs}
    layout = Layout("own", validate({"timezone": timezone, "transactions": mapping}))
    content = content.encode() if isinstance(content, str) else content
    table = read_table(content, "utf-8", known_headers({"own": layout}))
    return map_file(table, layout, "transactions", lambda: "k" * 64, Precedent())
