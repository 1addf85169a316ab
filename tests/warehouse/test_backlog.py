"""A night builds only the ends of the tables, and gives just what building them whole would."""

from datetime import timedelta
from functools import partial
from random import Random

import pytest
from polars.testing import assert_frame_equal

from fraud_assets.base import bundled
from fraud_assets.features import spilled
from fraud_assets.features import table as feature_table
from fraud_assets.features.build import build_features
from fraud_assets.features.rows import parse_queries
from fraud_assets.ingest.forget import forget
from fraud_assets.records import verdicts
from fraud_assets.records.records import Records
from fraud_assets.settings import Settings
from tests import logs
from tests.support import HEADER, MAPPING, add_feature, day, purchases

TABLES = ("raw_transactions", "raw_labels", "cleaned_transactions", "labels")
REPORTS = "Original,Reported,Upheld"


@pytest.fixture
def load(home):
    """Loads the inbox, holds the tables against whole ones, and gives the moment built from."""

    def load():
        assert home.accept().refused == []
        draft = home.load()
        whole = {name: home.table(name) for name in TABLES}
        whole["features"] = build_features(
            whole["cleaned_transactions"],
            whole["labels"],
            parse_queries(bundled.texts(bundled.ROW_FEATURES, home.root)),
            Settings(),
        ).table
        for name, expected in whole.items():
            assert_frame_equal(home.query(f"from {name}"), expected, check_exact=True)
        return draft.rebuild_from

    home.configure(f'label_delay = "2d"\n{MAPPING}')
    return load


def test_each_kind_of_change_is_built_from_the_first_moment_it_speaks_of(home, load, monkeypatch):
    home.deliver("0.csv", HEADER, *purchases(240), f"z,{day(10)},c1,m1,7,purchase")
    assert load() is None

    a_minute_on = day(10) + timedelta(minutes=1)
    home.deliver("1.csv", HEADER, f"swipe,{a_minute_on},c1,m1,7,purchase", *purchases(24, 241))
    assert load() == a_minute_on
    assert (
        home.value("select list(transaction_id) from features where is_multi_swipe")[0] == "swipe"
    )

    home.deliver("first reports.csv", REPORTS, f"t3,{day(8)},true")
    assert load() == day(8)
    home.deliver("older reports.csv", REPORTS, f"t2,{day(0.5)},true")
    assert load() == day(0), "silence now means genuine, back to the first report's day"

    home.deliver("reused.csv", HEADER, f"t3,{day(7)},c9,m9,5,purchase")
    assert load() == day(3 / 24), "the report may now be of either"

    home.deliver("moved to a later day.csv", HEADER, f"t120,{day(12)},c0,m0,5,purchase")
    assert load() == day(5)

    monkeypatch.setattr(verdicts, "wall_clock", lambda: day(4))
    verdict = Records(home).verdicts.add(["t80"], True, "an analyst", None)
    assert load() == day(4)
    Records(home).verdicts.undo(verdict, "an analyst")
    assert load() == day(4)

    assert load().year == 9999, "with nothing new, nothing is built"


def test_a_late_clearings_corrected_label_reaches_its_purchase(home):
    logs.configure(home)
    rows = [logs.auth("purchase", 0, 14), logs.auth("other", 20, 5)]
    clearing, header = logs.clearing("late", 15, 14, of="purchase"), f"{logs.HEADER},Fraud"
    home.deliver("0.csv", header, *(f"{row},0" for row in (*rows, clearing)))
    home.accept()
    home.load()
    home.deliver("1.csv", header, f"{clearing},1")
    home.accept()
    assert home.load().rebuild_from == day(0)
    assert home.value("select is_fraud from labels where transaction_id = 'purchase'")


def test_any_other_change_has_all_built(home, load):
    home.deliver("0.csv", HEADER, *purchases(48))
    wrong = home.deliver("1.csv", HEADER, *purchases(24, 48))
    load()
    add_feature(home, "amount % 1 as cents")
    assert load() is None
    forget(Records(home).deliveries, wrong)
    assert load() is None


def test_the_first_merchant_brings_its_features_to_earlier_rows(home, load):
    (home.root / "expectations").mkdir()
    (home.root / "expectations/nulls.json").write_text('{"name": "nulls", "expectations": []}')
    home.deliver("0.csv", HEADER, f"a,{day(0)},c1,,7,purchase")
    load()
    home.deliver("1.csv", HEADER, f"b,{day(1)},c1,m1,7,purchase")
    assert load() == day(1)
    assert home.query("from features")["merchant_count_1d"].to_list() == [None, 1]


def test_nights_of_random_changes_in_parts(home, load, monkeypatch):
    monkeypatch.setattr(feature_table, "MOST_ROWS_IN_MEMORY", 0)
    monkeypatch.setattr(spilled, "PART_ROWS", 50)
    random, ids = Random(0), []
    home.records.mkdir()

    def moment(night):
        """Few different ones, so that rows share seconds, and lie at the edges of windows."""
        return day(3 * night + random.randrange(3)) + timedelta(minutes=random.choice((0, 0, 5, 9)))

    def line(name, night):
        card = random.choice(("c1", "c2", "c3"))
        kind = "reversal" if name.endswith("7") else "purchase"
        label = random.choice(("", "false", "false", "true"))
        shop, amount = random.choice(("m1", "m2")), random.choice((5, 80))
        return f"{name},{moment(night)},{card},{shop},{amount},{kind},{label}"

    for night in range(4):
        corrected = random.sample(ids[-40:], min(len(ids), random.randrange(3)))
        ids += (new := [f"t{night}-{n}" for n in range(30)])
        lines = [line(one, night) for one in new]
        lines += [line(one, night - random.randrange(2)) for one in corrected]
        home.deliver(f"{night}.csv", f"{HEADER},Fraud", *lines)
        reported = [*random.sample(ids, 4), f"t{night + 1}-0"]
        reports = (f"{one},{moment(night)},{random.random() < 0.7}" for one in reported)
        home.deliver(f"reports-{night}.csv", REPORTS, *reports)
        monkeypatch.setattr(verdicts, "wall_clock", partial(moment, night))
        Records(home).verdicts.add(random.sample(ids, 2), random.random() < 0.5, "an analyst", None)
        assert (load() is None) == (night == 0)
