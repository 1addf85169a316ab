"""Defines `fraud models`, `fraud promote` and `fraud rollback`."""

from collections.abc import Callable
from contextlib import closing
from getpass import getuser
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from fraud_assets.cli.common import HomeOption, console
from fraud_assets.cli.progress import run_job
from fraud_assets.records.home import Home
from fraud_assets.upgrades import upgrade, upgraded

if TYPE_CHECKING:
    from fraud_assets.registry.champions import Registry

Why = Annotated[str | None, typer.Option("--why", "--reason", help="Your reason, for the record.")]
By = Annotated[str | None, typer.Option(help="Your name, for the record. Default: your login.")]


def _registry(home: Home) -> "Registry":
    from fraud_assets.records.integrity import verify_records
    from fraud_assets.records.records import Records
    from fraud_assets.registry.champions import Registry
    from fraud_assets.warehouse.tables import Warehouse

    with closing(Warehouse.published(home, needs="feature_definitions")) as warehouse:
        verify_records(records := Records(home))
        return Registry.of(warehouse, records)


def models(home: HomeOption = None) -> None:
    """List the models, and where each stands."""
    from fraud_assets.registry.champions import HELD

    registry = _registry(upgraded(Home.at(home), console.print))
    table = Table("version", "status", "as of", "why", box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns[:3]:
        column.no_wrap = True
    statuses = registry.statuses()
    for entry in registry.records.models.trained.entries:
        status, reason = statuses[entry.number]
        table.add_row(str(entry.number), status, f"{entry.as_of:%Y-%m-%d}", reason)
    console.print(table if table.row_count else "There are no models yet.", soft_wrap=False)
    if registry.records.models.is_held():
        console.print(HELD)


def promote(
    version: Annotated[int, typer.Argument(help="As `fraud models` lists it.")],
    why: Why = None,
    by: By = None,
    home: HomeOption = None,
) -> None:
    """Make a model the champion, whatever the gate said. Ends a rollback's hold."""
    _change_champion(Home.at(home), lambda registry: registry.promote(version, *_masked(by, why)))


def rollback(why: Why = None, by: By = None, home: HomeOption = None) -> None:
    """Go back to the champion before this one, and hold it until the next `fraud promote`."""
    _change_champion(Home.at(home), lambda registry: registry.roll_back(*_masked(by, why)))


def _masked(by: str | None, why: str | None) -> tuple[str, str | None]:
    """Returns the person and the reason, without any card data that was typed into them."""
    from fraud_assets.ingest.card_masking import masked_note

    return masked_note(by or getuser()), why and masked_note(why)


def _change_champion(home: Home, change: Callable[["Registry"], str]) -> None:
    from fraud_assets.monitoring.webhook import Event, notify

    with home.locked(on_wait=console.print):
        upgrade(home, console.print)
        message = change(_registry(home))
    console.print(message)
    if problem := notify(home, Event("promotion", message)):
        console.print(problem)
    run_job("refresh", home, change=message)
