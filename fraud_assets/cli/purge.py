"""Defines `fraud purge`, which removes card data from the records."""

from fraud_assets.cli.common import HomeOption, console, print_section
from fraud_assets.cli.run import build
from fraud_assets.records.home import Home

MOST_PLACES_SHOWN = 10


def purge(home: HomeOption = None) -> None:
    """Take card numbers and tracks out of the records, and delete and rebuild all else.

    Tables that you added to the warehouse are deleted with it.
    """
    from fraud_assets.purge.steps import purge as purge_records

    purged = purge_records(place := Home.at(home), console.print)
    if purged is None:
        console.print("The records hold no card data.")
    else:
        shown, more = purged.found[:MOST_PLACES_SHOWN], len(purged.found) - MOST_PLACES_SHOWN
        print_section("Purged", *shown, *([f"And {more:,} more."] if more > 0 else []))
        print_section("Removed", *(f"model {number}" for number in purged.removed_models))
        print_section(
            "Yours",
            "Older backups, copies of reports, and your own files, in the inbox too, still hold "
            "the data. Delete or protect them, and make a new backup.",
            f"Keep a copy of the token key ({place.key_file}, or your own) apart from the backup.",
        )
    # A purge that was cut off while it rebuilt has left no warehouse either.
    if not place.warehouse.exists():
        build("nightly", place, [])
