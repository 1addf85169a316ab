"""Defines the routes of the pages of rules and lists."""

from contextlib import closing
from typing import Annotated

import polars as pl
from fastapi import APIRouter, HTTPException, Path, Response

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.policy.listing import Listing, duration_of, reason_of
from fraud_assets.decisions.policy.lists import LISTED_COLUMNS
from fraud_assets.decisions.policy.rule_records import DAYS, rule_records
from fraud_assets.ingest.cards import masked_note
from fraud_assets.records.lists import ListKind
from fraud_assets.review.paging import Paging
from fraud_assets.review.profiles import PROFILED, captions
from fraud_assets.service.pages.visit import PageNumber, Visit
from fraud_assets.warehouse.tables import Warehouse

SHOWN_ENTRIES = 200
FIELDS = ("kind", "column", "why", "period", "note")
router = APIRouter()


@router.get("/rules")
def show_rules(visit: Visit) -> Response:
    scorer = visit.desk.scorer
    with scorer.locked() as state:
        decider, refusal = state.policy.decider, state.policy.refusal
    with closing(Warehouse.published(scorer.home)) as warehouse:
        records = rule_records(warehouse, scorer.snapshot.records, decider.policy)
    return visit.page("rules", decider=decider, refusal=refusal, records=records, days=DAYS)


@router.get("/lists")
def show_lists(visit: Visit, page: PageNumber = 1) -> Response:
    return _lists_page(visit, {}, page=page)


@router.post("/lists")
def add_entries(visit: Visit) -> Response:
    """Shows what the entries would have hit, and adds them once that is confirmed."""
    given, snapshot = {name: visit.field(name) for name in FIELDS}, visit.desk.scorer.snapshot
    kind: ListKind = "allow" if given["kind"] == "allow" else "block"
    # What was typed may hold a card number, so it is shown again only as it would be stored.
    shown = {name: [masked_note(one)] for name, one in given.items()}
    shown["back"] = [back := visit.back if visit.field("back") else "/lists"]
    # An analyst may have begun a verdict's note before they turned to the block.
    visit.seat.notes[back] = shown["note"][0]
    if "cancel" in visit.form:
        return visit.go(back)
    try:
        with closing(Warehouse.published(snapshot.home)) as warehouse:
            lists = Listing(snapshot.home, snapshot.records, warehouse)
            column, values = lists.stored_as(given["column"], visit.form.get("value", []))
            shown |= {"kind": [kind], "column": [column], "value": values.to_list()}
            if "find" in visit.form:
                return _lists_page(visit, shown, wanted=set(values))
            duration, subject = duration_of(given["period"]), _subject(visit, column, values)
            if "confirm" not in visit.form:
                hits = lists.hits(column, values).sentences()
                return visit.page("entry", given=shown, hits=hits, subject=subject)
            why, person = reason_of(given["why"]), visit.named(shown | {"confirm": ["1"]})
            added = lists.add(kind, column, values, person, why, duration)
    except FraudError as error:
        return _lists_page(visit, shown, str(error))
    done = f"{kind.capitalize()}ed from the next request on: {subject}. " if added.entries else ""
    visit.seat.notice = done + added.remark()
    return visit.go(back)


@router.post("/lists/{number}/remove")
def remove_entry(visit: Visit, number: Annotated[int, Path(gt=0, lt=2**62)]) -> Response:
    if not (lists := visit.desk.scorer.snapshot.records.lists).entry(number):
        raise HTTPException(404, "There is no such entry.")
    lists.remove([number], visit.named({}))
    visit.seat.notice = f"Entry {number} is removed."
    return visit.go("/lists")


def _subject(visit: Visit, column: str, values: pl.Series) -> str:
    name = LISTED_COLUMNS[column]
    if len(values) > 1:
        return f"{len(values):,} {name}s"
    known = captions(visit.desk, [key := (column, values[0])]).get(key, {})
    last_four = known.get("card_last4")
    caption = f"••{last_four}" if last_four else known.get("merchant_name")
    return f"the {name} {caption} ({values[0]})" if caption else f"the {name} {values[0]}"


def _lists_page(
    visit: Visit,
    given: dict[str, list[str]],
    problem: str = "",
    wanted: set[str] | None = None,
    page: int = 1,
) -> Response:
    snapshot = visit.desk.scorer.snapshot
    entries = snapshot.records.lists.in_force()
    found = [one for one in reversed(entries) if wanted is None or one.value in wanted]
    paging = Paging.of(len(found), SHOWN_ENTRIES, page)
    shown = found[paging.first :][: paging.size]
    return visit.page(
        "lists",
        422 if problem else 200,
        entries=shown,
        captions=captions(visit.desk, ((one.column_name, one.value) for one in shown)),
        paging=paging,
        is_search=wanted is not None,
        columns={name: one for name, one in LISTED_COLUMNS.items() if name in snapshot.columns},
        names=LISTED_COLUMNS,
        profiled=PROFILED,
        given={name: given.get(name, [""])[0] for name in (*FIELDS, "value")},
        problem=problem,
    )
