"""Nothing that the product writes holds a card number or a CVV."""

import stat

import pytest

from fraud_assets.base.errors import FraudError
from tests.support import MASTERCARD, VISA, day

pytestmark = pytest.mark.whole_runs
MAPPING = """
max_rejected_share = 0.6
[transactions]
extra = ["Memo"]
[transactions.columns]
occurred_at = "Time"
amount = "Amount"
card_number = "PAN"
merchant_id = "Shop"
cvv = "CVV"
entered_cvv = "Entered"
"""
HEADER = "Time,Amount,PAN,Shop,CVV,Entered,Memo"
# Three real digits would turn up by chance in hashes and times.
CVV = "731-cvv"


@pytest.fixture
def home(home):
    home.configure(MAPPING)
    return home


def test_a_number_becomes_a_token_and_a_cvv_a_flag(home):
    spaced = " ".join(VISA[n : n + 4] for n in range(0, 16, 4))
    home.deliver(
        "export.csv",
        HEADER,
        f"{day(0)},1,{VISA},m,031,31,a",
        f"{day(1)},1,{spaced},m,031,999,a",
        f"{day(2)},1,{MASTERCARD},m,123,,a",
    )
    rows = home.table("cleaned_transactions")
    assert rows["card_id"].rle_id().to_list() == [0, 0, 1]
    assert rows["card_last4"].to_list() == ["1881", "1881", "4444"]
    assert rows["cvv_matches"].to_list() == [True, False, None]
    assert stat.S_IMODE(home.key_file.stat().st_mode) == 0o600


@pytest.mark.slow
def test_planted_secrets_are_in_nothing_that_a_run_writes_or_prints(home, fraud):
    home.deliver(
        "export.csv",
        HEADER,
        f"{day(0)},1,{VISA},m,{CVV},{CVV},fine",
        f"{day(1)},2,{VISA},Refund to {MASTERCARD},{CVV},{CVV},paid with {MASTERCARD}",
        f"{day(2)},3,{VISA},{VISA},{CVV},{CVV},ok",
        f"{VISA},{CVV},{VISA},m,{CVV},{CVV},shifted",
        f"{day(3)},{MASTERCARD},{VISA},m,{CVV},{CVV},a card as the amount",
        f"{day(4)},1,{VISA},m,{CVV},{CVV},too,long",
    )
    home.deliver("no header.csv", f"{day(0)},1,{VISA},m,{CVV},{CVV},x")
    home.deliver("cut.json", f'{{"PAN": "{VISA}", "CVV": "{CVV}'.encode())
    outputs = [fraud("run", "--home", home.root).output]
    outputs += [fraud("init", path, "--home", home.root).output for path in home.inbox.iterdir()]
    assert home.value("select count(*) from cleaned_transactions") == 3
    assert home.value("select count(*) from rejected_rows") == 3
    assert home.holds("Refund to") != []
    assert home.holds(VISA, MASTERCARD, CVV) == []
    assert not any(secret in output for output in outputs for secret in (VISA, MASTERCARD, CVV))


