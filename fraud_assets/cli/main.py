"""The entry point of `fraud`."""

import sys

import typer

from fraud_assets.cli import building, looking
from fraud_assets.errors import FraudError

app = typer.Typer(
    help="Transaction files in; a checked warehouse, a fraud model and alerts out.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's tracebacks can print local variables, and so rows.
    pretty_exceptions_enable=False,
)
for command in (building.run, building.load, looking.sql, looking.ui, building.simulate):
    app.command()(command)


def main() -> None:
    try:
        app()
    except FraudError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error}. Free some disk space or fix the path, and try again.")
