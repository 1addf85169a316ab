"""`fraud init`."""

import secrets
import tomllib
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table as RichTable

from fraud_assets.cli.common import HomeOption, command_for, console, printable
from fraud_assets.errors import BadFile, FraudError
from fraud_assets.storage.home import Home

if TYPE_CHECKING:
    from fraud_assets.ingest.formats.table import Table
    from fraud_assets.ingest.guessing import Guess
    from fraud_assets.ingest.layouts import Layout
    from fraud_assets.storage.deliveries import FileKind

PREVIEW_ROWS = 2


def init(
    file: Annotated[
        Path,
        typer.Argument(help="An export, or a file of fraud reports.", exists=True, dir_okay=False),
    ],
    encoding: Annotated[str | None, typer.Option(help="Of the file, if it is not UTF-8.")] = None,
    home: HomeOption = None,
) -> None:
    """Propose a mapping in fraud.toml, and preview how the rows will be read. Loads nothing."""
    from fraud_assets.ingest.formats import read_table
    from fraud_assets.ingest.guessing import guess_mapping
    from fraud_assets.ingest.layouts import OWN, known_headers, layouts_of, what_is_missing
    from fraud_assets.ingest.sources import sources_in
    from fraud_assets.settings import read_toml, validate

    place, source = Home.at(home), sources_in(file)[0]
    settings = validate(
        read_toml(place.settings_file) | ({"encoding": encoding} if encoding else {})
    )
    layouts = layouts_of(place.settings_file)
    try:
        own_headers = known_headers(layouts) if OWN in layouts else set()
        table = read_table(source.read(), settings.encoding, own_headers)
        guess = guess_mapping(table, export_is_mapped=OWN in layouts)
        known = [(one, kind) for one in layouts.values() if (kind := one.kind_of(table.filled))]
        lacks_reports = guess.kind == "reports" and not settings.labels.columns
        if known and not (lacks_reports and OWN in layouts):
            layout, kind = known[0]
            mapping = "fraud.toml" if layout.name == OWN else f"the shipped {layout.name} layout"
            console.print(f"{source.name} is already mapped by {mapping}.")
            _preview(table, layout, kind)
        else:
            if OWN in layouts and not lacks_reports:
                console.print(
                    printable(
                        f"As fraud.toml stands, {what_is_missing(table, [layouts[OWN]], file)}"
                    )
                )
            _propose(table, guess, place, encoding)
    except BadFile as cause:
        hint = " For a new fraud.toml, give --encoding." if "`encoding`" in str(cause) else ""
        raise FraudError(f"{source.name} cannot be loaded yet: {cause}{hint}") from None
    console.print(f"If that is right, load it: {command_for(place, f'run {quote(str(file))}')}")


def _propose(table: "Table", guess: "Guess", home: Home, encoding: str | None) -> None:
    from fraud_assets.ingest.layouts import OWN, Layout
    from fraud_assets.ingest.proposal import REQUIRED, propose
    from fraud_assets.settings import read_toml, validate

    path = home.settings_file
    text, given = propose(guess, encoding), read_toml(path)
    is_free = not path.exists() or (guess.kind == "reports" and "labels" not in given)
    missing = " and ".join(ours for ours in REQUIRED[guess.kind] if ours not in guess.columns)
    if is_free:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as settings_file:
            settings_file.write(f"\n{text}" if settings_file.tell() else text)
        console.print(f"Wrote a mapping for {guess.kind} to {path}")
    else:
        console.print(printable(text))
    if missing:
        raise FraudError(f"No column looks like {missing}. Name it in {path}, and run this again.")
    _preview(table, Layout(OWN, validate(given | tomllib.loads(text))), guess.kind)
    if not is_free:
        raise FraudError(
            f"{path} exists and is left as it is. Copy what you need from the mapping above, or "
            "give this file a home of its own with --home."
        )


def _preview(table: "Table", layout: "Layout", kind: "FileKind") -> None:
    from fraud_assets.ingest.reading import check_readable, map_file
    from fraud_assets.ingest.transactions import Precedent

    # These tokens are thrown away, so the home's key is neither needed nor made.
    file = map_file(table, layout, kind, secrets.token_hex, Precedent())
    check_readable(file, layout.settings.max_rejected_share)
    rows, rejected = file.accepted(), file.rejected()
    shown = rows.head(PREVIEW_ROWS)
    grid = RichTable(
        "ours",
        "theirs",
        *(f"line {line}" for line in shown["line"]),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        show_edge=False,
    )
    for heading in grid.columns:
        heading.overflow = "fold"
    sources = {"card_id": "card_number", "card_last4": "card_number", "cvv_matches": "entered_cvv"}
    for column in shown.drop("line"):
        source = file.given.get(column.name, file.given.get(sources.get(column.name, "")))
        made_up = "(a hash of the row)" if column.name == "transaction_id" else "(every row)"
        theirs = made_up if source is None else source.name
        grid.add_row(*map(printable, [column.name, theirs, *column]))
    console.print(grid, soft_wrap=False)
    console.print(
        f"{rows.height:,} rows can be read, and {rejected.height:,} cannot. Times are shown in UTC."
    )
    for line, column_name, reason in rejected.head(PREVIEW_ROWS).rows():
        console.print(printable(f"line {line}: {column_name or 'it'} {reason}"))
