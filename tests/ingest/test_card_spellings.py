"""A card number is known however it is written, and other digits are left alone."""

import hmac
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from threading import Barrier

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.card_protection import card_numbers_of, last_four, tokenise
from fraud_assets.ingest.cards import holds_card_numbers, is_surely_clean, masked, masked_note
from fraud_assets.records.key import token_key
from tests.support import MASTERCARD, VISA, day

KEY = "a key that is long enough"
COLUMNS = '[transactions.columns]\noccurred_at = "Time"\namount = "Amount"\n'
EXTRA = '[transactions]\nextra = ["Ref"]'
NAME, SECRET = "ROE/JANE Q", "9876501234"


def with_check_digit(start):
    doubled = [int(one) * (2 - at % 2) for at, one in enumerate(reversed(start))]
    return f"{start}{-sum(one // 10 + one % 10 for one in doubled) % 10}"


def in_fours(number, mark):
    sizes = (4, 6, 5) if len(number) == 15 else (4, 4, 4, 4)
    return mark.join(number[sum(sizes[:at]) :][:size] for at, size in enumerate(sizes))


def token(number):
    return "card_" + hmac.digest(KEY.encode(), number.encode(), "sha256").hex()[:20]


def in_a_cell(text):
    values = pl.Series([text])
    return text if is_surely_clean(values) else masked(values, set(), is_id=False).item()


def deliver(home, mapping, values):
    home.configure(COLUMNS + mapping)
    lines = (f'{day(n / 24)},1,"{value}",u{n}' for n, value in enumerate(values))
    home.deliver("export.csv", "Time,Amount,Ref,Customer", *lines)


CARDS = [with_check_digit(f"4539{n * 7_919_773_331:011d}") for n in range(1, 9)]
PADDINGS = ["{}000", "{}00000000", "000{}", "00000000{}", "{}FFF", "{}   ", "{}001", "{}01", "{}-2"]
TRACKS = [
    f"%B{{}}^{NAME}^2712101{SECRET}?",
    f"B{{}}^{NAME}      ^2712101   {SECRET}",
    f";{{}}=2712101{SECRET}?",
    f"{{}}=2712101{SECRET}",
    f"{{}}D2712101{SECRET}F",
    f"%B{{0}}^{NAME}^2712101{SECRET}?;{{0}}=2712101{SECRET}?",
    f"9F02060000000010005711{{}}D2712101{SECRET}5F340101",
]
numbers = st.builds(
    lambda network, rest: with_check_digit(f"{network[0]}{rest:014d}"[: network[1] - 1]),
    st.sampled_from([("4", 16), ("51", 16), ("2221", 16), ("6011", 16), ("35", 16), ("37", 15)]),
    st.randoms(use_true_random=True).map(lambda source: source.randrange(10**14)),
)
spellings = st.one_of(
    st.sampled_from(["{}", *PADDINGS, *TRACKS]).map(lambda form: form.format),
    st.sampled_from([" ", "-", ".", "/", " - ", "\xa0"]).map(
        lambda mark: lambda number: in_fours(number, mark)
    ),
)
harmless = st.one_of(
    st.sampled_from(["called", "refund of", "EUR", "ok,", "at 12:30"]),
    st.integers(1, 10**8).map(lambda cents: f"{cents / 100:,.2f}"),
    st.integers(1, 10**5).map(lambda cents: f"{cents / 100:.2f}"),
    st.builds(
        date.strftime,
        st.dates(date(2020, 1, 1), date(2030, 1, 1)),
        st.sampled_from(["%F", "%d.%m.%Y", "%m/%d/%y"]),
    ),
    st.from_regex(r"\+49 1[5-7][0-9] [0-9]{7}|[2-9][0-9]{2}-555-[0-9]{4}", fullmatch=True),
)


@settings(max_examples=300)
@given(numbers, spellings)
def test_every_spelling_gives_one_token_and_the_last_four(number, spell):
    read = card_numbers_of(pl.Series([spell(number)]))
    assert (tokenise(read, KEY).item(), last_four(read).item()) == (token(number), number[-4:])


@settings(max_examples=300)
@given(numbers, spellings, harmless, harmless)
def test_no_spelling_survives_in_free_text(number, spell, before, after):
    text = f"{before} {spell(number)} {after}"
    for kept in (masked_note(text), in_a_cell(text)):
        assert number[4:12] not in "".join(filter(str.isdigit, kept))
        assert NAME not in kept
        assert SECRET not in kept


@settings(max_examples=300)
@given(st.lists(harmless, min_size=1, max_size=8))
def test_text_without_card_data_is_not_changed(parts):
    assert masked_note(" ".join(parts)) == " ".join(parts)
    assert in_a_cell(" and ".join(parts)) == " and ".join(parts)


@pytest.mark.parametrize(
    ("note", "kept"),
    [
        (f"{VISA} 250.00 2024-03-01", "****1881 250.00 2024-03-01"),
        (f"on 2024-03-01 {VISA} 250 EUR", "on 2024-03-01 ****1881 250 EUR"),
        (f"{VISA} 12/29 737, call +44 20 7946 0958", "****1881, call +44 20 7946 0958"),
        *(
            (f"{VISA} {expiry} 737 on the phone", "****1881 on the phone")
            for expiry in ("1229", "2912", "122029", "12 29", "12.29", "1/29", "exp: 1229,")
        ),
        (f"{VISA} 12.29 at 10:15", "****1881 12.29 at 10:15"),
        (f"{VISA} {MASTERCARD}", "****1881 ****4444"),
        *((f"{word} 737", f"{word} ***") for word in ("CCV", "CSC:", "cvn is", "CID")),
        (f"{VISA} exp 12/27 code 737", "****1881 code ***"),
        ("737 is her CVV, or C.V.V. 7 3 1", "*** is her CVV, or C.V.V. ***"),
        ("cid = 1234, order code 737, CVV wrong on 1881", None),
        ("read out 40 12 88 88 88 88 18 81", "read out ****1881"),
        ("mistyped 4012 8888 8888 1882", "mistyped ****"),
        (f"swiped ;{VISA}=2712101{SECRET}? twice", "swiped ;****1881? twice"),
        ("ARN 24692164074100012345678, RRN 407412345678", None),
        ("0049 1512 3456 789 or 415 555 0132 415 555 0199", None),
    ],
)
def test_a_note_loses_only_its_card_data(note, kept):
    assert masked_note(note) == (kept or note)


