"""Brings a home that an earlier version wrote up to today's format.

Each step can be done again after a crash, and the stamp is written last. So a home that was cut
off half-way is simply upgraded once more.
"""

from collections.abc import Callable

from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import FORMAT_VERSION, Home


def upgrade(home: Home, tell: Callable[[str], object]) -> None:
    """Upgrades the home if its format is old. The caller must hold the home's lock."""
    if (found := home.format_version()) == FORMAT_VERSION:
        return
    from fraud_assets.records.integrity import verify_records
    from fraud_assets.records.records import Records
    from fraud_assets.registry.champions import load_model
    from fraud_assets.upgrades import format_2
    from fraud_assets.upgrades.operating_points import add_operating_points
    from fraud_assets.upgrades.rebuild import rebuild_tables

    tell(f"Upgrading this home from format {found} to {FORMAT_VERSION}.")
    verify_records(records := Records(home), thoroughly=True)
    for entry in records.models.trained.entries:
        # Format 1 had no checksums, so a model shows that it is whole by loading.
        load_model(records, entry.number)
    steps = {2: format_2.upgrade}
    for version in range(found + 1, FORMAT_VERSION + 1):
        steps[version](home)
    for path in rebuild_tables(home):
        tell(f"You wrote to an earlier warehouse, so it is kept: {path}")
    if found == 1:
        add_operating_points(home)
    write_whole(home.stamp, f"{FORMAT_VERSION}\n".encode())


def upgraded(home: Home, tell: Callable[[str], object]) -> Home:
    """Upgrades the home for a command that takes no lock, and locks it only if that is needed."""
    if home.format_version() < FORMAT_VERSION:
        with home.locked(on_wait=tell):
            upgrade(home, tell)
    return home
