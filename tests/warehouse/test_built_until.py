"""The tables of days and `scores` are built from their first change, and equal whole ones."""

from datetime import datetime, timedelta
from random import Random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraud_assets.decisions.alerts import write_alerts
from fraud_assets.decisions.scores import write_scores
from fraud_assets.features.table import write_training_set
from fraud_assets.monitoring.tables import write_losses, write_monitoring
from fraud_assets.records.decisions import Batch
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry
from fraud_assets.warehouse import built_until, raw
from fraud_assets.warehouse.cleaning import write_cleaned
from fraud_assets.warehouse.draft import Draft
from fraud_assets.warehouse.fingerprints import STAMPED
from fraud_assets.warehouse.labels import write_labels
from tests.logs import HEADER, REPORTS, auth, clearing, configure, row
from tests.support import day

TABLES = (
    *("clearings", "links", "cleaned_transactions", "labels", "label_counts", "scores"),
    *("decision_batches", "alerts", "null_rates", "monitoring", "loss_details", "losses"),
)


def decide(home, scores, live=None):
    decided = pl.DataFrame({"transaction_id": list(scores), "score": list(scores.values())})
    decided = decided.with_columns(
        deliveries=[1], is_alert=pl.col("score") > 0.5, reasons=pl.lit(["a reason"])
    )
    batch = Batch(model_version=1, threshold=0.5, live=live)
    Records(home).decisions.append(batch, decided, decided.select("transaction_id"))


def load(draft):
    """The features take most of a load's time, and only their ids and times are read here."""
    tables, settings = draft.warehouse, draft.settings
    draft.write_raw_tables()
    comments = raw.extra_comments(draft.records.deliveries)
    since = write_cleaned(tables, settings, comments, draft.rebuild_from)
    write_labels(tables, settings, since)
    tables.build("features", "select transaction_id, occurred_at from cleaned_transactions")
    write_training_set(tables)
    draft.mark_built(STAMPED)


def sum_up(draft):
    tables = draft.warehouse
    write_scores(tables, draft.records)
    write_alerts(tables)
    write_monitoring(tables, Registry(draft.records, {}), draft.settings)
    write_losses(tables)
    return {name: tables.read(name) for name in TABLES}


@pytest.fixture
def night(home):
    """Runs a night, holds its tables against whole ones, and gives the time it rebuilt from."""

    def night(*lines, reports=(), only_loads=False):
        number = len(list(home.inbox.iterdir()))
        for header, given in ((HEADER, lines), (REPORTS, reports)):
            if given:
                home.deliver(f"{number}-{len(header)}.csv", header, *given)
        assert home.accept().refused == []
        load(draft := Draft(home))
        query = "select current_until from built_until where table_name = 'daily_decisions'"
        until = draft.warehouse.value(query)
        ours = {} if only_loads else sum_up(draft)
        draft.publish()
        if ours:
            load(whole := Draft(home, is_empty=True))
            for name, expected in sum_up(whole).items():
                assert_frame_equal(ours[name], expected)
            whole.discard()
        return until

    configure(home)
    return night


def usual(first, last):
    return [auth(f"p{n}", n, 10 + n, card=f"c{n % 3}") for n in range(first, last)]


def test_days_are_built_from_the_first_transaction_that_has_changed(home, night):
    decide(home, {"p0": 0.9, "p1": 0.1, "p40": 0.8})
    first = [
        *usual(0, 70),
        row("f", "refund", 50, 5, of="p20", card="c2"),
        clearing("k", 3, 12, of="p2"),
    ]
    night(*first, reports=[f"p1,{day(4)}", f"p66,{day(69)}"])
    assert night() == datetime.max
    assert night(*usual(70, 72)) == day(66), "the labels of more days are in"
    assert night(reports=[f"p40,{day(71)}"]) == day(40)
    assert night(row("r", "reversal", 71.5, 5, of="f", card="c2")) == day(20), (
        "its refund is undone"
    )
    assert night(row("r", "reversal", 71.5, 2, of="f", card="c2")) == day(20), "by less, after all"

    night(reports=[f"p0,{day(71)}"], only_loads=True)
    assert night(*usual(72, 73)) == day(0), "a change waits for the run that builds the days"


def test_scores_follow_late_answers_and_transactions_that_come_and_go(home, night):
    def scores():
        return dict(home.query("select transaction_id, score from scores").rows())

    decide(home, {"p1": 0.1, "k": 0.7, "late": 0.6})
    night(*usual(0, 9), clearing("k", 5, 12, of="a"))
    assert scores() == {"p1": 0.1, "k": 0.7}
    decide(home, {"p2": 0.8})
    night(auth("late", 9, 5))
    assert scores() == {"p1": 0.1, "k": 0.7, "late": 0.6, "p2": 0.8}
    night(auth("a", 4, 12))
    assert "k" not in scores()
    decide(home, {"p1": 0.9}, live=(1, 1))
    decide(home, {"p3": 0.9})
    night()
    assert scores() == {"late": 0.6, "p2": 0.8, "p1": 0.9, "p3": 0.9}


def test_nights_of_a_random_log_in_another_zone(home, night, monkeypatch):
    monkeypatch.setattr(built_until, "STEP_ROWS", 17)
    home.configure('timezone = "Pacific/Auckland"\n' + home.settings_file.read_text())
    random, files = Random(0), [[] for _ in range(5)]
    for n in range(200):
        at, own = n / 2, f"payment{n}"
        same = {"card": random.choice(("c1", "c2", "c3")), "amount": random.randrange(5, 25)}
        named = random.choice(("", own, own, f"k{n}"))
        steps = [
            (at + 1, clearing(f"k{n}", at + 1, of=random.choice(("", own, own)), **same)),
            (at + 9, row(f"f{n}", random.choice(("refund", "reversal")), at + 9, of=named, **same)),
        ]
        for days, line in [(at, auth(own, at, **same)), *random.sample(steps, random.randrange(3))]:
            files[min(int(days / 20), 4)].append(line)
    rebuilt_from = []
    for number, lines in enumerate(files):
        new = range(40 * number, 40 * number + 40)
        decide(home, {f"payment{n}": random.random() for n in new})
        when = day(20 * number + 20) - timedelta(hours=1)
        reports = [f"payment{n},{when}" for n in random.sample(range(new[0] - 20, new[-1]), 5)]
        rebuilt_from.append(night(*lines, reports=reports))
    assert rebuilt_from[-1] > day(20)
