"""Defines `fraud lookup`, which finds the transactions of an address that is stored as a token."""

from contextlib import closing
from typing import Annotated

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import TOKEN_COLUMNS
from fraud_assets.cli.common import HomeOption, console, print_section
from fraud_assets.records.home import Home

NEWEST = """
    select occurred_at, columns('^(transaction|card|customer|merchant)_(id|name)$'),
        amount, is_declined
    from cleaned_transactions where {column} = '{token}'
    order by occurred_at desc, transaction_id
"""


def lookup(
    column: Annotated[str, typer.Argument(help=" or ".join(TOKEN_COLUMNS))],
    value: Annotated[str, typer.Argument(help="The address, which is not stored or logged.")],
    home: HomeOption = None,
    max_rows: Annotated[int, typer.Option(min=1, help="The most rows to show.")] = 20,
) -> None:
    """Show the token of a network or email address, and its newest transactions."""
    import polars as pl

    from fraud_assets.ingest.layouts import layout_of
    from fraud_assets.ingest.personal_tokens import personal_tokens
    from fraud_assets.records.key import token_key
    from fraud_assets.records.records import Records
    from fraud_assets.warehouse.tables import Warehouse

    if column not in TOKEN_COLUMNS:
        raise FraudError(f"Name {' or '.join(TOKEN_COLUMNS)}. `fraud sql` finds any other column.")
    with closing(Warehouse.published(place := Home.at(home), "cleaned_transactions")) as warehouse:
        is_mapped = (
            column in layout_of(place, records := Records(place)).mapping("transactions").columns
        )
        if not is_mapped or column not in warehouse.comments("cleaned_transactions"):
            raise FraudError(f"This home has no {column}. Map it in fraud.toml, and run.")
        key = token_key(place, records.deliveries.key_digest())
        token = personal_tokens(column, pl.Series([value]), key).item()
        found = warehouse.connection.sql(NEWEST.format(column=column, token=token))
        print_section("Token", token)
        print_section("Rows", f"{len(found):,} transactions")
        if len(found):
            found.limit(max_rows).show(
                max_rows=max_rows, max_width=console.width if console.is_terminal else 100_000
            )
