"""Reads a query's syntax tree, as DuckDB's own parser gives it."""

import json
from collections.abc import Iterator
from typing import Any

from fraud_assets.base.database import Connection

Node = dict[str, Any]


def parsed(connection: Connection, text: str) -> Node:
    """Raises a ValueError with the cause, unless the text is one select."""
    tree = json.loads(connection.execute("select json_serialize_sql(?)", [text]).fetchall()[0][0])
    if tree["error"] or len(tree["statements"]) != 1:
        raise ValueError(tree.get("error_message", "it must hold one select"))
    select: Node = tree["statements"][0]["node"]
    return select


def walk(tree: object) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for child in tree if isinstance(tree, list) else ():
        yield from walk(child)


def columns_in(tree: object) -> set[str]:
    return {node["column_names"][-1].lower() for node in walk(tree) if "column_names" in node}
