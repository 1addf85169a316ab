"""What `fraud init` proposes, and what it leaves to the user. Each file is given by its columns."""

import tomllib
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.formats import read_table
from fraud_assets.ingest.guessing import guess_export, guess_kind, guess_reports
from fraud_assets.ingest.proposal import propose
from fraud_assets.settings import validate
from fraud_assets.settings.section import open_choices
from tests.support import MASTERCARD, VISA

DAYS = [f"2024-03-{day}" for day in range(13, 19)]
PRICES = ["61.32", "7.68", "99.82", "70.78", "13.90", "8.07"]
IDS = [f"ch_{n}" for n in range(6)]


def table_of(columns):
    """Short columns repeat their last value."""
    filled = {name: [*cells, *cells[-1:] * 6][:6] for name, cells in columns.items() if cells}
    return read_table(pl.DataFrame(filled).write_csv().encode(), "utf-8")


def lines_of(guess):
    text = propose(guess, Path("file.csv"))
    given = tomllib.loads(text)
    if not open_choices(given):
        validate(given)
    section = given.pop("transactions", None) or given.pop("labels")
    return given | section.pop("columns") | section


def export(columns):
    return lines_of(guess_export(table_of({"Date": DAYS, "Amount": PRICES} | columns)))


def reports(columns, known=IDS):
    table = table_of({"Transaction ID": IDS, "Reported": DAYS} | columns)
    return lines_of(guess_reports(table, pl.Series(known, dtype=pl.String)))


def choose(*candidates):
    return {"choose": list(candidates)}


