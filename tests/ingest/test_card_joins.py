"""A card number is found among other digits, and references are left as they are."""

import random

import polars as pl
import pytest

from fraud_assets.ingest.cards import holds_card_numbers, masked, masked_note
from fraud_assets.purge.steps import purge
from tests.ingest.test_card_spellings import CARDS, in_a_cell, with_check_digit
from tests.purge.test_purge_columns import let_in
from tests.support import VISA

JOINS = ["{}0527", "{}2705321", "{}321", "12{}", "20240301{}", "01032024{}0527", "{}20240301"]
FORMS = [*JOINS, "{}|05|27|321", "{}, 05/27, 321", "{} exp 05/27 321"]


@pytest.mark.parametrize("number", [VISA, "378282246310005"])
@pytest.mark.parametrize("form", FORMS)
def test_nothing_is_left_but_the_last_four(form, number):
    text, kept = f"PAY REF{form.format(number)} ok", f"PAY REF****{number[-4:]} ok"
    assert masked(pl.Series([text]), set(), is_id=True).item() == kept
    assert masked_note(text) == kept


@pytest.mark.parametrize("text", ["PAY 40128888 88881881", "PAY ****1881|05|27|321"])
def test_halves_and_the_remains_of_a_masked_number(text):
    assert in_a_cell(text) == masked_note(text) == "PAY ****1881"


@pytest.mark.parametrize("length", [23, 24, 30])
def test_references_are_kept_and_a_card_of_the_file_s_issuer_is_not(length):
    source = random.Random(0)
    texts = [f"PAY {source.randrange(10 ** (length - 1), 10**length)}" for _ in range(500)]
    sibling = with_check_digit("401288000000123")
    values = pl.Series([*texts, f"PAY {f'99{sibling}':9<{length}}"])
    assert masked(values, {VISA}, is_id=True).to_list() == [*texts, f"PAY ****{sibling[-4:]}"]


@pytest.mark.parametrize("form", JOINS)
def test_a_whole_column_of_them_is_known(form):
    assert holds_card_numbers("merchant_id", "Shop", pl.Series(map(form.format, CARDS)))


def test_a_purge_finds_them(home):
    texts = [f"PAY {form.format(VISA)}" for form in FORMS] + ["PAY ****1881|05|27|321"]
    let_in(home, 'merchant_id = "Value"', [f'"{one}"' for one in texts])
    assert purge(home, print).found == [
        "The record of old.csv holds card numbers in `merchant_id`."
    ]
    assert set(home.table("raw_transactions")["merchant_id"]) == {"PAY ****1881"}


def test_a_stray_number_after_a_word_is_masked_among_short_ids():
    ids = pl.Series([f"REF{VISA}", *(f"U{n}" for n in range(30))])
    assert masked(ids, set(), is_id=True).to_list() == ["REF****1881", *ids[1:]]
