"""Defines `fraud replay`, which streams transactions to the service."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.live import Live
from rich.text import Text

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import HomeOption, console, printable
from fraud_assets.cli.serve import PORT, TOKEN_VARIABLE
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    from fraud_assets.simulation.replay import Progress


def replay(
    file: Annotated[
        Path | None, typer.Argument(help="Real transactions. Default: the simulator's.")
    ] = None,
    speed: Annotated[
        float, typer.Option(min=0, help="Transactions a second; 0 for as fast as it goes.")
    ] = 50,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10_000_000, help="How many. Default: a whole file, or 2,000."),
    ] = None,
    gan: Annotated[
        bool, typer.Option("--gan", help="Draw them from a GAN that is fitted on the home's rows.")
    ] = False,
    drill: Annotated[bool, typer.Option("--drill", help="Record nothing, even of a file.")] = False,
    url: Annotated[str, typer.Option(help="Of `fraud serve`.")] = f"http://127.0.0.1:{PORT}",
    home: HomeOption = None,
) -> None:
    """Feed the service a stream. Only the built-in data's home records a simulated one."""
    from fraud_assets.simulation import streams
    from fraud_assets.simulation.replay import Progress, Sender

    if file and gan:
        raise FraudError("Give a file or --gan, not both.")
    place, progress = Home.at(home), Progress()
    with Sender(url, os.environ.get(TOKEN_VARIABLE, "").strip()) as sender:
        sender.check_health()
        with console.status("preparing the stream"):
            if file:
                stream = streams.from_file(place, file, limit, drill)
            elif gan:
                stream = streams.from_gan(place, limit or streams.USUAL_COUNT)
            else:
                stream = streams.from_simulator(place, limit or streams.USUAL_COUNT, drill)
        console.print(printable(stream.about))
        try:
            with Live(console=console) as view:
                for _ in sender.send(stream, speed, progress):
                    view.update(_view(progress, stream.rows.height))
        finally:
            console.print()
            stream.finish(progress.sent)


def _view(progress: "Progress", total: int) -> Text:
    median, slowest = progress.latencies()
    lines = [
        f"Sent     {progress.sent:,} of {total:,}, at {progress.rate():,.0f} a second",
        f"Latency  median {median:.0f} ms, 99th percentile {slowest:.0f} ms, for each request",
        f"Actions  {', '.join(f'{n:,} {name}' for name, n in progress.actions.most_common())}",
        f"Alerts   {progress.alerts:,} ({progress.alerts / progress.sent:.2%})",
        *(
            f"         {one['score']:.3f}  {one['transaction_id']}  {one['reasons'][0]}"
            for one in progress.last_alerts
        ),
    ]
    return Text(printable("\n".join(lines)))
