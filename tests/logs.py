"""Small processor's logs, written a row at a time."""

from tests.support import day

COLUMNS = """
[transactions.columns]
transaction_id = "Id"
original_id = "Of"
occurred_at = "Time"
card_id = "Card"
merchant_id = "Shop"
amount = "Amount"
type = "Type"
response = "Response"
is_fraud = "Fraud"

[labels]
reports_from = 2024-03-01

[labels.columns]
transaction_id = "Original"
known_at = "Reported"
"""
HEADER = "Id,Of,Time,Card,Shop,Amount,Type,Response"
REPORTS = "Original,Reported"


def configure(home, settings="", columns=COLUMNS):
    home.configure(f'label_delay = "2d"\n[transactions]\n{settings}\n{columns}')


def row(own, kind, days, amount, of="", card="c1", shop="m1", response="00"):
    return f"{own},{of},{day(days)},{card},{shop},{amount},{kind},{response}"


def auth(own, days, amount, **more):
    return row(own, "Authorization", days, amount, **more)


def clearing(own, days, amount, **more):
    return row(own, "authorization.clearing", days, amount, **more)


def by_id(rows, column):
    return dict(rows["transaction_id", column].rows())
