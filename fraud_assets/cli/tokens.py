"""Defines `fraud tokens`, which gives each analyst and each program its own key to the service."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import HomeOption, command_for, console, printable
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    from fraud_assets.records.access_tokens import AccessTokens

app = typer.Typer(invoke_without_command=True)
Name = Annotated[str, typer.Argument(help="Who holds it. An analyst's verdicts carry this name.")]
ROLE_HELP = "What it opens: the pages, /score and /outcomes, or /metrics."


class Role(StrEnum):
    analyst = "analyst"
    scoring = "scoring"
    metrics = "metrics"


@app.callback()
def tokens(context: typer.Context, home: HomeOption = None) -> None:
    """List, add and revoke the tokens of `fraud serve`."""
    context.obj = home
    if not context.invoked_subcommand:
        holders = _tokens(home).holders().values()
        for one in holders:
            console.print(f"{one.role:<8} {one.added_at:%Y-%m-%d}  {printable(one.name)}")
        if not holders:
            console.print(f"There are none. Run {command_for(Home.at(home), 'tokens add NAME')}")


@app.command()
def add(
    context: typer.Context,
    name: Name,
    role: Annotated[Role, typer.Option(help=ROLE_HELP)] = Role.analyst,
    home: HomeOption = None,
) -> None:
    """Print a new token, which is not shown again. A home with tokens is served only to those."""
    from fraud_assets.review.team import analyst_name

    if not (name := analyst_name(name)):
        raise FraudError("Give a name.")
    console.print(_tokens(home or context.obj).add(name, role.value))
    typer.echo(
        "Keep it now: only its hash is stored. If the service runs without tokens, give the "
        "scoring system one (--role scoring), and then restart it.",
        err=True,
    )


@app.command()
def revoke(context: typer.Context, name: Name, home: HomeOption = None) -> None:
    """Take a token back, from the next request on."""
    _tokens(home or context.obj).revoke(name)
    console.print(f"Revoked the token of {printable(name)}.")


def _tokens(path: Path | None) -> "AccessTokens":
    from fraud_assets.records.access_tokens import AccessTokens

    if not (home := Home.at(path)).stamp.exists():
        raise FraudError(f"{home.root} is no home yet. Run `fraud run` first.")
    return AccessTokens(home)
