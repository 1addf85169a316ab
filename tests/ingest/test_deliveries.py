import gzip
import hashlib
import json
from decimal import Decimal

import pytest

from fraud_assets.base.errors import FraudError
from fraud_assets.ingest.forget import forget
from fraud_assets.ingest.layouts import layouts_of
from fraud_assets.records.deliveries import DeliveryRecords
from tests.support import HEADER, MAPPING, ROOT, day, purchases

WITHOUT_IDS = MAPPING.replace('transaction_id = "Id"\n', "")


@pytest.fixture
def home(home):
    home.configure(MAPPING)
    return home


def amounts(home):
    return dict(home.table("cleaned_transactions").select("transaction_id", "amount").rows())


def test_a_resent_renamed_or_packed_file_adds_nothing(home):
    first = home.deliver("monday.csv", HEADER, *purchases(10))
    home.deliver("copy.csv", first.read_bytes())
    home.deliver("copy.csv.gz", gzip.compress(first.read_bytes()))
    assert home.table("raw_transactions").height == 10
    assert home.accept(first).already_loaded == ["monday.csv"]


@pytest.mark.parametrize("mapping", [MAPPING, WITHOUT_IDS])
def test_an_overlapping_export_doubles_nothing(home, mapping):
    home.configure(mapping)
    home.deliver("monday.csv", HEADER, *purchases(10))
    home.deliver(
        "tuesday.csv", f"{HEADER},Fraud", *(f"{line},0" for line in purchases(10, first=5))
    )
    assert len(amounts(home)) == 15


def test_identical_rows_of_one_file_stay_distinct(home):
    home.configure(WITHOUT_IDS)
    home.deliver("monday.csv", HEADER, *purchases(1) * 3)
    home.deliver("again.csv", HEADER, *purchases(1) * 2)
    assert len(amounts(home)) == 3


def test_a_later_row_corrects_an_earlier_one_and_resending_the_first_does_not_undo_that(home):
    first = home.deliver("z.csv", HEADER, f"a,{day(0)},c,m,100,")
    home.deliver("a.csv", HEADER, f"a,{day(0)},c,m,10,")
    home.accept(first)
    assert amounts(home) == {"a": 10}
    assert home.table("raw_transactions").height == 2


@pytest.mark.parametrize("is_later", [False, True])
def test_a_reversal_with_its_purchases_id_does_not_erase_the_purchase(home, is_later):
    purchase, reversal = f"a,{day(0)},c,m,5,purchase", f"a,{day(1)},c,m,5,reversal"
    if is_later:
        home.deliver("first.csv", HEADER, purchase)
        home.accept()
    home.deliver("export.csv", HEADER, *([reversal] if is_later else [purchase, reversal]))
    assert "reversals_share_ids" in home.refusal()
    home.configure(MAPPING + "[transactions]\nreversals_share_ids = true")
    rows = home.table("cleaned_transactions").select("transaction_id", "reverses_id")
    assert rows.rows() == [("a", None), ("a-reversal", "a")]


@pytest.mark.parametrize(
    ("mapping", "cause"), [(MAPPING, "leading zeros"), (WITHOUT_IDS, "seconds")]
)
def test_a_copy_that_a_spreadsheet_has_changed_doubles_nothing(home, mapping, cause):
    home.configure(mapping)
    home.deliver(
        "export.csv", HEADER, *(f"00{n},2024-03-01 0{n}:00:07,c,m,5," for n in range(1, 6))
    )
    home.accept()
    home.deliver("resaved.csv", HEADER, *(f"{n},2024-03-01 0{n}:00,c,m,5," for n in range(1, 6)))
    assert cause in home.refusal()


def test_without_ids_a_file_waits_for_an_outdated_one_that_it_overlaps(home):
    home.configure(WITHOUT_IDS)
    first = home.deliver("first.csv", HEADER, *purchases(10))
    home.accept()
    moved = first.rename(home.root / "first.csv")
    home.configure('timezone = "Europe/Berlin"' + WITHOUT_IDS)
    home.deliver("second.csv", HEADER, *purchases(10, first=5))
    assert "overlaps first.csv" in home.refusal()
    home.accept(moved)
    assert len(amounts(home)) == 15


def test_without_ids_a_row_keeps_its_id_when_the_mapping_changes(home):
    home.configure(WITHOUT_IDS)
    home.deliver("first.csv", HEADER, *purchases(10))
    before = amounts(home)
    home.configure('timezone = "Europe/Berlin"' + WITHOUT_IDS + '[transactions]\nextra = ["Id"]')
    home.deliver("second.csv", HEADER, *purchases(10, first=5))
    after = amounts(home)
    assert len(after) == 15
    assert before.items() <= after.items()


