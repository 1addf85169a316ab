"""Opens DuckDB the same way everywhere."""

from pathlib import Path

import duckdb

from fraud_assets.base.schema import (
    CASE_OF,
    IS_REVERSAL,
    REUSED_ID_SUFFIX,
    SHARED_ID_SUFFIX,
    SHARING_STEPS,
)

Connection = duckdb.DuckDBPyConnection
# Few ids have a suffix, and a regular expression takes far longer to find that out.
HAS_SUFFIX = " or ".join(
    ["contains(id, '~')", *(f"ends_with(id, '-{one}')" for one in SHARING_STEPS)]
)
STRIPPED = f"regexp_replace(regexp_replace(id, '{REUSED_ID_SUFFIX}', ''), '{SHARED_ID_SUFFIX}', '')"
GIVEN_ID = f"if({HAS_SUFFIX}, {STRIPPED}, id)"


def connect(path: Path | None = None, *, read_only: bool = False) -> Connection:
    """Opens a database. Without a path it never touches the disk, so it may hold card numbers."""
    connection = duckdb.connect(
        path or ":memory:",
        read_only=read_only,
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            # This lets older DuckDB clients open the warehouse.
            "storage_compatibility_version": "v1.0.0",
        },
    )
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    # String views are Polars' own form of text, so handing a table over converts nothing.
    connection.execute("set arrow_output_version = '1.4'; set produce_arrow_string_view = true")
    connection.execute(f"create temp macro case_of(card_id, transaction_id) as {CASE_OF}")
    connection.execute(f"create temp macro reverses(type, amount) as {IS_REVERSAL}")
    connection.execute(f"create temp macro given_id_of(id) as {GIVEN_ID}")
    if path is None:
        connection.execute("set temp_directory = ''; set enable_external_access = false")
    return connection


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Quotes text for the few statements, such as `comment on`, that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
