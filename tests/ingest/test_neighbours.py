"""A new file is compared only with the files that it could repeat."""

import polars as pl

from fraud_assets.ingest.neighbours import Neighbours
from fraud_assets.records.deliveries import DeliveryRecords
from tests import logs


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
