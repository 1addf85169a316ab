"""Finds what gives a feature its meaning. A model scores only while that is unchanged."""

import re
from collections.abc import Iterable

from fraud_assets.base.schema import plain_name
from fraud_assets.settings import Settings

# DuckDB's own syntax tree changes between its versions, and these tokens do not.
TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<text>'(?:[^']|'')*'|\$\$.*?\$\$)|"(?:[^"]|"")*"|\w+|\S""",
    re.DOTALL,
)
Tokens = list[str]


def sources_of(columns: Iterable[str], settings: Settings) -> dict[str, object]:
    """Returns the file columns and the settings that each input column comes from."""
    mapping = settings.transactions

    def headers(*ours: str) -> dict[str, list[str]]:
        named = (name for name in ours if name in mapping.columns)
        return {name: list(map(plain_name, mapping.columns[name])) for name in named}

    derived = {
        "local_time": [headers("occurred_at"), settings.timezone],
        "is_multi_swipe": [
            headers("card_id", "card_number", "merchant_id"),
            settings.multi_swipe_window,
        ],
        "amount": [
            headers("amount", "debit", "credit"),
            mapping.minor_units,
            mapping.debits_are_negative,
        ],
        "response": [headers("response"), mapping.approved_words],
        "card_id": headers("card_id", "card_number"),
        "cvv_matches": headers("cvv_matches", "cvv", "entered_cvv"),
    }
    return {name: derived.get(name, headers(name)) for name in sorted(columns)}


def split_select(sql: str) -> tuple[list[Tokens], Tokens]:
    """Tokenises the outermost select's items, and the rest, without comments, case or layout."""
    items: list[Tokens] = []
    rest: Tokens = []
    depth, is_listing, previous = 0, False, ""
    for match in TOKEN.finditer(sql):
        if match["comment"]:
            continue
        token = match["text"] or match[0].lower()
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth == 0 and token == "from" and previous != "distinct":
            is_listing = False
        if depth == 0 and (token == "," if is_listing else token == "select" and not items):
            is_listing = True
            items.append([])
        elif token != ";":
            (items[-1] if is_listing else rest).append(token)
        previous = token
    return [item for item in items if item], rest
