"""Sixty days of a made-up bank's untidy files end where one clean load of the same data does."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraud_assets.simulation.files import simulate
from tests.support import START, TestHome

MAPPING = """
timezone = "Europe/Berlin"

[transactions]
time_format = "%d.%m.%Y %H:%M:%S"
debits_are_negative = true
purchase_words = ["Kauf"]
reversal_words = ["Storno"]
extra = ["Kanal"]

[transactions.columns]
transaction_id = "Beleg"
occurred_at = ["Tag", "Uhrzeit"]
amount = "Betrag"
card_number = "Karte"
merchant_id = "Händler"
category = "Branche"
type = "Art"

[labels.columns]
transaction_id = "Originalbeleg"
known_at = "Gemeldet"
"""
RESENT, CORRECTED, TRUNCATED = 10, 25, 40


def local(column):
    return pl.col(column).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")


def saved(rows):
    return (
        rows.drop("day")
        .write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
        .encode()
    )


@pytest.mark.slow
def test_sixty_days(tmp_path, fraud, monkeypatch):
    monkeypatch.setenv("FRAUD_TOKEN_KEY", "one key for both of the homes")
    # March, so that the clocks change on the way.
    simulation = simulate(cards=400, days=60, seed=3, start=START, as_log=False)
    is_reversal = pl.col("type") == "reversal"
    export = simulation.transactions.select(
        day=(pl.col("authorised_at") - START).dt.total_days(),
        Beleg="auth_id",
        Tag=local("authorised_at").dt.strftime("%d.%m.%Y"),
        Uhrzeit=local("authorised_at").dt.strftime("%H:%M:%S"),
        Betrag=pl.col("amount").cast(float) * pl.when(is_reversal).then(1).otherwise(-1),
        Karte=pl.col("card").str.replace("C", "9999000000"),
        Händler="merchant",
        Branche="category",
        Art=pl.when(is_reversal).then(pl.lit("Storno")).otherwise(pl.lit("Kauf")),
        Kanal="entry_mode",
    )
    reports = simulation.reports.select(
        day=(pl.col("reported_at") - START).dt.total_days(),
        Originalbeleg="reported_auth_id",
        Gemeldet=local("reported_at").dt.strftime("%d.%m.%Y"),
    )

    clean, daily = TestHome(tmp_path / "clean"), TestHome(tmp_path / "daily")
    clean.configure(MAPPING)
    clean.deliver("all.csv", saved(export))
    clean.deliver("reports.csv", saved(reports))
    assert fraud("load", "--home", clean.root).code == 0

    daily.configure(MAPPING)
    for day in range(60):
        rows = export.filter(day=day)
        content = saved(rows.with_columns(pl.col("Betrag") * 2) if day == CORRECTED else rows)
        daily.deliver(f"{day:02}.csv", content[:-25] if day == TRUNCATED else content)
        daily.deliver(f"reports-{day:02}.csv", saved(reports.filter(day=day)))
        if day - 2 in (RESENT, CORRECTED, TRUNCATED):
            daily.deliver(f"{day - 2:02}-again.csv", saved(export.filter(day=day - 2)))
        if day == TRUNCATED + 1:
            (daily.inbox / f"{TRUNCATED}.csv").unlink()
        # Files come in every day. Every twelfth day, and on the bad one, the whole night runs.
        if day % 12 == 11 or day == TRUNCATED:
            result = fraud("run", "--home", daily.root)
            assert result.code == (day == TRUNCATED), result.output
        else:
            assert daily.accept().refused == []

    assert daily.value("select count(*) from deliveries where kind = 'transactions'") == 61
    assert daily.value("select count(*) from labels where is_fraud") == reports.height
    assert daily.value("select count(*) from scores") > 0
    for table in ("cleaned_transactions", "labels", "features"):
        assert_frame_equal(
            daily.query(f"from {table}"), clean.query(f"from {table}"), check_exact=True
        )
