"""Registers the commands of `fraud`, and turns the user's errors into plain messages."""

import atexit
import gc
import io
import sys
from collections.abc import Callable

import typer

from fraud_assets.base.errors import FraudError, advice_on
from fraud_assets.cli import (
    alerts,
    backtest,
    backup,
    compare,
    fetch,
    init,
    lists,
    lookup,
    models,
    purge,
    replay,
    rules,
    run,
    serve,
    simulate,
    sql,
    tokens,
    ui,
)
from fraud_assets.cli.common import printable
from fraud_assets.ingest.card_paths import masked_path

app = typer.Typer(
    help="Transaction files in; a checked warehouse, a fraud model and alerts out.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's tracebacks can print local variables, and so rows.
    pretty_exceptions_enable=False,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    run.run,
    run.load,
    init.init,
    run.forget,
    backup.backup,
    purge.purge,
    backtest.backtest,
    compare.compare,
    models.models,
    models.promote,
    models.rollback,
    alerts.explain,
    alerts.alerts,
    lists.block,
    lists.allow,
    lists.lists,
    lists.unlist,
    serve.serve,
    replay.replay,
    sql.sql,
    lookup.lookup,
    ui.ui,
    simulate.simulate,
    fetch.fetch,
)
for command in COMMANDS:
    app.command()(command)
app.add_typer(rules.app, name="rules")
app.add_typer(tokens.app, name="tokens")


def main() -> None:
    # The libraries load a million objects, which Python would search for garbage again and again,
    # and for two seconds as it ends.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except FraudError as error:
        sys.exit(printable(error))
    except OSError as error:
        sys.exit(f"{masked_path(str(error))}. {advice_on(error)}")
