"""The life of a payment: clearings, declines, reversals and refunds, and what each has cost."""

from datetime import timedelta
from random import Random

import pytest
from polars.testing import assert_frame_equal

from tests.logs import COLUMNS, HEADER, REPORTS, auth, by_id, clearing, configure, row
from tests.support import day

MINUTE = 1 / 1440


@pytest.fixture
def log(home):
    """Delivers rows as one file, and gives the table `payments` by id."""
    configure(home)

    def deliver(*rows, header=HEADER):
        home.deliver(f"{len(list(home.inbox.iterdir()))}.csv", header, *rows)
        return {one["transaction_id"]: one for one in home.table("payments").rows(named=True)}

    return deliver


def money(payments):
    return {own: (one["settled_amount"], one["spend"]) for own, one in payments.items()}


def test_clearings_join_the_authorisation_that_they_name(log):
    payments = log(
        auth("tipped", 0, 50),
        clearing("c1", 1, 60, of="tipped"),
        auth("split", 0.1, 100),
        *(clearing(f"part{n}", n, 40, of="split") for n in (1, 2)),
        auth("pending", 0.2, 7),
        clearing("offline", 1, 9),
        clearing("of an earlier day", 1, 7, of="gone"),
        clearing("failed", 2, 7, of="pending", response="declined"),
    )
    assert money(payments) == {
        "tipped": (60, 60),
        "split": (80, 80),
        "pending": (None, 7),
        "offline": (9, 9),
        "of an earlier day": (7, 7),
    }
    assert payments["tipped"]["occurred_at"] == day(0)


def test_clearings_that_share_an_id_are_parts_and_a_later_file_corrects_one(log):
    parts = [clearing("2233", 1, 30), clearing("2233", 1, 20), clearing("2233", 2, 50)]
    log(auth("2233", 0, 100), *parts, auth("2233", 0.5, 5, card="c2"))
    payments = log(parts[0], clearing("2233", 2, 55), clearing("2233", 3, 6, card="c2"))
    assert sorted(money(payments).values()) == [(6, 6), (105, 105)]


@pytest.mark.parametrize("link", [{"own": "a"}, {"own": "c", "of": "a"}])
def test_a_clearing_that_comes_first_stands_alone_until_its_authorisation_does(log, link):
    assert money(log(clearing(days=1, amount=60, **link))) == {link["own"]: (60, 60)}
    assert money(log(auth("a", 0, 50))) == {"a": (60, 60)}


def test_without_a_link_a_clearing_takes_one_uncleared_authorisation_of_its_amount(log):
    payments = log(
        auth("long ago", 0, 8),
        auth("declined", 40, 8, response="51"),
        auth("named", 41, 8),
        clearing("c1", 42, 8, of="named"),
        auth("free", 41, 8),
        *(clearing(own, 43, 8) for own in ("c2", "c3")),
    )
    settled = [own for own, (amount, _) in money(payments).items() if amount]
    assert sorted(settled) == ["c3", "free", "named"]


def test_money_back_is_matched_and_counts_once(home, log):
    payments = log(
        auth("fuel", 0, 100),
        row("r1", "reversal", 0.01, 40, of="fuel"),
        clearing("c1", 1, 60, of="fuel"),
        auth("held", 0.1, 100),
        *(row(f"r{n}", "REVERSAL", n, 30, of="held") for n in (2, 3)),
        row("r4", "reversal", 4, 30, of="held", response="05"),
        auth("returned", 0.2, 80),
        clearing("c2", 1, 80, of="returned"),
        row("f1", "refund", 5, 10, of="c2"),
        row("f2", "refund", 6, -20, of="returned"),
        row("f3", "refund", 6, 5, of="unknown"),
        row("r5", "reversal", 6, 100, of="unknown"),
    )
    cleaned = home.table("cleaned_transactions")
    assert by_id(cleaned.drop_nulls("reverses_id"), "reverses_id") == {
        "r1": "fuel",
        **dict.fromkeys(("r2", "r3", "r4"), "held"),
        **dict.fromkeys(("f1", "f2"), "returned"),
    }
    assert cleaned.filter("is_reversal").height == 5
    spent = {own: one["spend"] for own, one in payments.items() if one["spend"]}
    assert spent == {"fuel": 60, "held": 40, "returned": 50, "f3": -5}


def test_partial_reversals_with_their_purchases_id_all_survive(home, log):
    configure(home, "reversals_share_ids = true")
    steps = [
        auth("a", 0, 100),
        row("a", "", 1, -30),
        row("a", "", 2, -20),
        row("a", "refund", 3, 5),
    ]
    log(*steps)
    payments = log(*steps[1:], auth("b", 4, 1))
    assert (len(payments), payments["a"]["spend"]) == (5, 45)


def test_a_retry_after_a_decline_is_no_multi_swipe_and_nor_is_a_decline(home, log):
    responses = ["51", "00", "05", "00"]
    payments = log(*(auth(f"t{n}", n * MINUTE, 9, response=one) for n, one in enumerate(responses)))
    assert home.table("cleaned_transactions")["is_multi_swipe"].to_list() == [0, 0, 0, 1]
    assert sum(one["spend"] for one in payments.values()) == 18