@pytest.mark.parametrize(
    ("mapping", "advice"),
    [
        ('card_id = "Ref"', "card_number"),
        ('card_id = ["Shop", "Ref"]', "card_number"),
        ('[transactions]\nextra = ["Ref"]', "card_number"),
        ('[transactions]\nextra = ["Card CVC"]', "CVV"),
        ('card_id = "Card CVC"', "CVV"),
    ],
)
def test_card_numbers_and_cvvs_cannot_slip_in_under_another_name(home, mapping, advice):
    home.configure(f'[transactions.columns]\noccurred_at = "Time"\namount = "Amount"\n{mapping}')
    home.deliver(
        "export.csv",
        "Time,Amount,Shop,Ref,Card CVC",
        f"{day(0)},1,m,{VISA},123",
        f"{day(1)},1,m,{MASTERCARD},456",
    )
    assert advice in home.refusal()


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (f"card {MASTERCARD} 123", "card ****4444"),
        ("card 5555 5555 5555 4444 12/27 ok", "card ****4444 ok"),
        (f"ref 12 {MASTERCARD}", "ref ****4444"),
        ("no. 5555.5555.5555.4444", "no. ****4444"),
        ("no. 5555/5555/5555/4444 12/27", "no. ****4444"),
        ("5555 - 5555 - 5555 - 4444 refund", "****4444 refund"),
        ("amex 3782_822463_10005", "amex ****0005"),
        ("of 2024/03/01 10.30.00 to 2024/03/02", "of 2024/03/01 10.30.00 to 2024/03/02"),
        (f"PAYPAL*{MASTERCARD}", "PAYPAL*****4444"),
        (f"card {MASTERCARD} CVV: 7391", "card ****4444 CVV: ***"),
        ("order 5555555555554445 of 2024-03-01", "order 5555555555554445 of 2024-03-01"),
    ],
)
def test_a_card_number_in_free_text_is_masked(home, typed, stored):
    home.deliver("export.csv", HEADER, f"{day(0)},1,{VISA},{typed},1,1,{typed}")
    assert home.table("raw_transactions").select("merchant_id", "memo").row(0) == (stored, stored)


def test_a_card_number_within_an_id_or_a_report_is_not_stored(home):
    home.configure(
        '[transactions.columns]\noccurred_at = "Time"\namount = "Amount"\ncard_id = "Track"\n'
        '[labels.columns]\ntransaction_id = "Id"\nknown_at = "Reported"'
    )
    home.deliver("export.csv", "Time,Amount,Track", f"{day(0)},1,{VISA}=2712")
    assert "card_number" in home.refusal()
    home.deliver("reports.csv", "Id,Reported", f"card {VISA},{day(1)}")
    assert home.table("raw_labels")["transaction_id"].to_list() == ["card ****1881"]


@pytest.mark.parametrize("number", [VISA, "4012/8888/8888/1881"])
def test_a_card_number_far_down_a_column_of_tokens_is_found(home, number):
    home.configure(
        '[transactions.columns]\noccurred_at = "Time"\namount = "Amount"\ncard_id = "Ref"'
    )
    lines = [f"{day(0)},1,{card}" for card in [*(f"token{n}" for n in range(11_000)), number]]
    home.deliver("export.csv", "Time,Amount,Ref", *lines)
    assert "card_number" in home.refusal()


def test_a_card_number_as_a_currency_or_in_minor_units_is_not_stored(home):
    home.configure("""
        max_rejected_share = 0.6
        [transactions]
        minor_units = 2
        currency_rates = {EUR = 1, USD = 0.9}
        columns = {occurred_at = "Time", amount = "Amount", currency = "Unit", balance = "Owed"}
    """)
    cells = ("EUR,1", "USD,1", f"{VISA},1", f"EUR,{MASTERCARD}")
    home.deliver("export.csv", "Time,Amount,Unit,Owed", *(f"{day(0)},1,{one}" for one in cells))
    assert home.table("rejected_rows")["line"].to_list() == [4, 5]
    assert home.holds(VISA, MASTERCARD[:14]) == []


def test_a_lost_or_wrong_key_is_an_error_and_the_environment_can_supply_it(home, monkeypatch):
    home.deliver("monday.csv", HEADER, f"{day(0)},1,{VISA},m,1,1,a")
    home.accept()
    key = home.key_file.read_text()
    home.key_file.unlink()
    home.deliver("tuesday.csv", HEADER, f"{day(1)},1,{VISA},m,1,1,a")
    with pytest.raises(FraudError, match="is missing"):
        home.accept()
    monkeypatch.setenv("FRAUD_TOKEN_KEY", "another key, long enough")
    with pytest.raises(FraudError, match="is not the one"):
        home.accept()
    monkeypatch.setenv("FRAUD_TOKEN_KEY", key)
    assert home.table("cleaned_transactions")["card_id"].rle_id().to_list() == [0, 0]
    assert not home.key_file.exists()
