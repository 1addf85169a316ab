"""An id that comes back on another card, or long after, is another transaction."""

from random import Random

import pytest

from fraud_assets.ingest.reused_ids import Traits, distinct_ids
from tests.support import HEADER, MAPPING, day, purchases

REPORTS = "Original,Reported,Upheld"


@pytest.fixture
def home(home):
    home.configure(f"{MAPPING}[labels]\nreports_from = 2024-03-01")
    return home


def ids_by_amount(home):
    return dict(home.table("cleaned_transactions")["amount", "transaction_id"].rows())


@pytest.mark.parametrize("is_one_file", [True, False])
@pytest.mark.parametrize(
    ("second", "is_correction"),
    [
        (f"{day(0)},c,m", True),
        (f"{day(0)},c,renamed", True),
        (f"{day(0)},other,m", False),
        (f"{day(15)},c,m", False),
        (f"{day(1)},c,other", False),
    ],
)
def test_a_correction_corrects_and_another_transaction_is_kept(
    home, second, is_correction, is_one_file
):
    lines = [f"410001,{day(0)},c,m,1,", f"410001,{second},2,"]
    for number, part in enumerate([lines] if is_one_file else [lines[:1], lines[1:]]):
        home.deliver(f"{number}.csv", HEADER, *part)
    ids = ids_by_amount(home)
    if is_correction:
        assert ids == {2: "410001"}
    else:
        assert (ids[1], ids[2][:7]) == ("410001", "410001~")


PAID = Traits("410001", "c", "m", day(0.51), 10, None)
NO_CARD = PAID._replace(card_id=None)
BOTH = {"occurred_at": day(2.51), "amount": 12}


@pytest.mark.parametrize(
    ("first", "changes", "is_correction"),
    [
        (PAID, BOTH | {"delivery": 2}, True),
        (PAID, BOTH, False),
        (PAID, {"occurred_at": day(2.51)}, True),
        (PAID._replace(transaction_id="a long reference"), BOTH, True),
        (PAID._replace(transaction_id="000000"), {"occurred_at": day(1), "delivery": 2}, False),
        (PAID._replace(transaction_id="000000"), {"delivery": 2}, True),
        (NO_CARD, BOTH | {"delivery": 2}, False),
        (NO_CARD, {"amount": 12}, True),
        (NO_CARD._replace(occurred_at=day(0)), {"amount": 12}, False),
        (NO_CARD._replace(card_last4="1111"), {"card_last4": "2222"}, False),
    ],
)
def test_a_short_code_alone_merges_no_rows(first, changes, is_correction):
    assert (distinct_ids([first._replace(**changes)], [first]) == [first[0]]) == is_correction


def test_a_correction_that_leaves_out_the_card_still_corrects():
    first = Traits("7", "c", "m", day(0), 1, None)
    assert distinct_ids([first._replace(card_id=None)], [first]) == ["7"]


def test_the_second_of_an_id_can_be_sent_again_corrected_and_read_again(home):
    home.deliver("1.csv", HEADER, f"7,{day(0)},a,m,1,", f"7,{day(1)},b,m,2,")
    first = ids_by_amount(home)
    home.deliver("2.csv", HEADER, f"7,{day(2)},b,m,3,", f"7,{day(0)},a,m,1,")
    assert ids_by_amount(home) == {1: "7", 3: first[2]}
    home.configure('timezone = "Asia/Tokyo"' + MAPPING.replace('card_id = "', 'card_number = "'))
    assert ids_by_amount(home) == {1: "7", 3: first[2]}


def test_an_overlap_with_a_file_whose_cards_were_mapped_otherwise_doubles_nothing(home):
    gone = home.deliver("1.csv", HEADER, *purchases(10))
    home.accept()
    gone.unlink()
    home.configure(MAPPING.replace('card_id = "', 'card_number = "'))
    home.deliver("2.csv", HEADER, *purchases(10, first=5))
    assert home.table("cleaned_transactions").height == 15


@pytest.mark.parametrize("has_cards", [True, False])
def test_short_random_codes_lose_no_row(home, has_cards):
    if not has_cards:
        home.configure(MAPPING.replace('card_id = "Card"', ""))
    random = Random(0)
    lines = [f"{random.randrange(1_000):06},{day(n // 100)},c{n},m,{n}," for n in range(3_000)]
    home.deliver("1.csv", HEADER, *lines[:2_000])
    home.deliver("2.csv", HEADER, *lines[1_000:])
    assert sorted(ids_by_amount(home)) == list(range(3_000))


def labels_by_amount(home):
    labels = dict(home.table("final_labels")["transaction_id", "is_fraud"].rows())
    return {amount: labels.get(own) for amount, own in ids_by_amount(home).items()}


def test_a_report_labels_only_the_transaction_that_it_can_be_of(home):
    rows = (f"7,{day(0)},a,m,1,", f"7,{day(20)},b,m,2,", f"8,{day(60)},c,m,3,")
    home.deliver("export.csv", HEADER, *rows)
    home.deliver("reports.csv", REPORTS, f"7,{day(10)},yes", f"8,{day(60)},yes")
    assert labels_by_amount(home) == {1: True, 2: False, 3: True}


def test_a_report_that_may_be_of_two_labels_neither_until_it_says_which(home):
    rows = (f"7,{day(0)},a,m,1,", f"7,{day(20.5)},b,m,2,", f"8,{day(60)},c,m,3,")
    home.deliver("export.csv", HEADER, *rows)
    home.deliver("reports.csv", f"{REPORTS},Paid", f"7,{day(50)},yes,{day(20).date()}")
    assert labels_by_amount(home) == {1: None, 2: None, 3: None}
    assert home.table("label_counts")["ambiguous_reports"].item() == 1
    home.configure(f'{MAPPING}occurred_at = "Paid"\n[labels]\nreports_from = 2024-03-01')
    assert labels_by_amount(home) == {1: False, 2: True, 3: None}


def test_a_report_of_a_much_older_transaction_does_not_label_a_newer_one_of_its_id(home):
    home.configure(f'{MAPPING}occurred_at = "Paid"')
    home.deliver("export.csv", HEADER, f"7,{day(40)},a,m,1,")
    home.deliver("reports.csv", f"{REPORTS},Paid", f"7,{day(50)},yes,{day(0)}")
    assert labels_by_amount(home) == {1: None}
    assert home.table("label_counts")["unmatched_reports"].item() == 1