def test_reports_that_repeat_the_exports_columns_count_once_they_are_mapped(home):
    home.configure(MAPPING.partition("[labels")[0])
    home.deliver("export.csv", HEADER, *purchases(5))
    home.deliver("reports.csv", f"{HEADER},Reported", f"{purchases(1)[0]},{day(2)}")
    assert home.table("labels").is_empty()
    home.configure(MAPPING.replace('"Original"', '"Id"').replace('is_fraud = "Upheld"', ""))
    assert home.table("labels").filter("is_fraud")["transaction_id"].to_list() == ["t0"]


def test_unreadable_rows_are_rejected_with_their_line_and_the_counts_add_up(home):
    path = home.deliver(
        "export.csv",
        "A title",
        HEADER,
        f'two lines,{day(0)},c,"The\nShop",1.00,',
        f"bad amount,{day(0)},c,m,twelve,",
        "",
        "no time,,c,m,1.00,",
        "from the future,2999-01-01,c,m,1.00,",
        f"too long,{day(0)},c,The, Shop,1.00,",
        *purchases(96),
    )
    rejected = home.table("rejected_rows")
    assert rejected.select("file", "line", "column_name").rows() == [
        ("export.csv", 5, "Amount"),
        ("export.csv", 7, "Time"),
        ("export.csv", 8, "Time"),
        ("export.csv", 9, None),
    ]
    delivery = home.table("deliveries").row(0, named=True)
    assert [delivery[f"rows_{name}"] for name in ("read", "accepted", "rejected")] == [101, 97, 4]
    assert delivery["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert delivery["total_amount"] == 1 + sum(Decimal(f"{10 + n % 90}.5") for n in range(96))


def test_a_refusal_is_reported_once_and_the_file_is_tried_again_when_a_setting_changes(home):
    home.deliver("export.csv", HEADER, *purchases(8), "x,never,c,m,1,")
    assert "max_rejected_share" in home.refusal()
    assert home.accept().refused == []
    assert home.table("refused_files").height == 1
    home.configure("max_rejected_share = 0.2" + MAPPING)
    assert len(amounts(home)) == 8
    assert home.table("refused_files").is_empty()


def labelled(count, frauds):
    return [
        f"{HEADER},Fraud",
        *(f"{line},{int(n < frauds)}" for n, line in enumerate(purchases(count, first=-count))),
    ]


@pytest.mark.parametrize(
    ("lines", "suite"),
    [
        ([HEADER, *(line.replace(",c1,", ",,") for line in purchases(50))], "nulls"),
        ([HEADER, *purchases(50), f"x,{day(0)},c,m,99999999,"], "ranges"),
        ([HEADER, *(line.replace(".50,", ".50-,") for line in purchases(50))], "ranges"),
        (labelled(200, frauds=100), "fraud_ratio"),
        (labelled(40_000, frauds=0), "fraud_ratio"),
    ],
)
def test_a_file_that_fails_a_suite_never_joins_the_records(home, lines, suite):
    home.deliver("export.csv", *lines)
    assert f"expectations/{suite}.json" in home.refusal()
    assert not home.has_own_data


def test_a_small_file_without_fraud_is_normal(home):
    home.deliver("export.csv", *labelled(2_000, frauds=0))
    assert len(amounts(home)) == 2_000


def test_editing_a_suite_changes_the_verdict(home):
    suite = json.loads((ROOT / "expectations/ranges.json").read_text())
    suite["expectations"][0]["kwargs"]["max_value"] = 15
    own_suite = home.root / "expectations/ranges.json"
    own_suite.parent.mkdir()
    own_suite.write_text(json.dumps(suite))
    home.deliver("export.csv", HEADER, *purchases(10))
    assert "5 of 10 rows" in home.refusal()
    own_suite.unlink()
    assert len(amounts(home)) == 10


def test_an_amount_above_the_credit_limit_only_warns(home):
    home.configure(MAPPING.replace('type = "Type"', 'credit_limit = "Type"'))
    home.deliver("export.csv", HEADER, f"a,{day(0)},c,m,900,500", f"b,{day(0)},c,m,500,500")
    (delivery,) = home.accept().accepted
    (warning,) = (finding for finding in delivery.findings if not finding.passed)
    assert (warning.suite, warning.observed) == ("credit_limit", "1 of 2 rows fail")


def test_a_changed_mapping_rereads_the_files_that_are_there_and_names_the_others(home):
    home.deliver("kept.csv", HEADER, f"a,{day(0)},c,m,100,", f"b,{day(0)},c,m,100,")
    gone = home.deliver("gone.csv", HEADER, f"b,{day(0)},c,m,200,")
    home.accept()
    content = gone.read_bytes()
    gone.unlink()
    home.configure(MAPPING + "[transactions]\nminor_units = 2")
    assert [delivery.file for delivery in home.accept().outdated] == ["gone.csv"]
    assert amounts(home) == {"a": 1, "b": 200}
    home.deliver("found again.csv", content)
    assert amounts(home) == {"a": 1, "b": 2}
    assert home.accept().outdated == []


def test_a_forgotten_file_stays_out_until_it_is_named_again(home):
    home.deliver("first.csv", HEADER, f"a,{day(0)},c,m,1,")
    wrong = home.deliver("wrong.csv", HEADER, f"a,{day(0)},c,m,2,", f"b,{day(0)},c,m,2,")
    home.accept()
    forget(DeliveryRecords(home.records), wrong)
    assert amounts(home) == {"a": 1}
    home.accept(wrong)
    assert amounts(home) == {"a": 2, "b": 2}


def test_a_deleted_file_is_forgotten_by_its_name_unless_several_had_it(home):
    for amount in (1, 2):
        path = home.deliver("daily.csv", HEADER, f"t{amount},{day(0)},c,m,{amount},")
        home.accept()
    path.unlink()
    with pytest.raises(FraudError, match="Give one's hash"):
        forget(DeliveryRecords(home.records), path)
    forget(
        DeliveryRecords(home.records), path.with_name(home.table("deliveries")["sha256"][0][:12])
    )
    assert amounts(home) == {"t2": 2}
    forget(DeliveryRecords(home.records), path)
    assert amounts(home) == {}


def test_a_name_is_no_pattern_when_forgetting(home):
    for name, amount in (("export[1].csv", 1), ("export1.csv", 2)):
        path = home.deliver(name, HEADER, f"t{amount},{day(0)},c,m,{amount},")
    home.accept()
    path.unlink()
    forget(DeliveryRecords(home.records), path)
    assert amounts(home) == {"t1": 1}


def test_a_home_can_add_to_a_shipped_layout(home):
    home.configure('[transactions]\nextra = ["Shop Size"]')
    header = (
        "TRANSACTION_ID,TX_DATETIME,CUSTOMER_ID,TERMINAL_ID,TX_AMOUNT,TX_FRAUD_SCENARIO,Shop Size"
    )
    home.deliver("export.csv", header, f"1,{day(0)},2,3,4.5,0,large")
    assert home.table("raw_transactions").drop("delivery", "line", "is_declined").row(0) == (
        "1",
        day(0),
        "2",
        "3",
        4.5,
        "large",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('label_dealy = "3d"', 'did you mean "label_delay"'),
        ('[transactions.columns]\nammount = "A"', 'did you mean "amount"'),
        ('[transactions]\nlabel_delay = "3d"', "at the top"),
        ("label_delay = 7", 'such as "7d"'),
        ('timezone = "Europe/Berln"', 'did you mean "Europe/Berlin"'),
        ("[threshold]\nmin_recall = 0.9\nmin_precision = 0.9", "one policy"),
        (f'{MAPPING}[transactions]\nextra = ["fraud"]', "see the answer"),
        ('[transactions]\ntime_format = "dd/mm/yyyy"', "strftime"),
        ('[transactions]\ntime_format = "%F %T %Z"', "fixes no offset"),
        ('[transactions.columns]\ntime_format = "%F"', "belongs above"),
        ("timezone = Berlin", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(home, text, message):
    home.configure(text)
    with pytest.raises(FraudError, match=message):
        layouts_of(home.settings_file)


@pytest.mark.parametrize("mapping", [MAPPING, WITHOUT_IDS])
@pytest.mark.parametrize("is_cut_first", [True, False])
def test_half_a_copy_leaves_no_false_row_beside_the_whole_file(home, mapping, is_cut_first):
    home.configure(mapping.replace('type = "Type"', ""))
    whole = f"Id,Time,Card,Shop,Amount\na,{day(0)},c,m,5\nb,{day(1)},c,m,125.5\n".encode()
    files = [("cut.csv", whole[:-4]), ("whole.csv", whole)]
    for name, content in files if is_cut_first else files[::-1]:
        home.deliver(name, content)
        receipt = home.accept()
    (message,) = receipt.superseded if is_cut_first else receipt.refusal_messages()
    assert ("cut.csv" in message, "whole.csv cut short" in message) == (True, True)
    assert sorted(amounts(home).values()) == [5, 125.5]


def test_a_file_that_only_lacked_its_last_line_break_is_no_cut_copy(home):
    first, second = purchases(2)
    home.deliver("monday.csv", f"{HEADER}\n{first}".encode())
    home.deliver("tuesday.csv", f"{HEADER}\n{first}\n{second}".encode())
    assert home.table("deliveries").height == 2