@pytest.mark.parametrize(
    "words", ["cvv", "CVV2 ", "cvv code ", "CVV no. ", "cvc number is ", "the CVV as ", "sec code "]
)
def test_a_cvv_is_masked_however_it_is_named(words):
    assert masked_note(f"{words}737") == in_a_cell(f"{words}737") == f"{words}***"


def test_an_id_or_a_name_that_only_looks_like_a_cvv_stays():
    assert masked(pl.Series(["cvv737"]), set(), is_id=True).item() == "cvv737"
    assert in_a_cell("CSC 1234") == "CSC 1234"


@pytest.mark.parametrize(
    "number",
    ["4111111111111111110", "6759649826438453", "30569309025904", "4222222222222", "00123", "c7"],
)
def test_a_value_that_is_not_padded_is_tokenised_as_it_is(number):
    assert tokenise(card_numbers_of(pl.Series([number])), KEY).item() == token(number)


@pytest.mark.parametrize("form", [*PADDINGS, *TRACKS])
def test_a_padded_number_or_a_track_as_card_number_is_the_card(home, monkeypatch, form):
    monkeypatch.setenv("FRAUD_TOKEN_KEY", KEY)
    deliver(home, 'card_number = "Ref"', map(form.format, CARDS))
    rows = home.table("raw_transactions").select("card_id", "card_last4").rows()
    assert rows == [(token(number), number[-4:]) for number in CARDS]


@pytest.mark.parametrize("form", [*PADDINGS, "{}123", "{}2712"])
@pytest.mark.parametrize("ours", ["card_id", "transaction_id", "merchant_id", "category", None])
def test_padded_numbers_are_refused_under_any_other_name(home, ours, form):
    deliver(home, f'{ours} = "Ref"' if ours else EXTRA, map(form.format, CARDS))
    assert "`card_number`" in home.refusal()


@pytest.mark.parametrize("form", [*TRACKS, f"%B401288******1881^{NAME}^2712101{SECRET}?"])
def test_a_track_is_masked_in_text_and_refused_as_an_id(home, form):
    for ours in ("card_id", "transaction_id"):
        assert holds_card_numbers(ours, "Ref", pl.Series(["a", "b", "c", form.format(VISA)]))
    deliver(home, f'merchant_id = "Ref"\n{EXTRA}', [form.format(VISA)])
    for stored in home.table("raw_transactions").select("merchant_id", "ref").row(0):
        assert stored.replace("****1881", "").strip(";?") == ""


@pytest.mark.parametrize("form", ["XXXX-XXXX-XXXX-{}", "400000******{}", "Visa •••• {}"])
def test_a_masked_number_is_no_card_but_gives_the_last_four(home, form):
    values = [form.format(1000), form.format(1000)]
    for ours in ("card_id", "card_number"):
        deliver(home, f'{ours} = "Ref"', values)
        assert "`card_last4`" in home.refusal()
    deliver(home, 'card_last4 = "Ref"\ncard_id = ["Customer", "Ref"]', values)
    rows = home.table("raw_transactions")
    assert (rows["card_id"].n_unique(), rows["card_last4"].to_list()) == (2, ["1000", "1000"])


HONEST = {
    "ARN": lambda source, _: with_check_digit(f"24{source.randrange(10**20):020d}"),
    "RRN": lambda source, _: f"4074{source.randrange(10**8):08d}",
    "snowflake": lambda source, _: str(source.randrange(4 * 10**17, 7 * 10**18)),
    "epoch": lambda _, n: str(1_710_408_600_000 + 1_001 * n),
    "counter": lambda _, n: f"{VISA}{n:03d}",
    "hash": lambda source, _: f"{source.getrandbits(128):032X}",
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_long_ids_are_kept(home, kind):
    source = random.Random(0)
    ids = [HONEST[kind](source, n) for n in range(300)]
    mapping = "\n".join(f'{ours} = "Ref"' for ours in ("transaction_id", "card_id", "merchant_id"))
    deliver(home, f"{mapping}\n{EXTRA}", ids)
    rows = home.table("raw_transactions")
    assert rows.select("transaction_id", "card_id", "merchant_id").rows() == [(n,) * 3 for n in ids]


@pytest.mark.parametrize("kind", HONEST)
def test_honest_long_ids_as_card_number_stay_apart(kind):
    source = random.Random(0)
    ids = pl.Series([HONEST[kind](source, n) for n in range(300)])
    assert card_numbers_of(ids).equals(ids)


@pytest.mark.parametrize("key", ["", "short"])
def test_no_token_is_made_without_a_real_key(key):
    with pytest.raises(FraudError, match="too short"):
        tokenise(pl.Series([VISA]), key)


def test_all_who_make_the_key_at_once_get_the_same(home):
    together = Barrier(8)

    def make(_):
        together.wait()
        return token_key(home, None)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(make, range(8))) == {home.key_file.read_text().strip()}
