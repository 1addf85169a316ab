"""The commands about models and their decisions."""

from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from fraud_assets.cli.common import HomeOption, console, print_section, printable
from fraud_assets.cli.progress import run_job
from fraud_assets.errors import FraudError
from fraud_assets.storage.home import Home

if TYPE_CHECKING:
    from fraud_assets.nightly.champions import Standing


def _standing(home: Home) -> "Standing":
    from fraud_assets.nightly.champions import Standing
    from fraud_assets.storage.records import Records
    from fraud_assets.storage.warehouse import Warehouse

    with closing(Warehouse.published(home, needs="feature_definitions")) as warehouse:
        return Standing.of(warehouse, Records(home))


def models(home: HomeOption = None) -> None:
    """List the models, and where each stands."""
    from fraud_assets.nightly.champions import HELD

    standing = _standing(Home.at(home))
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
    home: HomeOption = None,
) -> None:
    """Make a model the champion, whatever the gate said. Ends a rollback's hold."""
    _change_champion(Home.at(home), lambda standing: standing.promote(version))


def rollback(home: HomeOption = None) -> None:
    """Go back to the champion before this one, and hold it until the next `fraud promote`."""
    _change_champion(Home.at(home), lambda standing: standing.roll_back())


def _change_champion(home: Home, change: Callable[["Standing"], str]) -> None:
    from fraud_assets.nightly.webhook import News, tell

    with home.locked(on_wait=console.print):
        message = change(_standing(home))
    console.print(message)
    if problem := tell(home, News("promotion", message)):
        console.print(problem)
    run_job("refresh", home, change=message)


def explain(
    transaction_id: Annotated[str, typer.Argument(help="As in the table `scores`.")],
    home: HomeOption = None,
) -> None:
    """Show one past decision: its model, score and reasons, and the features as they were."""
    from fraud_assets.nightly import explaining
    from fraud_assets.storage.records import Records
    from fraud_assets.storage.warehouse import Warehouse

    place = Home.at(home)
    with closing(Warehouse.published(place, needs="labels")) as warehouse:
        found = explaining.explain(warehouse, Records(place), transaction_id)
    row, batch = found.transaction, found.batch
    parties = [
        f"{key.removesuffix('_id')} {row[key]}" for key in ("card_id", "merchant_id") if row[key]
    ]
    print_section(
        "Row",
        ", ".join(
            [transaction_id, f"{row['occurred_at']} UTC", f"amount {row['amount']:,.2f}", *parties]
        ),
    )
    decision = "flagged" if found.is_alert else "not flagged"
    print_section(
        "Score",
        f"{found.score:.6f}: {decision}, at a threshold of {batch.threshold:.6f}",
        f"by model version {batch.model_version}, on {found.decided_at:%Y-%m-%d %H:%M} UTC",
    )
    print_section("Reasons", *found.reasons)
    beliefs = [
        f"{'fraud' if is_fraud else 'genuine'} from {known_at:%Y-%m-%d %H:%M} UTC ({source})"
        for _, is_fraud, known_at, source in found.labels.rows()
    ]
    print_section("Label", *beliefs or ["not known yet"])
    console.print("\nThe features, as they were when it was scored:")
    for name, value in found.features.items():
        spelt = (
            f"{value:.7g}" if isinstance(value, float) else "no value" if value is None else value
        )
        console.print(printable(f"  {name:<34} {spelt}"))


def alerts(
    day: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Default: the newest.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A new file. Default: print.")] = None,
    home: HomeOption = None,
) -> None:
    """Export one day's alerts as CSV, highest risk first."""
    from fraud_assets.nightly.scoring import alerts_of_day
    from fraud_assets.reports.export import alerts_csv
    from fraud_assets.storage.warehouse import Warehouse

    with closing(Warehouse.published(Home.at(home), needs="alerts")) as warehouse:
        text = alerts_csv(alerts_of_day(warehouse, day.date() if day else None))
    if output is None:
        print(printable(text.removeprefix("\ufeff")), end="")
    elif output.exists():
        raise FraudError(f"{output} exists, and is not overwritten. Name another file.")
    else:
        output.write_text(text, encoding="utf-8")
