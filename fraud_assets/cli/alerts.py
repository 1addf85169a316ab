"""Defines `fraud explain` and `fraud alerts`, which show decisions."""

from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import HomeOption, console, print_section, printable
from fraud_assets.records.home import Home


def explain(
    transaction_id: Annotated[str, typer.Argument(help="As in the table `scores`.")],
    home: HomeOption = None,
) -> None:
    """Show one past decision: its action, score and reasons, and the features as they were."""
    from fraud_assets.decisions import explanation
    from fraud_assets.records.records import Records
    from fraud_assets.warehouse.tables import Warehouse

    place = Home.at(home)
    with closing(Warehouse.published(place, needs="labels")) as warehouse:
        found = explanation.explain(warehouse, Records(place), transaction_id)
    row, batch = found.transaction, found.batch
    parties = [
        f"{key.removesuffix('_id')} {row[key]}" for key in ("card_id", "merchant_id") if row[key]
    ]
    facts = [transaction_id, f"{row['occurred_at']} UTC", f"amount {row['amount']:,.2f}", *parties]
    print_section(
        "Row", ", ".join(filter(None, map(str, [*facts, row.get("merchant_name") or ""])))
    )
    if row.get("is_declined"):
        print_section("Outcome", f"declined with the response {row.get('response')}")
    if (settled := row.get("settled_amount")) is not None:
        print_section("Outcome", f"settled for {settled:,.2f}")
    print_section("Same id", *found.namesakes)
    policy = f" ({batch.threshold_policy})" if batch.threshold_policy else ""
    decision = "flagged" if found.is_alert else "not flagged"
    decided_on = f"on {found.decided_at:%Y-%m-%d %H:%M} UTC"
    if found.score is None:
        print_section("Score", f"none: no model could score it {decided_on}")
    else:
        print_section(
            "Score",
            f"{found.score:.6f}: {decision}, at a threshold of {batch.threshold:.6f}{policy}",
            f"by model version {batch.model_version}, {decided_on}",
        )
    print_section("Action", *found.action)
    print_section("Reasons", *found.reasons)
    labels = [
        f"{'fraud' if is_fraud else 'genuine'} from {known_at:%Y-%m-%d %H:%M} UTC ({source})"
        for _, is_fraud, known_at, source in found.labels.rows()
    ]
    print_section("Label", *labels or ["not known yet"])
    console.print("\nThe features, as they were when it was scored:")
    for name, value in found.features.items():
        spelt = f"{value:.7g}" if isinstance(value, float) else value
        console.print(printable(f"  {name:<34} {'no value' if spelt is None else spelt}"))


def alerts(
    day: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Default: as in alerts.csv.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A new file. Default: print.")] = None,
    home: HomeOption = None,
) -> None:
    """Export one day's alerts as CSV, highest risk first."""
    from fraud_assets.base.spreadsheets import as_csv
    from fraud_assets.decisions.alerts import alerts_of_day, newest_alerts
    from fraud_assets.warehouse.tables import Warehouse

    with closing(Warehouse.published(Home.at(home), needs="alerts")) as warehouse:
        text = as_csv(alerts_of_day(warehouse, day.date()) if day else newest_alerts(warehouse))
    if output is None:
        print(printable(text.removeprefix("\ufeff")), end="")
    elif output.exists():
        raise FraudError(f"{output} exists, and is not overwritten. Name another file.")
    else:
        output.write_text(text, encoding="utf-8")
