"""An amount has the sign, the unit and the currency that the file means."""

import pytest

from fraud_assets.base.errors import BadFile, FraudError
from fraud_assets.ingest.layouts import Layout
from fraud_assets.ingest.messages import BadMessage, MessageReader, as_messages
from fraud_assets.ingest.transactions import Precedent
from fraud_assets.settings import validate
from tests.mapping import mapped

TWO = {"amount": None, "debit": "Out", "credit": "In"}


def rows(header, *lines):
    return "\n".join([f"Time;{header}", *(f"2024-03-01;{line}" for line in lines), ""])


def amounts(file, column="amount"):
    return file.accepted()[column].cast(float).to_list()


def test_debits_and_credits_become_one_amount(home):
    home.configure('[transactions.columns]\noccurred_at = "Time"\ndebit = "Out"\ncredit = "In"')
    lines = ("10.50;", ";2.25", "7.00;0.00", "0;-3.00", "0.00;0.00", "-4.00;-")
    home.deliver("statement.csv", rows("Out;In", *lines).encode())
    stored = home.table("raw_transactions")
    assert stored["amount"].cast(float).to_list() == [10.5, -2.25, 7, -3, 0, -4]
    assert not {"debit", "credit"} & set(stored.columns)


def test_negative_debits_leave_credits_as_money_back():
    file = mapped(rows("Out;In", "-10,50;", ";2,25"), TWO, debits_are_negative=True)
    assert amounts(file) == [10.5, -2.25]


def test_a_row_needs_one_readable_debit_or_credit():
    file = mapped(rows("Out;In", "1;2", ";", "1;x", "x;1", "5;"), TWO)
    assert file.rejected().drop("line").rows() == [
        ("In", "has an amount, and so has the debit"),
        ("Out", "is empty"),
        ("In", "is not an amount"),
        ("Out", "is not an amount"),
    ]


def test_an_ambiguous_credit_is_asked_about():
    with pytest.raises(BadFile, match='"In" can be read two ways'):
        mapped(rows("Out;In", "5;", ";1.234"), TWO)


@pytest.mark.parametrize("columns", [{"debit": "A"}, {"debit": "A", "credit": "B", "amount": "C"}])
def test_debit_and_credit_go_together_in_place_of_amount(columns):
    with pytest.raises(FraudError, match="debit and credit"):
        validate({"transactions": {"columns": columns}})


@pytest.mark.parametrize(
    ("columns", "content"),
    [(TWO, rows("Out;In", "1.234;0", ";2,50")), ({}, rows("Amount", "1.234", "2,50 CR"))],
)
def test_a_files_rows_mean_the_same_as_requests(columns, content):
    file = mapped(content, columns, decimal_mark=",")
    layout = Layout("own", validate({"transactions": file.mapping}))
    reader = MessageReader(layout, str, Precedent(), {})
    requests = as_messages(file, layout).to_dicts()
    assert [reader.read([one])["amount"].item() for one in requests] == [1234, -2.5]
    with pytest.raises(BadMessage, match="is empty"):
        reader.read([dict.fromkeys(requests[0])])


@pytest.mark.parametrize(("plain", "are_negative"), [("5.00", False), ("-5.00", True)])
def test_cr_is_money_back_and_dr_is_money_spent_whatever_signs_mean(plain, are_negative):
    lines = (plain, "1,200.50 CR", "3.00DR", "Cr. 4.00", "-6.00 Dr", "INR 7.00 CR")
    file = mapped(rows("Amount", *lines), debits_are_negative=are_negative)
    assert (amounts(file), file.currencies) == ([5, -1200.5, 3, -4, 6, -7], ["INR"])


@pytest.mark.parametrize("written", ["5.00 IDR", "CRC 5.00", "5.00 SCR"])
def test_a_currencys_code_is_no_mark_of_a_credit(written):
    file = mapped(rows("Amount", written, "x"))
    assert (amounts(file), file.currencies) == ([5], [written.strip("5.0 ")])


def test_where_only_debits_are_marked_the_rest_is_asked_about():
    content = rows("Amount", "5.00 DR", "2.00")
    with pytest.raises(BadFile, match="debits_are_negative"):
        mapped(content)
    assert amounts(mapped(content, debits_are_negative=True)) == [5, -2]


@pytest.mark.parametrize("codes", [("EUR", "KRW", "BHD"), ("978", "410", "48")])
def test_each_currency_has_its_own_minor_unit(codes):
    content = rows("Amount;Code;Limit", *(f"5000;{code};90000" for code in codes))
    rates = dict(zip((code.zfill(3) for code in codes), (1, 0.001, 2.5), strict=True))
    columns = {"currency": "Code", "credit_limit": "Limit"}
    file = mapped(content, columns, minor_units=2, currency_rates=rates)
    assert (amounts(file), amounts(file, "credit_limit")) == ([50, 5, 12.5], [900] * 3)


def test_cents_of_a_sole_currency_that_has_none_are_asked_about():
    content, columns = rows("Amount;Code", "5000;ISK"), {"currency": "Code"}
    with pytest.raises(BadFile, match=r"currency_decimals = \{ ISK = 0 \}"):
        mapped(content, columns, minor_units=2)
    for decimals, amount in ((0, 5000), (2, 50)):
        file = mapped(content, columns, minor_units=2, currency_decimals={"ISK": decimals})
        assert amounts(file) == [amount]


def test_a_statement_may_have_many_credits_but_not_mostly(home):
    mapping = '[transactions.columns]\noccurred_at = "Time"\namount = "Amount"\n'
    home.configure(mapping)
    home.deliver("statement.csv", rows("Amount", *range(-20, 10)).encode())
    assert "debits_are_negative" in home.refusal()
    home.configure(f"{mapping}[transactions]\ndebits_are_negative = true")
    assert home.table("raw_transactions").height == 30
