import json
import tomllib
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

from tests.support import MASTERCARD, VISA

BANK = [
    "Beispielbank, Kartenumsätze",
    "Auth ID;Buchungstag;Uhrzeit;Betrag;PAN;MID;MCC;Art;Name;Betrug",
    f"A1;14.03.2024;09:30;-1.234,50;{VISA};M1;5411;Kauf;A;Nein",
    f"A2;15.03.2024;10:30;-5,00;{MASTERCARD};M2;5812;Kauf;B;Nein",
    f"A3;16.03.2024;11:30;5,00;{MASTERCARD};M2;5812;Storno;B;Ja",
]


def test_a_proposed_mapping_loads_the_file_and_then_its_reports(home, fraud):
    result = fraud("init", home.deliver("export.csv", *BANK), "--home", home.root)
    assert result.code == 0, result.output
    assert "2024-03-14 09:30:00" in result.output
    assert VISA not in result.output
    assert {path.name for path in home.root.iterdir()} == {"inbox", "fraud.toml"}

    reports = home.deliver("reports.csv", "Case ID;Original Auth ID;Reported", "9;A1;20.03.2024")
    assert fraud("init", reports, "--home", home.root).code == 0
    rows = home.table("cleaned_transactions")
    first = rows.select(
        "transaction_id", "occurred_at", "amount", "card_last4", "merchant_id", "category", "type"
    ).row(0)
    assert first == (
        "A1",
        datetime(2024, 3, 14, 9, 30),
        Decimal("1234.5"),
        "1881",
        "M1",
        "5411",
        "purchase",
    )
    assert rows["reverses_id"].to_list() == [None, None, "A2"]
    assert "name" not in rows.columns
    assert set(home.table("labels").filter("is_fraud")["transaction_id"]) == {"A1", "A3"}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["User,Card,Year,Month,Day,Time,Amount,Is Fraud?", "17,0,2024,3,1,06:21,$134.09,No"],
            {
                "occurred_at": datetime(2024, 3, 1, 6, 21),
                "card_id": "17/0",
                "amount": Decimal("134.09"),
            },
        ),
        (
            ["id,ts,amount_cents,account,shop", "x1,1709251200,1999,a,b"],
            {"occurred_at": datetime(2024, 3, 1), "card_id": "a", "amount": Decimal("19.99")},
        ),
        (
            [
                json.dumps(
                    {"created": "2024-03-01", "amount": 1.5, "card": {"number": VISA, "cvv": "737"}}
                )
            ],
            {"card_last4": "1881", "amount": Decimal("1.5")},
        ),
        (
            [
                "Report Date,Txn Date,Txn Time,Billing Amount,Transaction Currency",
                "2024-04-01,20240301,093000,5.00,JPY",
                "2024-04-01,20240301,093000,5.00,EUR",
            ],
            {"occurred_at": datetime(2024, 3, 1, 9, 30), "amount": 5},
        ),
        (
            ["Buchungstag;Valuta;Wert;Card No.", "14.03.24;15.03.24;5,20;1881"],
            {"occurred_at": datetime(2024, 3, 14), "amount": Decimal("5.2"), "card_id": None},
        ),
        (
            ["a,b,c", f"{VISA},2024-03-01T10:00:00Z,12.50"],
            {
                "occurred_at": datetime(2024, 3, 1, 10),
                "card_last4": "1881",
                "amount": Decimal("12.5"),
            },
        ),
    ],
)
def test_guesses_from_names_and_values(home, fraud, lines, expected):
    result = fraud("init", home.deliver("export.csv", *lines), "--home", home.root)
    assert result.code == 0, result.output
    assert home.table("raw_transactions").select(list(expected)).row(0, named=True) == expected


def test_reports_are_known_from_their_own_date_and_only_frauds_count(home, fraud):
    fraud("init", home.deliver("export.csv", *BANK), "--home", home.root)
    reports = home.deliver(
        "disputes.csv",
        "Dispute ID,Transaction ID,Transaction Date,Amount,Date Opened,Reason,Upheld",
        "1,A2,2024-03-15,5.00,2024-03-17,Card stolen,Yes",
        "2,A1,2024-03-14,9.00,2024-03-17,Not received,Yes",
        "3,A3,2024-03-16,5.00,2024-03-17,Card stolen,",
    )
    assert fraud("init", reports, "--home", home.root).code == 0
    labels = home.table("labels").filter(source="report")
    assert labels.select("transaction_id", pl.col("known_at").dt.day()).rows() == [("A2", 17)]


def test_a_file_without_a_header_gets_no_mapping(home, fraud):
    export = home.deliver(
        "export.csv", "a,2024-03-14 00:00:07,1892.47", "b,2024-03-15 00:00:07,5.00"
    )
    assert "no header" in fraud("init", export, "--home", home.root).output
    assert not home.settings_file.exists()


def test_an_existing_file_of_settings_is_left_as_it_is(home, fraud):
    home.configure('label_delay = "30d"\n')
    result = fraud("init", home.deliver("export.csv", *BANK), "--home", home.root)
    assert home.settings_file.read_text() == 'label_delay = "30d"\n'
    assert result.code == 1
    assert 'amount = "Betrag"' in result.output


def test_an_ambiguous_date_is_left_for_the_user_to_settle(home, fraud):
    result = fraud(
        "init", home.deliver("export.csv", "Date,Amount", "01/02/2024,5.00"), "--home", home.root
    )
    assert result.code == 1
    assert "time_format" in result.output
    assert "time_format" not in tomllib.loads(home.settings_file.read_text())["transactions"]


def test_a_header_cannot_add_a_setting(home, fraud):
    row = r'{"date": "2024-03-01", "amount\"\ntimezone = \"x": 5.5, "b\nencoding = 1": 1}'
    assert fraud("init", home.deliver("export.json", row), "--home", home.root).code == 0
    assert list(tomllib.loads(home.settings_file.read_text())) == ["transactions"]
