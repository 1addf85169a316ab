"""Makes sure that the records are as they were written, before anything is built on them."""

import time
from contextlib import suppress

from fraud_assets.records.durable import CLOCK_SLACK_SECONDS
from fraud_assets.records.records import Records


def verify_records(records: Records, *, thoroughly: bool = False) -> None:
    """Reads only the files that changed since the last check, so a night's cost does not grow."""
    mark, started, since = records.folder / ".verified", time.time(), 0.0
    with suppress(OSError, ValueError):
        since = 0 if thoroughly else float(mark.read_text())
    records.verify(changed_since=since if since < started else 0)
    # Without the mark, the next check only takes longer.
    with suppress(OSError):
        mark.write_text(str(started - CLOCK_SLACK_SECONDS))
