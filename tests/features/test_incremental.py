"""Row by row, and from a checkpoint, every feature is exactly what a whole build gives."""

from random import Random

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fraud_assets.features.arrivals import Arrivals
from fraud_assets.features.catalogue import Catalogue
from fraud_assets.features.checkpoint import summed_up
from fraud_assets.features.codes import Codes, seconds_of_time
from fraud_assets.features.growing import LabelLists
from fraud_assets.features.history import after, history_features, history_inputs
from fraud_assets.features.live import LiveEntity
from fraud_assets.settings import validate
from tests.declarations import DECLARATIONS, with_parties
from tests.histories import BELIEFS, DAY, at, tables

ID = "transaction_id"
# The days reach past every window, so that some rows are summed up.
EVENTS = st.lists(
    st.tuples(
        st.builds(
            lambda days, more: days * DAY + more,
            st.sampled_from([0, 1, 8, 30, 60, 100, 101, 108, 130, 131, 138, 200]),
            st.sampled_from([0, 0, 1, 3_600]),
        ),
        st.sampled_from(["c", "c", "d", None]),
        st.sampled_from("mmn"),
        st.sampled_from([0, 5, 6.5, 7, 400, 9e9]),
        BELIEFS,
    ),
    min_size=20,
    max_size=50,
)
SEED = st.integers(0, 999)
HORIZON = st.sampled_from([0, 31, 100, 101, 131, 139]).map(lambda days: at(days * DAY))
CODES, LISTS = Codes(), LabelLists()


def arriving(rows):
    return Arrivals(rows, CODES, LISTS)


def history(events, seed, declarations):
    """Returns a catalogue, and the transactions with their carried features, and their labels."""
    transactions, labels = tables(events)
    rows = with_parties(transactions, seed)
    catalogue = Catalogue.of(validate({"features": declarations}), rows.schema)
    return (
        catalogue,
        rows.hstack(history_features(catalogue, rows, labels)[catalogue.carried]),
        labels,
    )


@settings(max_examples=30)
@given(EVENTS, SEED, DECLARATIONS, HORIZON, HORIZON)
def test_a_checkpoint_that_has_moved_on_stands_for_the_old_rows(
    events, seed, declarations, one, other
):
    catalogue, rows, labels = history(events, seed, declarations)
    whole, old = history_features(catalogue, rows, labels), {}
    for horizon in sorted([one, other]):
        is_old = pl.col("occurred_at") < horizon
        new, rows = history_inputs(catalogue, rows.filter(is_old), labels), rows.filter(~is_old)
        old = {
            plan.key: summed_up(after(old.get(plan.key), new, plan), plan, horizon)
            for plan in catalogue.passes
        }
    resumed = history_features(catalogue, rows, labels, checkpoint=old)
    assert_frame_equal(resumed, whole.tail(rows.height), check_exact=True)


def test_a_checkpoint_keeps_few_rows_of_a_long_history():
    events = [(day * DAY, "c", "m", 5, {DAY: False}) for day in range(400)]
    catalogue, rows, labels = history(events, 0, {})
    card = catalogue.passes[0]
    old = after(None, history_inputs(catalogue, rows, labels), card)
    assert summed_up(old, card, at(400 * DAY)).height == 29


@settings(max_examples=40)
@given(EVENTS, SEED, DECLARATIONS, HORIZON)
def test_rows_may_come_late_change_and_go(events, seed, declarations, horizon):
    catalogue, transactions, labels = history(events, seed, declarations)
    random = Random(seed)
    plan = random.choice(catalogue.passes)
    names, second = [one.name for one in plan.features], seconds_of_time(horizon)
    rows = history_inputs(catalogue, transactions, labels)
    changed = history_inputs(
        catalogue,
        transactions.with_columns(~pl.col("is_declined")),
        labels.with_columns(~pl.col("is_fraud")),
    )

    # At first, some of the rows are not as they will be, and some will go.
    late = rows.filter(pl.col("occurred_at") >= horizon)
    wrong = changed.filter(pl.col("occurred_at") >= horizon).sample(fraction=0.5, seed=seed)
    strays = late.head(3).with_columns(pl.col(ID) + "x")
    entity = LiveEntity(plan, CODES, LISTS)
    first = pl.concat([rows.filter(pl.col("occurred_at") < horizon), wrong])
    entity.load(first.sort("occurred_at", ID), second)
    entity.put(arriving(strays))
    for part in late.sample(fraction=1, shuffle=True, seed=seed).iter_slices(random.choice([1, 3])):
        entity.put(arriving(part))
    entity.remove(arriving(strays))

    expected = history_features(catalogue, transactions, labels).select(names).tail(late.height)
    for size in (1, 50):
        # Each is put once more, and now has all of its history.
        found = [row for part in late.iter_slices(size) for row in entity.put(arriving(part))]
        assert found == expected.rows(named=True)


@given(EVENTS, SEED, st.sampled_from([100, 108, 131, 150]))
def test_a_verdict_counts_from_its_time_unless_its_row_is_out_of_reach(events, seed, day):
    events = [*events, (200 * DAY + 3_601, "c", "m", 5, {})]
    catalogue, transactions, labels = history(events, seed, {})
    judged = transactions.head(-1).sample(3, seed=seed).select(ID)
    verdicts = judged.with_columns(is_fraud=seed % 2 == 0, known_at=at(day * DAY + 7))
    after_verdicts = pl.concat([labels, verdicts])
    before, rows = (
        history_inputs(catalogue, transactions, one) for one in (labels, after_verdicts)
    )
    expected = history_features(catalogue, transactions, after_verdicts, rows.height - 1)
    for plan in catalogue.passes:
        entity, horizon = LiveEntity(plan, CODES, LISTS), seconds_of_time(at(101 * DAY))
        entity.load(before.head(-1), horizon)
        entity.relabel(arriving(rows.join(judged, ID, "semi")), seconds_of_time(at(day * DAY + 7)))
        if entity.out_of_reach(arriving(last := rows.tail(1))):
            entity.reload(last, rows.head(-1), horizon)
        wanted = expected.select(one.name for one in plan.features)
        assert entity.put(arriving(last)) == wanted.rows(named=True)
