"""A new file is compared only with the files that it could repeat."""

import polars as pl

from fraud_assets.ingest.neighbours import Neighbours
from fraud_assets.records.deliveries import DeliveryRecords
from tests import logs
from tests.support import day


def test_only_files_that_share_an_id_or_a_time_are_opened(home):
    logs.configure(home)
    for name, minute in (("a", 0), ("b", 500), ("c", 1_000)):
        home.deliver(f"{name}.csv", logs.HEADER, logs.auth(name, minute, 5))
    home.accept()
    records = DeliveryRecords(home.records)
    loaded = records.in_force()
    rows = records.scan(loaded[2], "rows").with_columns(transaction_id=pl.lit("a")).collect()
    neighbours = Neighbours(records)
    assert [one.file for one in neighbours.of(rows, loaded[:2])] == ["a.csv"]
    assert [one.file for one in neighbours.of(rows, loaded)] == ["a.csv", "c.csv"]


def test_an_id_is_found_where_it_was_stored_with_a_suffix(home):
    logs.configure(home)
    home.deliver("a.csv", logs.HEADER, logs.auth("t1", 0, 5))
    home.deliver("reused.csv", logs.HEADER, logs.auth("t1", 500, 7, card="c2"))
    home.accept()
    records = DeliveryRecords(home.records)
    rows = pl.DataFrame({"transaction_id": ["t1", "t1x"], "occurred_at": day(900)})
    found = Neighbours(records).of(rows, records.in_force())
    assert [one.file for one in found] == ["a.csv", "reused.csv"]
