import json
import re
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
            ["Buchungstag;Valuta;Wert;Card No.", "14.03.2024;15.03.24;5,20;1881"],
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


EXPORT = [
    "id,created,amount,card_id",
    *(f"ch_{n},2024-03-{13 + n} 10:00:00,{10 + n}.50,pm_{n % 2}" for n in range(4)),
]
DISPUTES = [
    "id,Dispute Created,Dispute Amount,Charge,Reason",
    "dp_0,2024-03-22,10.50,ch_0,fraudulent",
    "dp_1,2024-03-23,11.50,ch_1,product_not_received",
    "dp_2,2024-03-23,11.50,ch_9,fraudulent",
]
CENTS = ["id,created,amount", "ch_0,1710322243,6132", "ch_1,1710345971,7368"]


def choose(home, name, value):
    text = re.sub(
        rf"(?m)^{name} = {{ choose.*", f"{name} = {value}", home.settings_file.read_text()
    )
    home.configure(text)


def test_nothing_loads_until_each_choice_is_made(home, fraud):
    export = home.deliver(
        "export.csv", "Dátum,Összeg,Egyenleg", "2024.03.13.,-6132,9000.50", "2024.03.14.,-68,89.50"
    )
    for command in ("init", "load", "init"):
        result = fraud(command, export, "--home", home.root)
        assert result.code == 1
        assert 'transactions.columns.amount: "Összeg", "Egyenleg"' in result.output
        assert "transactions.minor_units: 0, 2" in result.output
        assert "transactions.debits_are_negative: true, false" in result.output
    choose(home, "amount", '"Összeg"')
    choose(home, "minor_units", 2)
    assert "amount" not in fraud("load", export, "--home", home.root).output
    choose(home, "debits_are_negative", "true")
    assert "purchase: 2, for 62.00" in fraud("init", export, "--home", home.root).output
    assert home.table("raw_transactions")["amount"].sum() == 62


def test_reports_can_be_mapped_while_the_export_has_open_choices(home, fraud):
    fraud("init", home.deliver("export.csv", *CENTS), "--home", home.root)
    result = fraud("init", home.deliver("disputes.csv", *DISPUTES), "--home", home.root)
    assert result.code == 1
    assert "Reports that match by it: 2" in result.output
    choose(home, "minor_units", 2)
    assert home.table("labels").filter("is_fraud")["transaction_id"].to_list() == ["ch_0"]


def test_reports_can_be_mapped_first(home, fraud):
    lines = [DISPUTES[0].replace("Charge", "Charge ID"), *DISPUTES[1:]]
    first = fraud("init", home.deliver("disputes.csv", *lines), "--home", home.root)
    assert "not known: no export" in first.output
    assert fraud("init", home.deliver("export.csv", *EXPORT), "--home", home.root).code == 0
    assert home.table("labels").filter("is_fraud")["transaction_id"].to_list() == ["ch_0"]


@pytest.mark.parametrize("export_is", ["loaded", "in the inbox", "beside", "the origin"])
def test_the_preview_counts_the_reports_that_match(home, fraud, tmp_path_factory, export_is):
    export = tmp_path_factory.mktemp("exports") / "export.csv"
    export.write_text("\n".join(EXPORT) + "\n")
    reports = tmp_path_factory.mktemp("reports") / "disputes.csv"
    reports.write_text("\n".join(DISPUTES) + "\n")
    fraud("init", export, "--home", home.root)
    if export_is == "loaded":
        home.accept(export)
        export.unlink()
    elif export_is != "the origin":
        export.rename((reports.parent if export_is == "beside" else home.inbox) / export.name)
    result = fraud("init", reports, "--home", home.root)
    assert "2 of 3 reports match" in result.output
    assert "2 fraud, 0 withdrawn, 1 open or other disputes" in result.output


def test_the_preview_gives_totals_the_span_and_the_labels(home, fraud):
    output = fraud("init", home.deliver("export.csv", *BANK), "--home", home.root).output
    assert "purchase: 2, for 1,239.50" in output
    assert "money back: 1, for 5.00" in output
    assert "2024-03-14 09:30 to 2024-03-16 11:30 UTC" in output
    assert "1 fraud, 2 genuine, 0 not known" in output


def test_the_preview_refuses_what_a_load_would(home, fraud):
    header = "Date,Amount,Currency,Card Token"
    fraud("init", home.deliver("a.csv", header, "2024-03-13,5.00,EUR,c1"), "--home", home.root)
    home.accept()
    for row, cause in (
        ("2024-03-14,5.00,USD,c1", "earlier files"),
        ("2024-03-14,5.00,EUR,", "card"),
    ):
        result = fraud("init", home.deliver("b.csv", header, row), "--home", home.root)
        assert result.code == 1
        assert cause in result.output
        assert home.refusal() in result.output


def test_a_row_without_an_id_is_the_same_when_its_balance_and_label_have_changed(home, fraud):
    header = "Date,Amount,Balance,Category,Fraud"
    export = home.deliver("a.csv", header, "2024-03-13,5.00,95.00,Food,no")
    assert fraud("init", export, "--home", home.root).code == 0
    home.deliver("b.csv", header, "2024-03-13,5.00,80.00,Gifts,yes")
    assert home.table("cleaned_transactions").height == 1


def test_an_export_with_a_report_date_stays_an_export(home, fraud):
    export = home.deliver("a.csv", "Report Date,Txn Date,Amount", "2024-04-01,2024-03-13,5.00")
    for _ in range(2):
        assert "as transactions" in fraud("init", export, "--home", home.root).output
    later = home.deliver("b.csv", "Report Date,Txn Date,Amount", "2024-05-01,2024-04-13,5.00")
    assert "as transactions" in fraud("init", later, "--export", "--home", home.root).output
    assert "labels" not in tomllib.loads(home.settings_file.read_text())


@pytest.mark.parametrize("by_option", [True, False])
def test_another_encoding_is_given_as_an_option_or_as_the_message_says(home, fraud, by_option):
    export = home.deliver("a.csv", "Datum;Betrag;Händler\n13.03.2024;5,00;Bär\n".encode("cp1252"))
    assert "`encoding`" in fraud("init", export, "--home", home.root).output
    if not by_option:
        home.configure('encoding = "cp1252"')
    option = ["--encoding", "cp1252"] if by_option else []
    assert fraud("init", export, *option, "--home", home.root).code == 0
    assert home.table("raw_transactions")["merchant_id"].to_list() == ["Bär"]
