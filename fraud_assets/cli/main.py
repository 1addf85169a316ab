"""The entry point of `fraud`."""

import atexit
import gc
import io
import sys
from collections.abc import Callable

import typer

from fraud_assets.cli import (
    backing_up,
    backtesting,
    building,
    comparing,
    decisions,
    fetching,
    looking,
    models,
    purging,
    replaying,
    serving,
    setting_up,
    simulating,
)
from fraud_assets.cli.common import printable
from fraud_assets.errors import FraudError, advice_on
from fraud_assets.ingest.card_paths import masked_path

app = typer.Typer(
    help="Transaction files in; a checked warehouse, a fraud model and alerts out.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's tracebacks can print local variables, and so rows.
    pretty_exceptions_enable=False,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    building.run,
    building.load,
    setting_up.init,
    building.forget,
    backing_up.backup,
    purging.purge,
    backtesting.backtest,
    comparing.compare,
    models.models,
    models.promote,
    models.rollback,
    decisions.explain,
    decisions.alerts,
    serving.serve,
    replaying.replay,
    looking.sql,
    looking.ui,
    simulating.simulate,
    fetching.fetch,
)
for command in COMMANDS:
    app.command()(command)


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
