"""Checks that a user's SQL is one value of one row, and the same each time."""

from functools import cache

from fraud_assets.base.database import Connection, connect
from fraud_assets.base.schema import TOKEN_COLUMNS
from fraud_assets.features.syntax import Node, columns_in, parsed, walk
from fraud_assets.ingest.cards import masked_note
from fraud_assets.settings.mistakes import BadSetting

AGGREGATES = "select function_name from duckdb_functions() where function_type = 'aggregate'"
UNSTEADY = """
    select function_name from duckdb_functions()
    group by function_name having bool_and(stability != 'CONSISTENT') or function_name = 'age'
        or bool_or(regexp_matches(macro_definition, '(?i)current_(timestamp|date)|\\bnow\\('))
"""
BEYOND_THE_ROW = ("WINDOW", "SUBQUERY", "STAR", "PARAMETER", "POSITIONAL_REFERENCE")


def columns_read(connection: Connection, given: str, place: str) -> list[str]:
    """Returns the columns that the SQL reads, or raises for the setting at `place`."""
    try:
        # The brackets keep it to one expression.
        tree = parsed(connection, f"select (\n{given}\n)")
    except ValueError as error:
        raise BadSetting(place, f"it is not SQL over one row: {masked_note(str(error))}") from None
    nodes = list(walk(tree))
    is_one_value = len(tree.get("select_list", ())) == 1 and tree["from_table"]["type"] == "EMPTY"
    functions = {node.get("function_name") for node in nodes}
    is_beyond = any(node.get("class") in BEYOND_THE_ROW for node in nodes)
    if not is_one_value or is_beyond or functions & {"unnest", "unlist"}:
        raise BadSetting(place, "it may look at one row only")
    if functions & _function_names(AGGREGATES):
        raise BadSetting(
            place, "it may look at one row only; a feature's `aggregate` combines rows"
        )
    if any(map(_compares_token_with_text, nodes)):
        raise BadSetting(place, "addresses are stored as tokens, so no text would ever match one")
    for function in functions & _function_names(UNSTEADY):
        raise BadSetting(place, f"{function}() would give another value each time")
    return sorted(columns_in(tree))


@cache
def _function_names(query: str) -> frozenset[str]:
    with connect() as connection:
        return frozenset(connection.sql(query).pl()["function_name"])


def _compares_token_with_text(node: Node) -> bool:
    columns = columns_in(node)
    is_test = node.get("class") in ("COMPARISON", "OPERATOR", "FUNCTION")
    has_constant = any(one.get("class") == "CONSTANT" for one in walk(node))
    return is_test and has_constant and bool(columns) and columns <= set(TOKEN_COLUMNS)
