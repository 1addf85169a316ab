"""Defines `fraud init`, which proposes a mapping for a file and previews the result."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fraud_assets.base.errors import BadFile, FraudError
from fraud_assets.cli.common import HomeOption, command_for, console, printable
from fraud_assets.ingest.card_paths import for_a_shell
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    from fraud_assets.ingest.draft_settings import Draft, KnownIds
    from fraud_assets.ingest.formats.table import Table
    from fraud_assets.ingest.guessing.guess import Guess
    from fraud_assets.ingest.sources import Source


def init(
    file: Annotated[
        Path,
        typer.Argument(help="An export, or a file of fraud reports.", exists=True, dir_okay=False),
    ],
    reports: Annotated[
        bool | None,
        typer.Option(
            "--reports/--export",
            help="What the file holds. Default: what its columns show.",
            show_default=False,
        ),
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the file, if it is not UTF-8.")] = None,
    home: HomeOption = None,
) -> None:
    """Propose a mapping in fraud.toml, and preview how the rows will be read. Loads nothing."""
    from fraud_assets.cli.init_preview import print_preview
    from fraud_assets.ingest.draft_settings import Draft
    from fraud_assets.ingest.intake import Intake
    from fraud_assets.ingest.layouts import layouts_of
    from fraud_assets.ingest.sources import sources_in

    place, sources = Home.at(home), sources_in(file)
    draft, source = Draft(place, encoding), sources[0]
    try:
        known = _ensure_mapping(draft, source, reports)
        # Like a load, this raises if a choice in fraud.toml is still open.
        intake = Intake(place, draft.records, layouts_of(place.settings_file))
        for source in sources:
            print_preview(source.name, intake.preview(source), known)
    except BadFile as cause:
        raise FraudError(f"{source.name} cannot be loaded yet: {cause}") from None
    console.print(f"If that is right, load it: {command_for(place, f'run {for_a_shell(file)}')}")


def _ensure_mapping(draft: "Draft", source: "Source", reports: bool | None) -> "KnownIds | None":
    """Proposes a mapping if the file has none. For reports, returns the ids that they can name."""
    from fraud_assets.ingest.guessing import guess_export, guess_reports

    table = draft.read(source)
    if reports is None:
        reports = draft.kind_of(table, source.path) == "reports"
    known = draft.known_ids(source.path) if reports else None
    if not draft.maps(table, "reports" if reports else "transactions"):
        guess = (
            guess_reports(table, known.ids, are_linked=draft.links_rows)
            if known
            else guess_export(table)
        )
        _propose(guess, draft, table, source.path)
    return known


def _propose(guess: "Guess", draft: "Draft", table: "Table", file: Path) -> None:
    from fraud_assets.ingest.layouts import OWN, what_is_missing
    from fraud_assets.ingest.proposal import propose

    path = draft.home.settings_file
    if draft.encoding != "utf-8" and "encoding" not in draft.given:
        guess.general["encoding"] = draft.encoding
    if not draft.has_room_for(guess.kind):
        if own := draft.layouts.get(OWN):
            console.print(printable(f"As fraud.toml stands, {what_is_missing(table, [own], file)}"))
        console.print(printable(propose(guess, file)))
        raise FraudError(
            f"{path} exists and is left as it is. Copy what you need from the mapping above, or "
            "give this file a home of its own with --home."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = path.stat().st_mode if path.exists() else 0o666
    write_whole(path.resolve(), propose(guess, file, draft.text).encode(), mode)
    console.print(f"Wrote a mapping for {guess.kind} to {path}")
    for name, note in guess.notes.items():
        offered = " or ".join(f'"{header}"' for header in guess.offers.get(name, []))
        left_out = f" So {offered} is not mapped unless you say so." if offered else ""
        console.print(printable(f"  {name}: {note}{left_out}"))
