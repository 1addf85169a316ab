"""The commands about models."""

from collections.abc import Callable
from contextlib import closing
from getpass import getuser
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from fraud_assets.cli.common import HomeOption, console
from fraud_assets.cli.progress import run_job
from fraud_assets.storage.home import Home
from fraud_assets.upgrades import upgrade, upgraded

if TYPE_CHECKING:
    from fraud_assets.nightly.champions import Standing

Why = Annotated[str | None, typer.Option("--why", "--reason", help="Your reason, for the record.")]
By = Annotated[str | None, typer.Option(help="Your name, for the record. Default: your login.")]


def _standing(home: Home) -> "Standing":
    from fraud_assets.nightly.champions import Standing
    from fraud_assets.nightly.integrity import verify_records
    from fraud_assets.storage.records import Records
    from fraud_assets.storage.warehouse import Warehouse

    with closing(Warehouse.published(home, needs="feature_definitions")) as warehouse:
        verify_records(records := Records(home))
        return Standing.of(warehouse, records)


def models(home: HomeOption = None) -> None:
    """List the models, and where each stands."""
    from fraud_assets.nightly.champions import HELD

    standing = _standing(upgraded(Home.at(home), console.print))
    table = Table("version", "status", "as of", "why", box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns[:3]:
        column.no_wrap = True
    statuses = standing.statuses()
    for entry in standing.records.models.trained.entries:
        status, reason = statuses[entry.number]
        table.add_row(str(entry.number), status, f"{entry.as_of:%Y-%m-%d}", reason)
    console.print(table if table.row_count else "There are no models yet.", soft_wrap=False)
    if standing.records.models.is_held():
        console.print(HELD)


def promote(
    version: Annotated[int, typer.Argument(help="As `fraud models` lists it.")],
    why: Why = None,
    by: By = None,
    home: HomeOption = None,
) -> None:
    """Make a model the champion, whatever the gate said. Ends a rollback's hold."""
    _change_champion(Home.at(home), lambda standing: standing.promote(version, *_signed(by, why)))


def rollback(why: Why = None, by: By = None, home: HomeOption = None) -> None:
    """Go back to the champion before this one, and hold it until the next `fraud promote`."""
    _change_champion(Home.at(home), lambda standing: standing.roll_back(*_signed(by, why)))


def _signed(by: str | None, why: str | None) -> tuple[str, str | None]:
    """The person and the reason, without any card data that was typed into them."""
    from fraud_assets.ingest.card_masking import masked_note

    return masked_note(by or getuser()), why and masked_note(why)


def _change_champion(home: Home, change: Callable[["Standing"], str]) -> None:
    from fraud_assets.nightly.webhook import News, tell

    with home.locked(on_wait=console.print):
        upgrade(home, console.print)
        message = change(_standing(home))
    console.print(message)
    if problem := tell(home, News("promotion", message)):
        console.print(problem)
    run_job("refresh", home, change=message)
