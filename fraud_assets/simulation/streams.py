"""Builds what `fraud replay` sends: transactions from a file, the simulator or a GAN."""

import secrets
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from fraud_assets.base import extras
from fraud_assets.base.errors import BadFile, FraudError
from fraud_assets.base.schema import CLEANING_COLUMNS
from fraud_assets.ingest.card_paths import masked_path
from fraud_assets.ingest.formats import read_table
from fraud_assets.ingest.layouts import (
    NO_TRANSACTIONS,
    known_headers,
    layout_of,
    recognise,
    shipped_layouts,
)
from fraud_assets.ingest.messages import as_messages
from fraud_assets.ingest.reading import check_readable, map_file
from fraud_assets.ingest.sources import sources_in
from fraud_assets.ingest.transactions import Precedent
from fraud_assets.records import live
from fraud_assets.records.home import Home
from fraud_assets.records.key import token_key
from fraud_assets.records.records import Records
from fraud_assets.simulation.built_in import STREAMED_REPORTS
from fraud_assets.simulation.files import continued
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.time_span import TimeSpan

USUAL_COUNT, GAN_ROWS = 2_000, 50_000
DRILL = "This is a drill: the service scores it, and records nothing."


@dataclass(frozen=True)
class Stream:
    rows: pl.DataFrame
    path: str
    about: str
    finish: Callable[[int], object] = lambda _: None
    """This is called at the end with the number of transactions that were answered."""


def from_file(home: Home, path: Path, limit: int | None, is_drill: bool) -> Stream:
    """Streams a file in (time, id) order, without the columns that the mapping does not read."""
    records = Records(home)
    layout = layout_of(home, records)
    if not path.is_file():
        raise FraudError(f"There is no file {masked_path(path)}.")
    try:
        if len(sources := list(sources_in(path))) != 1:
            raise BadFile("it does not hold exactly one file. Unpack it.")
        layouts = {layout.name: layout}
        table = read_table(sources[0].read(), layout.settings.encoding, known_headers(layouts))
        if recognise(table, layouts, layout.name, path)[1] != "transactions":
            raise BadFile("it holds fraud reports, which `fraud run` takes.")
        key = partial(token_key, home, records.deliveries.key_digest())
        precedent = Precedent.of(records.deliveries, records.deliveries.in_force("transactions"))
        file = map_file(table, layout, "transactions", key, precedent)
        check_readable(file, layout.settings.max_rejected_share)
    except BadFile as cause:
        raise FraudError(f"{masked_path(path.name)} cannot be replayed: {cause}") from None
    rows = file.accepted().sort("occurred_at", "transaction_id").slice(0, limit)
    skipped = f" {n:,} unreadable rows are left out." if (n := file.rejected().height) else ""
    if is_drill:
        return _drill(rows, DRILL + skipped)
    cells = as_messages(file, layout.with_extra_among(table.headers))[
        file.table.lines.search_sorted(rows["line"])
    ]
    if "transaction_id" not in file.given:
        # The ids keep two identical rows from being taken for a retry.
        cells = cells.with_columns(rows["transaction_id"])
    return Stream(cells, "/score", f"The service records these as real transactions.{skipped}")


def from_simulator(home: Home, count: int, is_drill: bool) -> Stream:
    """Streams further spending of the built-in cards, from the home's newest transaction on."""
    records, now = Records(home), _now(home)
    is_drill = is_drill or not records.is_built_in
    as_log = not is_drill and layout_of(home, records).name == "simulated_log"
    rows = (simulation := continued(now, count, _prefix(), as_log=as_log)).transactions
    if is_drill:
        ours = shipped_layouts()["simulated"].settings.transactions.columns
        return _drill(pl.DataFrame({name: rows[one] for name, (one,) in ours.items()}), DRILL)

    def report(sent: int) -> None:
        """Writes the reports of the sent frauds, which come late as in all the built-in data."""
        ids = rows.head(sent).select(reported_auth_id="auth_id")
        if (reports := simulation.reports.join(ids, on=ids.columns, how="semi")).height:
            name = STREAMED_REPORTS.format(rows["auth_id"][0])
            reports.write_csv(draft := home.built_in / "files" / f".{name}")
            draft.replace(draft.with_name(name))

    about = "This home holds only built-in data, so the service records these, for the next run."
    return Stream(rows, "/score?simulated", about, report)


def from_gan(home: Home, count: int) -> Stream:
    extras.require("keras", "--gan")
    from fraud_assets.simulation.generated import generate

    now = _now(home)
    with closing(Warehouse.published(home)) as warehouse:
        newest = "from cleaned_transactions order by occurred_at desc, transaction_id"
        rows = warehouse.query(f"{newest} limit {GAN_ROWS}").drop(CLEANING_COLUMNS)
    rows = rows.drop("original_id", "is_declined", strict=False)
    return _drill(generate(rows, count, now + timedelta(seconds=1)), DRILL)


def _drill(rows: pl.DataFrame, about: str) -> Stream:
    ids = _prefix() + pl.int_range(pl.len()).cast(pl.String).str.zfill(8)
    # A drill has ids of its own, to which no clearing would belong.
    kept = rows.drop("is_fraud", "line", "original_id", "is_declined", strict=False)
    kept = kept.filter(pl.col("type").ne_missing("clearing")) if "type" in kept else kept
    return Stream(kept.with_columns(transaction_id=ids), "/drill", about)


def _prefix() -> str:
    return f"S{secrets.token_hex(3)}x"


def _now(home: Home) -> datetime:
    """Returns the time of the newest transaction, in the warehouse or in the live log."""
    with closing(Warehouse.published(home, needs="features")) as warehouse:
        span = TimeSpan.of(warehouse, "cleaned_transactions", "occurred_at")
    with live.opened(Records(home).folder) as log:
        if not (now := span.with_more(log.newest_times(len(span.newest))).last):
            raise FraudError(NO_TRANSACTIONS)
    return now
