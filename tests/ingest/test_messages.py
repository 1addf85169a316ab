"""A request's values are read as a file's are, though one row gives less to go by."""

from decimal import Decimal

import pytest

from fraud_assets.ingest.layouts import Layout
from fraud_assets.ingest.messages import BadMessage, MessageReader
from fraud_assets.ingest.transactions import Precedent
from fraud_assets.settings import validate
from tests.support import VISA

COLUMNS = {"transaction_id": "Id", "occurred_at": "Time", "amount": "Sum", "card_id": "Card.Id"}


def read(*changes, forms=frozenset(), **mapping):
    settings = validate({"transactions": {"columns": COLUMNS, "extra": ["V"], **mapping}})
    precedent = Precedent(long_id_forms={"card_id": forms, "transaction_id": frozenset()})
    reader = MessageReader(Layout("own", settings), str, precedent, {})
    row = {"Id": 1, "Time": "2024-03-01 12:00", "Sum": 1, "Card": {"Id": "c"}, "V": 1}
    return reader.read([row | one for one in changes])


def test_a_json_number_is_itself_whatever_the_homes_decimal_mark():
    assert read({"Sum": 1.234}, decimal_mark=",")["amount"].item() == Decimal("1.234")
    assert read({"Sum": "1.234"}, decimal_mark=",")["amount"].item() == 1234
    with pytest.raises(BadMessage, match="mixes JSON numbers"):
        read({"Sum": 1.234}, {"Sum": "5"}, decimal_mark=",")
    with pytest.raises(BadMessage, match="two ways") as refusal:
        read({}, {"Sum": "1.234"})
    assert (refusal.value.field, refusal.value.index) == ("Sum", 1)


def test_long_digits_are_no_card_number_in_a_fraction_or_where_the_homes_ids_are_so():
    assert read({"V": f"4.{VISA[1:]}"})["v"].item() == pytest.approx(4.0129, abs=1e-4)
    assert read({"Card": {"Id": VISA}}, forms={False}).height == 1
    with pytest.raises(BadMessage, match="looks like card numbers"):
        read({"Card": {"Id": VISA}})
    with pytest.raises(BadMessage, match="looks like card numbers"):
        read({"Id": f"REF{VISA}"})
