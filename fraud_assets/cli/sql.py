"""Defines `fraud sql`, which queries the warehouse."""

from contextlib import closing
from typing import Annotated

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import HomeOption, console, printable
from fraud_assets.records.home import Home


def sql(
    query: Annotated[str, typer.Argument(help='Such as "from alerts limit 10".')],
    home: HomeOption = None,
    max_rows: Annotated[int, typer.Option(min=1, help="The most rows to show.")] = 100,
) -> None:
    """Query the warehouse, read-only."""
    import duckdb

    from fraud_assets.warehouse.tables import Warehouse

    with closing(Warehouse.published(Home.at(home))) as warehouse:
        try:
            if (result := warehouse.connection.sql(query)) is not None:
                result.show(
                    max_rows=max_rows,
                    max_width=console.width if console.is_terminal else 100_000,
                    max_col_width=1_000,
                )
        except duckdb.Error as error:
            raise FraudError(printable(error)) from None
