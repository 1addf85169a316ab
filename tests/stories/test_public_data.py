"""The four public layouts. The tests of real files skip where those are absent."""

import zipfile
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.layout_files import in_layout
from tests.support import public

pytestmark = pytest.mark.slow


def test_the_handbooks_features_equal_the_authors(home, fraud):
    assert fraud("load", public("handbook/transactions.parquet"), "--home", home.root).code == 0
    published = pl.read_parquet(public("handbook/published_features.parquet")).cast(
        {"transaction_id": str}
    )
    ours = home.query(
        f"select {', '.join(published.columns)} from features where transaction_id::int % 50 = 0"
    )
    assert ours.height == 30_093
    assert_frame_equal(ours, published, check_row_order=False, rel_tol=1e-9)
    assert (
        home.value("select count(*) from duckdb_columns() where column_name ilike '%scenario%'")
        == 0
    )
    assert home.value("select count(*) from labels where is_fraud") == 12_484


def test_nothing_personal_of_sparkovs_is_stored(home, fraud):
    file = public("sparkov/kaggle_head.csv")
    assert fraud("run", file, "--home", home.root).code == 0
    people = pl.read_csv(file, infer_schema=False).head(40)
    assert home.value("select count(*) from features") == 5_039
    assert home.holds(*people["cc_num"], *people["street"], "Jennifer", "Stephanie") == []


def test_ids_that_excel_has_merged_are_refused(home):
    (refusal,) = home.accept(public("sparkov/excel_resaved.csv")).refused
    assert "Excel" in refusal.reason
    assert "cc_num" in refusal.reason


def test_capital_ones_reversals_are_all_matched(home):
    home.accept(public("capitalone/reversal_pairs.jsonl.gz"))
    rows = home.table("cleaned_transactions")
    reversals = rows.filter("is_reversal")
    assert (rows.height, reversals.height, reversals["reverses_id"].drop_nulls().n_unique()) == (
        36_330,
        18_165,
        18_165,
    )
    assert reversals["amount"].sum() == Decimal("2669343.17")
    assert (~rows["cvv_matches"]).sum() == 312


def test_capital_ones_file_loads_after_excel(home):
    home.accept(public("capitalone/excel_resaved.csv"))
    rows = home.table("raw_transactions")
    assert rows.height == 200
    first = rows.select("occurred_at", "card_expires_on", "account_opened_on").row(0)
    assert list(map(str, first)) == ["2016-03-12 06:34:00", "2024-10-31", "2015-07-27"]


def test_training_and_backtest_in_capital_ones_layout(home, fraud, small_simulation):
    rows = in_layout("capitalone", small_simulation).with_columns(cardLast4Digits=pl.lit("787"))
    with zipfile.ZipFile(home.inbox / "transactions.zip", "w") as archive:
        archive.writestr("transactions.txt", rows.write_ndjson())
    assert fraud("run", "--home", home.root).code == 0
    assert fraud("backtest", "--home", home.root, "--folds", 1, "--test-days", 14).code == 0
    model, rule = home.query(
        "select value from backtest where fold is null "
        "and metric = 'average_precision' and population = 'all rows'"
    )["value"]
    assert model > 5 * rule
    assert home.value("select any_value(card_last4) from cleaned_transactions") == "0787"


def test_two_days_in_ulbs_layout_are_enough_to_train_on(home, fraud):
    random = np.random.default_rng(0)
    is_fraud = random.random(6_000) < 0.03
    rows = pl.DataFrame(
        {
            "Time": np.sort(random.integers(172_800, size=6_000)),
            "Amount": 5.0,
            "Class": is_fraud.astype(int),
        }
        | {f"V{n}": random.normal(size=6_000) - 4 * is_fraud * (n == 14) for n in range(1, 29)}
    )
    pl.concat([rows, rows.tail(3)]).write_csv(home.inbox / "creditcard.csv")
    result = fraud("run", "--home", home.root)
    assert f"{is_fraud.sum() + is_fraud[-3:].sum()} frauds + " in result.output
    assert home.value("select count(*) from features") == 6_003
    assert home.value("select average_precision from evaluation where role = 'candidate'") > 0.7
    assert home.value("select mode(reasons[1][:3]) from alerts") == "v14"
