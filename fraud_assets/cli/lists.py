"""Defines `fraud block`, `fraud allow`, `fraud lists` and `fraud unlist`."""

import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from getpass import getuser
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import HomeOption, command_for, console, printable
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    from fraud_assets.decisions.policy.listing import Listing
    from fraud_assets.records.lists import ListEntry

COLUMN_HELP = "card, customer, merchant, device, ip_address, email or country."
VALUE_HELP = "A card may be its number, which is not stored. With -, each line of input is one."
Column = Annotated[str, typer.Argument(help=COLUMN_HELP)]
Value = Annotated[list[str], typer.Argument(help=VALUE_HELP)]
Why = Annotated[str, typer.Option(help="The reason, for the record.")]
Period = Annotated[
    str | None, typer.Option("--for", metavar="DURATION", help="Such as 14d. Default: no end.")
]
By = Annotated[str | None, typer.Option(help="Who does it. Default: the user's name.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what it would have hit.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="In a terminal, do not ask first.")]
SHOWN_ADDED = 3


def block(
    column: Column,
    value: Value,
    why: Why,
    period: Period = None,
    by: By = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    home: HomeOption = None,
) -> None:
    """Decline every payment with this value, from the next request on."""
    asks = not yes and sys.stdin.isatty() and sys.stdout.isatty() and value != ["-"]
    _add("block", column, value, why, period, by, home=Home.at(home), dry_run=dry_run, asks=asks)


def allow(
    column: Column,
    value: Value,
    why: Why,
    period: Period = None,
    by: By = None,
    dry_run: DryRun = False,
    home: HomeOption = None,
) -> None:
    """Approve every payment with this value that no block stops, whatever rules and score say."""
    _add("allow", column, value, why, period, by, home=Home.at(home), dry_run=dry_run, asks=False)


def lists(
    everything: Annotated[bool, typer.Option("--all", help="Also ended and removed ones.")] = False,
    max_rows: Annotated[int, typer.Option(min=1, help="The most entries to show.")] = 100,
    home: HomeOption = None,
) -> None:
    """Show the entries that block and allow, the newest last."""
    from fraud_assets.records.records import Records

    (place := Home.at(home)).format_version()
    records = Records(place).lists
    entries = records.entries() if everything else records.in_force()
    _print_entries(entries, max_rows)
    if not entries:
        add = command_for(place, "block COLUMN VALUE --why TEXT")
        console.print(f"Nothing is blocked or allowed. To add an entry: {add}")


def unlist(
    entry: Annotated[str, typer.Argument(help="An entry's number, or a column before its value.")],
    value: Annotated[list[str] | None, typer.Argument(help=VALUE_HELP, show_default=False)] = None,
    by: By = None,
    home: HomeOption = None,
) -> None:
    """End an entry from the next request on. It stays in the records."""
    from fraud_assets.ingest.cards import masked_note

    with _listing(place := Home.at(home)) as listing:
        if value:
            found = listing.in_force(*listing.stored_as(entry, _values(entry, value)))
        else:
            found = [
                one for one in listing.records.lists.in_force() if str(one.list_entry) == entry
            ]
        if not found:
            raise FraudError(
                f"No such entry is in force. `{command_for(place, 'lists')}` shows them."
            )
        listing.records.lists.remove(
            [one.list_entry for one in found], masked_note(by or getuser())
        )
    console.print("Removed:")
    _print_entries(found, SHOWN_ADDED)


def _add(
    kind: Literal["block", "allow"],
    given: str,
    value: list[str],
    why: str,
    period: str | None,
    by: str | None,
    *,
    home: Home,
    dry_run: bool,
    asks: bool,
) -> None:
    from fraud_assets.decisions.policy.listing import duration_of, reason_of

    reason, duration = reason_of(why), duration_of(period)
    with _listing(home) as listing:
        column, values = listing.stored_as(given, _values(given, value))
        for sentence in listing.hits(column, values).sentences():
            console.print(sentence)
        if dry_run or (asks and not typer.confirm("Block it?")):
            console.print("Nothing was added.")
            return
        added = listing.add(kind, column, values, by or getuser(), reason, duration)
    if added.entries:
        console.print("In force from the next request:")
        _print_entries(added.entries, SHOWN_ADDED)
    if added.longer:
        console.print(printable(added.remark()))


@contextmanager
def _listing(home: Home) -> Iterator["Listing"]:
    from fraud_assets.decisions.policy.listing import Listing
    from fraud_assets.records.records import Records
    from fraud_assets.upgrades import upgraded
    from fraud_assets.warehouse.tables import Warehouse

    with closing(Warehouse.published(upgraded(home, console.print), "labels")) as warehouse:
        yield Listing(home, Records(home), warehouse)


def _values(column: str, given: list[str]) -> list[str]:
    """Any number of values is taken, since the error for too many would quote a card's number."""
    if given == ["-"]:
        return sys.stdin.read().removeprefix("\ufeff").splitlines()
    is_card = column.lower().startswith("card")
    is_in_groups = re.fullmatch(r"\d{4}( \d{3,6}){2,4}", " ".join(given))
    return ["".join(given)] if is_in_groups and is_card else given


def _print_entries(entries: list["ListEntry"], most: int) -> None:
    from fraud_assets.decisions.policy.lists import describe

    if len(entries) > most:
        console.print(f"{len(entries):,} entries, of which these are the last {most:,}:")
    for entry in entries[-most:]:
        console.print(printable(describe(entry)))