def holds(lines, expected):
    assert {name: lines.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"acquirer_fee_amount": ["0.10"], "Local amount": PRICES}, {"amount": "Amount"}),
        ({"Amount": [], "Gross": PRICES, "Fee": PRICES, "Net": PRICES}, {"amount": "Gross"}),
        (
            {"Amount": ["000000018630", "000000000233"], "STAN": ["000001", "000002"]},
            {"amount": "Amount", "minor_units": choose(0, 2)},
        ),
        ({"Is Refund": ["false"]}, {"type": "Is Refund", "reversal_words": ["true"]}),
        ({"Refunded": ["Y", "N"]}, {"type": choose("Refunded"), "reversal_words": ["y"]}),
        ({"Time": ["09:30:00 EST"]}, {"timezone": choose("America/New_York")}),
        ({"Amount": [], "Fee amount": PRICES}, {"amount": choose("Fee amount")}),
        (
            {"Amount": [], "Summa": PRICES, "Jäljellä": PRICES},
            {"amount": choose("Summa", "Jäljellä")},
        ),
        ({"Transaction Amount": PRICES}, {"amount": choose("Amount", "Transaction Amount")}),
        (
            {"Currency": ["JPY"], "Billing Amount": PRICES, "Billing Currency": ["EUR"]},
            {"amount": "Billing Amount", "currency": "Billing Currency"},
        ),
        (
            {"Amount": [], "Paid out": PRICES, "Paid in": [None, None], "Balance": PRICES},
            {"amount": None, "debit": "Paid out", "credit": "Paid in"},
        ),
        ({"Amount": ["6132", "768"]}, {"minor_units": choose(0, 2)}),
        ({"Amount": ["61", "7.5"]}, {"minor_units": None}),
        ({"Amount": [], "amount_cents": ["6132"]}, {"minor_units": 2}),
    ],
)
def test_the_amount_and_its_unit(columns, expected):
    holds(export(columns), expected)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Amount": ["1.50", "-2.50"]}, {"debits_are_negative": True}),
        ({"Amount": ["-1.50", "2.50"]}, {"debits_are_negative": None}),
        ({"Amount": ["1.50"] * 3 + ["-2.50"]}, {"debits_are_negative": choose(True, False)}),
        (
            {"Amount": ["1.50"] * 3 + ["-2.50"], "Type": ["Payment"] * 3 + ["Sale"]},
            {"debits_are_negative": True, "reversal_words": None},
        ),
        (
            # This is a merchant's account, where a sale is a credit.
            {"Amount": ["-1.50", "2.50"], "Balance Impact": ["Debit", "Credit"]},
            {"debits_are_negative": None, "type": None},
        ),
        (
            {"creditDebitIndicator": ["CRDT", "DBIT"], "Type": ["POS"]},
            {"type": "creditDebitIndicator", "reversal_words": ["crdt"]},
        ),
        ({"Impact": ["Credit", "Debit"]}, {"type": choose("Impact"), "reversal_words": ["credit"]}),
        ({"Card Funding": ["credit", "debit"]}, {"type": None}),
        ({"Sign": ["+", "-"]}, {"type": "Sign", "other_words": choose("+")}),
        ({"Message": ["Refund", "Purchase"]}, {"type": "Message", "reversal_words": None}),
        (
            {"Type": ["Hyvitys", "Osto"]},
            {"purchase_words": ["osto"], "other_words": choose("hyvitys")},
        ),
        ({"Type": ["200000", "000000"]}, {"other_words": choose()}),
    ],
)
def test_the_sign(columns, expected):
    holds(export(columns), expected)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Posted Date": DAYS, "Updated": DAYS}, {"occurred_at": "Date", "timezone": None}),
        ({"Date": [], "Alku": DAYS, "Loppu": DAYS}, {"occurred_at": choose("Alku", "Loppu")}),
        ({"Date": [], "Date of birth": DAYS}, {"occurred_at": choose("Date of birth")}),
        ({"Time": ["09:30"], "Posting Time": ["23:00"]}, {"occurred_at": ["Date", "Time"]}),
        ({"Time": ["09:30"], "TimeZone": ["PDT"]}, {"timezone": choose("America/Los_Angeles")}),
        ({"TimeZone": ["Asia/Tokyo"]}, {"timezone": "Asia/Tokyo"}),
        ({"TimeZone": ["UTC"]}, {"timezone": None}),
        (
            {"Time": ["09:30"], "TimeZone": ["+01:00", "+02:00"]},
            {"occurred_at": ["Date", "Time", "TimeZone"], "timezone": None},
        ),
        (
            {"Date": [], "created": ["1710322243000"]},
            {"time_origin": datetime(1970, 1, 1, tzinfo=UTC), "time_unit": "ms"},
        ),
        ({"Date": ["45364.39"]}, {"time_origin": datetime(1899, 12, 30), "time_unit": "d"}),
        ({"Date": [], "TransactionDT": ["86400"]}, {"time_origin": choose()}),
    ],
)
def test_the_time(columns, expected):
    holds(export(columns), expected)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Card Number": ["XXXX-XXXX-XXXX-1881"]}, {"card_last4": "Card Number"}),
        ({"Card": ["401288******1881"]}, {"card_last4": "Card"}),
        ({"Card": ["401288**********"]}, {}),
        ({"Account #": ["-41007"]}, {"card_last4": "Account #"}),
        ({"Card": ["1881"]}, {"card_id": choose("Card")}),
        ({"Card": ["Visa", "Mastercard"]}, {}),
        ({"Account Number": [f"{VISA}000", f"{MASTERCARD}000"]}, {"card_number": "Account Number"}),
        ({"PAN": [VISA], "Wallet PAN": [MASTERCARD]}, {"card_number": choose("PAN", "Wallet PAN")}),
        ({"Exchange Rate": ["1.000000000000000"]}, {}),
        ({"Handset": ["490154203237518"], "Card Token": IDS}, {"card_id": "Card Token"}),
        (
            {"Card ID": IDS, "Card Fingerprint": IDS},
            {"card_id": choose("Card ID", "Card Fingerprint")},
        ),
        ({"Customer": IDS}, {}),
    ],
)
def test_the_card(columns, expected):
    assert {name: line for name, line in export(columns).items() if "card" in name} == expected


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"token": IDS, "preceding_token": IDS}, {"transaction_id": "token"}),
        ({"Auth No": [f"41000{n}" for n in range(6)]}, {"transaction_id": "Auth No"}),
        ({"Auth Code": [f"41000{n}" for n in range(6)]}, {"transaction_id": "Auth Code"}),
        ({"Approval Code": IDS, "RRN": IDS}, {"transaction_id": "RRN"}),
        ({"Psp Reference": ["a", "a", "b"]}, {"transaction_id": choose("Psp Reference")}),
        ({"Reference": ["Rent", "Gym", "A", "B", "C", "D"]}, {"transaction_id": None}),
        (
            {"card_acceptor.mid": IDS, "card_acceptor.name": IDS},
            {"merchant_id": "card_acceptor.mid"},
        ),
        ({"Balance": PRICES, "MCC": ["5411"]}, {"balance": None, "category": "MCC"}),
        ({"Balance": PRICES, "id": IDS}, {"balance": "Balance"}),
    ],
)
def test_what_names_a_row(columns, expected):
    holds(export(columns), expected)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"fraud.risk_score": ["1", "0"]}, {"is_fraud": None}),
        ({"has_cbk": ["TRUE", "FALSE"]}, {"is_fraud": "has_cbk"}),
        ({"has_cbk": ["TRUE", "FALSE"], "Reason": ["13.1", None]}, {"is_fraud": choose("has_cbk")}),
        ({"Class": ["1", "0"]}, {"is_fraud": choose("Class")}),
        ({"isFraud": ["1", "0"], "isFlaggedFraud": ["0"]}, {"is_fraud": "isFraud"}),
        (
            {"Fraud": ["B", "A"]},
            {"fraud_words": choose("a", "b"), "genuine_words": choose("a", "b")},
        ),
    ],
)
def test_the_label(columns, expected):
    holds(export(columns), expected)


