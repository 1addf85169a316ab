"""Tells a request's new transactions from those that have been decided before."""

import json
from collections.abc import Container, Sequence

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.decisions.live.champions import UNSCORED
from fraud_assets.decisions.live.clearings import has_clearings
from fraud_assets.decisions.live.history import ID, History
from fraud_assets.decisions.live.recent import RecentRows
from fraud_assets.ingest.messages import BadMessage
from fraud_assets.ingest.reused_ids import distinct_ids, traits_of
from fraud_assets.records.live import LiveLog


def identified(
    history: History,
    rows: pl.DataFrame,
    log: LiveLog,
    recent: Sequence[RecentRows],
    places: Sequence[int],
) -> tuple[pl.DataFrame, dict[str, Row]]:
    """Returns the rows with the ids that they go by, and the decisions that those have."""
    sent = rows[ID].to_list()
    is_plain = len(set(sent)) == len(sent) and not has_clearings(rows)
    if is_plain and not history.may_know(sent, recent):
        return rows, {}
    clearings = history.clearings.came_with(sent)
    namesakes = history.namesakes(sent, recent, earliest := min(rows["occurred_at"]))
    ids = distinct_ids(traits_of(rows), [*namesakes, *traits_of(clearings)])
    rows = rows.with_columns(pl.Series(ID, ids))
    delivered = history.with_ids(ids, recent=[])
    stand_ins = {own for own, clearing in delivered[ID, "clearing_id"].rows() if clearing}
    given = history.decisions_on(ids, earliest).rows(named=True)
    answers = dict.fromkeys(clearings[ID], UNSCORED)
    answers |= {one[ID]: one for one in given if one[ID] not in stand_ins}
    answers |= {one[ID]: one for one in map(json.loads, log.answers(ids))}
    # A delivered row without a score may be sent, but its id must not go to another.
    if delivered.height:
        for taken in delivered.join(rows, [ID, "occurred_at", "amount"], "anti")[ID]:
            if taken not in answers and taken not in stand_ins:
                field, index = history.snapshot.reader.id_field, places[ids.index(taken)]
                raise BadMessage("is that of another, delivered transaction", field, index)
    return rows, answers


def are_ignored(rows: pl.DataFrame) -> list[bool]:
    types = rows["type"].to_list() if "type" in rows.columns else [None] * rows.height
    return [one == "ignored" for one in types]


def new_places(rows: pl.DataFrame, decided: Container[str]) -> list[int]:
    """Lists the first row of each id that is yet to be decided on."""
    firsts: dict[str, int] = {}
    for at, (own, is_ignored) in enumerate(zip(rows[ID].to_list(), are_ignored(rows), strict=True)):
        if not is_ignored and own not in decided:
            firsts.setdefault(own, at)
    return list(firsts.values())
