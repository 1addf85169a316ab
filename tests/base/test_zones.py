"""A local time comes back as it was written."""

from datetime import datetime

import polars as pl
import pytest

from fraud_assets.base.zones import to_local, to_utc
from tests.support import HEADER, MAPPING

BERLIN = {
    datetime(2024, 1, 5, 3, 0, 7, 9): datetime(2024, 1, 5, 2, 0, 7, 9),
    datetime(2024, 3, 31, 2, 30): None,
    datetime(2024, 3, 31, 3): datetime(2024, 3, 31, 1),
    datetime(2024, 10, 27, 2, 30): datetime(2024, 10, 27, 0, 30),
    datetime(2024, 10, 27, 3): datetime(2024, 10, 27, 2),
    None: None,
}


@pytest.mark.parametrize("local", [list(BERLIN), [], *([one] for one in BERLIN)])
def test_one_row_and_many_cross_clock_changes_alike(local):
    utc = to_utc(pl.Series("at", local, pl.Datetime("us")), "Europe/Berlin")
    assert (utc.name, utc.to_list()) == ("at", [BERLIN[one] for one in local])
    assert to_local(utc, "Europe/Berlin").to_list() == [BERLIN[one] and one for one in local]


@pytest.mark.parametrize("zone", ["America/Vancouver", "Africa/Casablanca", "Asia/Almaty"])
def test_the_reader_and_the_cleaning_agree_where_rules_have_lately_changed(home, monkeypatch, zone):
    monkeypatch.setattr("fraud_assets.ingest.mapped.wall_clock", lambda: datetime(2031, 1, 1))
    times = [datetime(year, month, 20, 23, 30) for year in range(2024, 2030) for month in (6, 12)]
    home.configure(f'timezone = "{zone}"{MAPPING}')
    home.deliver("export.csv", HEADER, *(f"t{n},{at},c,m,1," for n, at in enumerate(times)))
    assert sorted(home.table("cleaned_transactions")["local_time"]) == times