def test_a_report_of_the_clearing_labels_the_authorisation_and_silence_no_decline(home, log):
    log(
        *(auth(own, 0, 5 + n) for n, own in enumerate(("own id", "shared", "silent"))),
        clearing("c1", 1, 5, of="own id"),
        *(clearing("shared", days, 3) for days in (1, 2)),
        *(auth(own, 0, 9, response="N7") for own in ("declined", "reported")),
        auth("today", 9, 1),
    )
    home.deliver("r.csv", REPORTS, *(f"{own},{day(9)}" for own in ("c1", "shared", "reported")))
    states = home.table("label_states")
    assert by_id(states, "is_fraud") == {
        **dict.fromkeys(("own id", "shared", "reported"), True),
        "silent": False,
        "declined": None,
        "today": None,
    }
    declined = states.filter(states["transaction_id"].is_in(["declined", "reported"]))
    assert by_id(declined, "is_covered") == {"declined": False, "reported": True}
    assert not declined["awaits_reports"].any()


def test_a_fraud_in_the_clearings_label_column_is_one_on_the_authorisation(home, log):
    rows = [clearing("c", 1, 5, of="a") + ",1", auth("a", 0, 5) + ",0", auth("b", 0, 6) + ",0"]
    log(*rows, header=f"{HEADER},Fraud")
    assert by_id(home.table("final_labels"), "is_fraud") == {"a": True, "b": False}


def test_nights_of_a_shuffled_log_equal_one_built_whole(home):
    configure(home, columns=COLUMNS)
    random, files = Random(0), [[] for _ in range(5)]
    for n in range(90):
        at, own = n / 10, f"payment{n}"
        same = {"card": random.choice(("c1", "c2")), "amount": random.choice((5, 80))}
        link = random.choice(({"own": own}, {"own": f"c{n}"}, {"own": f"c{n}", "of": own}))
        steps = [
            (at, auth(own, at, response=random.choice(("00", "00", "05")), **same)),
            (at + 1, clearing(days=at + 1, **link, **same)),
            (at + 2, row(f"f{n}", "refund", at + 2, of=random.choice(("", own, f"c{n}")), **same)),
        ]
        for days, line in random.sample(steps, random.choice((1, 2, 3, 3))):
            label = random.choices(("", "0", "1"), (8, 2, 1))[0]
            files[min(int(days / 3) + (random.random() < 0.3), 4)].append(f"{line},{label}")
    for night, lines in enumerate(files):
        home.deliver(f"{night}.csv", f"{HEADER},Fraud", *lines)
        when = day(3 * night + 3) - timedelta(minutes=1)
        home.deliver(
            f"r{night}.csv", REPORTS, *(f"c{random.randrange(90)},{when}" for _ in range(9))
        )
        assert home.accept().refused == []
        assert (home.load().rebuild_from is None) == (night == 0)
        for table in ("cleaned_transactions", "labels"):
            assert_frame_equal(home.query(f"from {table}"), home.table(table))
        assert home.query("from features")["transaction_id"].equals(
            home.query("from cleaned_transactions")["transaction_id"]
        )


def increment(own, days, amount, **more):
    return row(own, "authorization.incremental", days, amount, **more)


@pytest.mark.parametrize(
    ("later", "spend"),
    [
        ([increment("i", 1, 50, of="a")], 150),
        ([increment("a", 1, 50), increment("a", 2, 30, response="51")], 150),
        (
            [
                increment("i", 1, 50, of="a"),
                increment("j", 2, 9, of="i"),
                clearing("c", 3, 160, of="j"),
            ],
            160,
        ),
        ([increment("i", 1, 50, of="a"), row("r", "reversal", 2, 150, of="i")], 0),
        ([row("v", "authorization.advice", 1, 40, of="a"), clearing("c", 2, 40, of="v")], 40),
        ([clearing("c", 1, 60, of="a"), clearing("d", 2, 30, of="c")], 90),
        ([clearing("c", 1, 100, of="a"), row("r", "reversal", 2, 100, of="c")], 0),
        ([row("f", "refund", 1, 30, of="a"), clearing("g", 2, -30, of="f")], 70),
        ([row("f", "refund", 1, 30, of="a"), row("g", "refund", 2, 20, of="f")], 50),
        ([row("f", "refund", 1, 30, of="a"), row("r", "reversal", 2, 30, of="f")], 100),
        ([auth("f", 1, -100), clearing("g", 2, -100, of="f")], 0),
        ([row("f", "refund", 1, 30, of="a", response="1001")], 100),
    ],
)
def test_a_chain_of_steps_is_spent_once_with_its_purchase(home, log, later, spend):
    configure(home, 'approved_words = ["00"]')
    payments = log(auth("a", 0, 100), *later)
    assert (payments["a"]["spend"], sum(one["spend"] for one in payments.values())) == (
        spend,
        spend,
    )


def test_a_retry_with_the_id_of_its_decline_is_another_attempt(log):
    payments = log(auth("attempt", 0, 9, response="51"), auth("attempt", MINUTE, 9))
    assert [one["is_declined"] for one in payments.values()] == [True, False]


def test_a_report_of_a_missing_authorisation_labels_its_clearing(home, log):
    log(clearing("c", 1, 5, of="gone"), auth("today", 9, 1))
    home.deliver("r.csv", REPORTS, f"gone,{day(9)}")
    assert by_id(home.table("final_labels"), "is_fraud") == {"c": True}