def test_the_networks_fraud_codes_are_listed_whether_or_not_the_file_has_them():
    listed = reports({"Reason Code": ["10.4", "13.1", "4853", "12.6.1"]})["fraud_reasons"]
    assert {"10.1", "10.4", "4837", "4863"} <= set(listed)
    assert not {"13.1", "4853", "12.6.1"} & set(listed)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"Reason": ["Fraud - card not present", "Duplicate"]},
            {"fraud_reasons": ["fraud - card not present"]},
        ),
        ({"Reason": ["Fraud", "Other"]}, {"fraud_reasons": choose("fraud", "other")}),
        ({"Reason": ["Friendly fraud"]}, {"fraud_reasons": choose("friendly fraud")}),
        ({"Reason": ["Duplicate"]}, {"fraud_reasons": choose("duplicate")}),
        ({"Reason": [f"Stolen {VISA}", "Stolen, CVV 737"]}, {"fraud_reasons": choose()}),
        ({"Reason": ["Other"], "Reason Code": ["10.4"]}, {"reason": "Reason Code"}),
        ({"Condition": ["10.4", "13.1"]}, {"reason": "Condition"}),
        ({"Outcome": ["Fraud", "Genuine"]}, {"is_fraud": choose("Outcome")}),
        (
            {"Transaction Date": DAYS, "Due": DAYS},
            {"known_at": "Reported", "occurred_at": "Transaction Date"},
        ),
        ({"Reported": [], "Date": DAYS}, {"known_at": choose("Date")}),
        ({"Transaction ID": [], "id": ["dp_1"], "Charge": IDS}, {"transaction_id": "Charge"}),
        ({"Auth ID": IDS}, {"transaction_id": choose("Transaction ID", "Auth ID")}),
    ],
)
def test_reports(columns, expected):
    holds(reports(columns), expected)


def test_a_reports_own_number_is_not_taken_because_it_matches_by_chance():
    numbers = [str(n) for n in range(6)]
    lines = reports({"Transaction ID": [], "id": numbers, "Viite": numbers[::-1]}, known=numbers)
    assert lines["transaction_id"] == choose("id", "Viite")


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ({"Dispute Date": DAYS}, "reports"),
        ({"Reason Code": ["10.4"]}, "reports"),
        ({"Dispute Date": [DAYS[0], None]}, "transactions"),
        ({"Chargeback": ["true", "false"]}, "transactions"),
    ],
)
def test_a_second_file_with_amounts_may_be_either_kind(columns, kind):
    table = table_of({"Date": DAYS, "Amount": PRICES} | columns)
    assert guess_kind(table, export_is_mapped=True, fits_export=False) == kind


def test_one_message_names_the_open_choices_of_every_section():
    given = {"timezone": choose(), "labels": {"columns": {"known_at": choose("A", "B")}}}
    with pytest.raises(FraudError, match=r'timezone: .*\n.*labels.columns.known_at: "A", "B"'):
        validate(given)


def test_a_log_is_recognised_with_its_links_parties_and_responses():
    found = export(
        {
            "token": IDS,
            "preceding_related_transaction_token": [None, "ch_0", None],
            "type": ["authorization", "authorization.clearing", "refund", "authorization"],
            "state": ["PENDING", "COMPLETION", "COMPLETION", "DECLINED"],
            "response.code": ["00", "00", "00", "51"],
            "card_token": ["k1"],
            "user_token": ["u1"],
            "card_acceptor.mid": ["m1"],
            "card_acceptor.name": ["Bakery"],
            "device_id": ["d1"],
            "ip_address": ["192.0.2.1"],
            "user.email": ["a@example.org"],
        }
    )
    assert found == {
        "occurred_at": "Date",
        "amount": "Amount",
        "transaction_id": "token",
        "original_id": "preceding_related_transaction_token",
        "response": "response.code",
        "card_id": "card_token",
        "customer_id": "user_token",
        "merchant_id": "card_acceptor.mid",
        "merchant_name": "card_acceptor.name",
        "email": "user.email",
        **{same: same for same in ("type", "device_id", "ip_address")},
    }


def test_steps_that_share_an_id_and_a_column_that_also_says_refused():
    found = export(
        {
            "Psp Reference": ["a1", "a1", "a1", "a1", "a1", "b2"],
            "Record Type": [
                "Received",
                "Authorised",
                "SentForSettle",
                "Settled",
                "Refunded",
                "Refused",
            ],
        }
    )
    assert (found["transaction_id"], found["reversals_share_ids"]) == ("Psp Reference", True)
    assert found["type"] == found["response"] == "Record Type"
    assert found["ignored_words"] == ["received", "sentforsettle"]


def test_an_extract_of_iso_8583():
    found = export({"Amount": [], "DE4": PRICES, "MTI": ["0100", "0220"], "DE39": ["51", "00"]})
    assert [found[one] for one in ("amount", "type", "response")] == ["DE4", "MTI", "DE39"]


def test_unknown_steps_and_responses_are_left_to_the_user():
    found = export({"Type": ["auth", "clearing", "advice"], "Response": ["fine", "fine", "no way"]})
    assert found["other_words"] == {"choose": ["advice"]}
    assert found["approved_words"] == {"choose": ["no way", "fine"]}
