"""A purge leaves what today's rules would have stored, whichever column the card data was in."""

import hmac

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraud_assets.ingest import cards
from fraud_assets.ingest.card_numbers import passes_luhn
from fraud_assets.ingest.mapped import MappedFile
from fraud_assets.ingest.transactions import content_ids
from fraud_assets.purge.columns import exposed_in
from fraud_assets.purge.search import find_card_data
from fraud_assets.purge.steps import purge
from fraud_assets.records.records import Records
from fraud_assets.upgrades import upgraded
from tests.support import VISA, TestHome, day

NUMBERS = [one for one in map(str, range(4000007770000000, 4000007770000060)) if passes_luhn(one)]
PADDED = [f"{one}000" for one in NUMBERS]
MAPPING = """
[transactions]
{}
[transactions.columns]
occurred_at = "Time"
amount = "Amount"
{}
"""
WITH_IDS = 'transaction_id = "Id"\n'


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("FRAUD_TOKEN_KEY", "a key that only these tests use")


def deliver(home, name, values, first=0, ids=None):
    ids = ids or [f"t{n}" for n in range(first, first + len(values))]
    rows = (f"{ids[n]},{day(first + n)},{first + n + 1},{one}" for n, one in enumerate(values))
    home.deliver(name, "Id,Time,Amount,Value", *rows)


def let_in(home, columns, values, extra="", ids=None):
    """Stores the values as they are, in a home of format 1."""
    home.configure(MAPPING.format(extra, columns))
    deliver(home, "old.csv", values, ids=ids)
    home.records.mkdir()
    Records(home).deliveries.padding_mark.touch()
    with pytest.MonkeyPatch.context() as patch:
        for guard in ("refuse_secrets", "mask_secrets"):
            patch.setattr(MappedFile, guard, lambda *_: None)
        # Format 1 read long numbers in an extra column as floats.
        patch.setattr("fraud_assets.ingest.extra_columns.CODE", r"^0\d|^[A-Z]")
        (delivery,) = home.accept().accepted
    Records(home).deliveries.padding_mark.unlink()
    Records(home).deliveries.accepted.rewrite(delivery.model_copy(update={"size": None}))
    home.stamp.write_text("1\n")
    (home.inbox / "old.csv").unlink()
    return upgraded(home, print)


@pytest.mark.parametrize("ids", [WITH_IDS, ""])
@pytest.mark.parametrize("form", ["{}000", "{}01", "000{}"])
def test_an_export_that_overlaps_a_purged_one_adds_only_its_new_rows(home, tmp_path, ids, form):
    values = [form.format(one) for one in NUMBERS * 2]
    let_in(home, f'{ids}card_id = "Value"', values[:8])
    before = home.table("raw_transactions")["transaction_id"]
    for one in (home, fresh := TestHome(tmp_path / "fresh")):
        one.configure(MAPPING.format("", f'{ids}card_number = "Value"'))
    purge(home, print)
    # A hash of a row with its card number can be traced by trying numbers.
    assert home.holds(*NUMBERS, *([] if ids else before)) == []
    deliver(home, "new.csv", values[4:], first=4)
    deliver(fresh, "all.csv", values)
    tables = (one.table("cleaned_transactions") for one in (home, fresh))
    assert_frame_equal(*(one["occurred_at", "card_id", "card_last4"] for one in tables))


@pytest.mark.parametrize("is_purged_first", [True, False])
def test_rows_without_ids_that_were_served_without_the_key_count_once(home, is_purged_first):
    let_in(home, 'card_number = "Value"', PADDED)
    deliveries = Records(home).deliveries
    (old,) = deliveries.accepted.entries
    keyless = ["card_" + hmac.digest(b"", one.encode(), "sha256").hex()[:20] for one in PADDED]
    rows = deliveries.accepted.scan(old, "rows.parquet").collect().drop("row_hash")
    rows = rows.with_columns(card_id=pl.Series(keyless))
    ids = content_ids(rows.drop("line").to_dict())
    deliveries.accepted.rewrite(
        old.model_copy(update={"key_digest": None, "live": (1, 6), "sha256": "", "path": ""}),
        {"rows.parquet": rows.with_columns(transaction_id=ids, row_hash=ids)},
    )
    deliveries.padding_mark.unlink()
    if is_purged_first:
        purge(home, print)
    deliver(home, "new.csv", PADDED)
    home.accept()
    purge(home, print)
    assert home.holds(*keyless, *ids) == []
    last_four = home.table("cleaned_transactions")["card_last4"]
    assert last_four.to_list() == [one[-4:] for one in NUMBERS]


def test_a_verdict_follows_an_id_that_was_made_of_a_card_number(home):
    let_in(home, f'{WITH_IDS}card_id = "Value"', PADDED, ids=["7", "7", *"abcd"])
    reused = home.table("cleaned_transactions")["transaction_id"][1]
    Records(home).verdicts.add([reused], True, "analyst", None)
    home.configure(home.settings_file.read_text().replace("card_id", "card_number"))
    purge(home, print)
    renamed = home.table("cleaned_transactions")["transaction_id"][1]
    assert renamed.startswith("7~")
    assert Records(home).verdicts.table()["transaction_id"].to_list() == [renamed] != [reused]


@pytest.mark.parametrize(
    ("columns", "extra", "name", "distinct"),
    [
        ('transaction_id = "Value"', "", "transaction_id", 6),
        (f'{WITH_IDS}merchant_id = "Value"', "", "merchant_id", 6),
        (WITH_IDS, 'extra = ["Value"]\ncategorical = ["Value"]', "value", 6),
        (WITH_IDS, 'extra = ["Value"]', "value", 0),
    ],
)
def test_padded_numbers_go_from_any_other_column(home, columns, extra, name, distinct):
    let_in(home, columns, [f"{one}0" for one in PADDED], extra)
    assert purge(home, print).found == [f"The record of old.csv holds card numbers in `{name}`."]
    assert home.holds("400000777", "4.00000777") == []
    assert home.table("cleaned_transactions")[name].drop_nulls().n_unique() == distinct
    assert purge(home, print) is None


@pytest.mark.parametrize(
    "remains",
    [
        "%B****1881^DOE/JANE^2712101000000123?",
        f"{VISA}D27121010000012300000",
        "XXXXXXXXXXXX1881=2712101000000123",
    ],
)
def test_what_was_left_of_a_track_goes(home, remains):
    let_in(home, WITH_IDS, ["chip", remains], 'extra = ["Value"]')
    assert purge(home, print).found == ["The record of old.csv holds track data in `value`."]
    assert home.table("raw_transactions")["value"].to_list() == ["chip", "****1881"]


def test_rows_without_ids_that_came_again_without_their_tracks_count_once(home):
    tracks = [f"%B{one}^DOE/JANE^2712101000000123?" for one in NUMBERS]
    remains = [f"%B****{one[14:]}" for one in tracks]
    let_in(home, "", remains[:4], 'extra = ["Value"]')
    deliver(home, "new.csv", tracks[2:], first=2)
    home.accept()
    purge(home, print)
    assert home.table("cleaned_transactions")["amount"].to_list() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("ours", ["transaction_id", "merchant_id"])
def test_one_card_number_among_short_ids_is_purged_and_not_stored_again(home, ours):
    values = [*(f"id{n}" for n in range(30)), VISA]
    let_in(home, f'{ours} = "Value"', values)
    deliver(home, "new.csv", values, first=100)
    purge(home, print)
    assert home.table("cleaned_transactions").height == 62
    assert home.holds(VISA) == []


@pytest.mark.parametrize("ours", ["transaction_id", "card_id", "merchant_id"])
@pytest.mark.parametrize("first", [4000007770000000, 5100007770000000000, 24692164074100012345678])
def test_honest_long_ids_are_not_taken_for_card_data(home, ours, first):
    let_in(home, f'{ours} = "Value"', [first + 7919 * n for n in range(60)])
    assert find_card_data(Records(home)) == []


@pytest.mark.parametrize(
    "note",
    [f"{VISA} 12/27 123", f"%B{VISA}^DOE/J^2712101?", "cvv 123, 2024-03-14 12.50 415 555 0132"],
)
def test_a_note_that_was_masked_is_not_taken_for_card_data(home, note):
    let_in(home, WITH_IDS, ["a"])
    Records(home).verdicts.add(["t0"], True, "analyst", cards.masked_note(note))
    assert find_card_data(Records(home)) == []


@pytest.mark.parametrize("ids", [WITH_IDS, ""])
def test_a_padded_number_keeps_the_token_that_format_1_gave_it(home, ids):
    let_in(home, f'{ids}card_number = "Value"', PADDED)
    deliver(home, "new.csv", PADDED * 2)
    rows = home.table("cleaned_transactions")
    assert rows.group_by("card_id").agg(pl.len())["len"].to_list() == [2] * len(PADDED)


@pytest.mark.parametrize("name", ["original_id", "customer_id", "device_id"])
def test_an_id_with_groups_of_digits_is_no_card_number_but_a_stray_one_is(name):
    ids = ["29ca1680-8271-4219-8583-990b8e317fad", "a1", "a2"]
    assert exposed_in(pl.Series(name, ids), list) is None
    assert exposed_in(pl.Series(name, [*ids, VISA]), list).values.to_list() == [VISA]
