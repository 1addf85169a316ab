"""Defines the routes that give, undo and list verdicts."""

import json
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, Json, ValidationError

from fraud_assets.ingest.cards import masked_note
from fraud_assets.review.desk import COLUMNS, ID
from fraud_assets.review.paging import Paging
from fraud_assets.review.verdicts import (
    Conflict,
    Verdict,
    by_verdict,
    check_still_suggested,
    judge,
    undo,
    word_for,
)
from fraud_assets.service.pages.queue import go_on
from fraud_assets.service.pages.visit import PageNumber, Visit, address

SHOWN_VERDICTS = 100
JUDGED = f"select {COLUMNS} from ledger where transaction_id in (select transaction_id from wanted)"
router = APIRouter()


class VerdictForm(BaseModel):
    """Each field of a form is a list, since it may come several times."""

    verdict: tuple[Literal["fraud", "genuine", "suggested"]]
    transaction: list[str] = []
    transactions: list[Json[list[str]]] = []
    """One tick on an attack's page stands for all the attempts on a card."""
    suggested: list[str] = []
    kept: list[Json[list[str]]] = []
    """The analyst has chosen to leave a colleague's verdicts on these."""
    replaces_until: tuple[Annotated[int, Field(ge=0, lt=2**62)]] = (0,)

    @property
    def ids(self) -> set[str]:
        ticked = set(self.transaction).union(*self.transactions)
        chosen = set(self.suggested) if self.verdict == ("suggested",) else ticked
        return chosen.difference(*self.kept)


@router.post("/verdicts")
def give_verdict(visit: Visit) -> Response:
    try:
        form = VerdictForm.model_validate(visit.form)
    except ValidationError as error:
        raise RequestValidationError([{"loc": error.errors()[0]["loc"][:1]}]) from None
    is_fraud, ids = form.verdict != ("genuine",), sorted(form.ids)
    if form.verdict == ("suggested",):
        check_still_suggested(visit.desk, ids)
    again = {
        "verdict": [word_for(is_fraud)],
        "transactions": [json.dumps(ids)],
        "note": [masked_note(visit.field("note"))],
        "back": [visit.back] if visit.field("back") else [],
    }
    verdict = Verdict(ids, is_fraud, visit.named(again), visit.field("note"))
    try:
        # Leaving every one of them to a colleague is no mistake.
        if ids or not form.kept:
            visit.seat.notice = judge(visit.desk, verdict, *form.replaces_until)
    except Conflict as conflict:
        theirs = by_verdict(conflict.theirs, visit.desk.verdicts).rows(named=True)
        disputed = conflict.theirs[ID].to_list()
        shown = {"verdict": verdict, "theirs": theirs, "disputed": disputed, "fields": again}
        return visit.page("conflict", 409, **shown)
    return visit.go(visit.back) if visit.field("back") else go_on(visit, verdict.analyst)


@router.post("/verdicts/{number}/undo")
def undo_verdict(visit: Visit, number: Annotated[int, Path(gt=0, lt=2**62)]) -> Response:
    (first, *others), is_fraud, _, note = undo(visit.desk, number, visit.named({}))
    subject = f"{len(others) + 1:,} transactions" if others else first
    visit.seat.notice = f"Undone: your verdict of {word_for(is_fraud)} on {subject}."
    visit.seat.notice += " Its note is back in the box." if note else ""
    page = address("/verdict", number=number) if others else address("/case", transaction=first)
    visit.seat.notes[page] = note
    return visit.go(page)


@router.get("/verdict")
def show_verdict(
    visit: Visit, number: Annotated[int, Query(gt=0, lt=2**62)], page: PageNumber = 1
) -> Response:
    desk = visit.desk
    if (own := desk.verdicts.filter(verdict=number)).is_empty():
        raise HTTPException(404, "There is no such verdict.")
    with desk.ledger() as ledger:
        rows = ledger.query(JUDGED, wanted=own[[ID]]).sort("occurred_at", ID)
        paging = Paging.of(rows.height, SHOWN_VERDICTS, page)
        shown = desk.detailed(ledger, rows.slice(paging.first, paging.size))
    return visit.page(
        "verdict",
        verdict=by_verdict(own, desk.verdicts).row(0, named=True),
        ids=json.dumps(rows[ID].to_list()),
        rows=shown.rows(named=True),
        paging=paging,
    )


@router.get("/judged")
def show_judged(visit: Visit, page: PageNumber = 1) -> Response:
    desk = visit.desk
    every = by_verdict(desk.verdicts.filter(source="verdict"), desk.verdicts)
    paging = Paging.of(every.height, SHOWN_VERDICTS, page)
    shown = every.slice(paging.first, paging.size)
    with desk.ledger() as ledger:
        rows = desk.labelled(ledger.query(JUDGED, wanted=shown[[ID]]))
    rows = rows.drop("note").rename({"is_fraud": "label"})
    shown = shown.join(rows, ID, "left", maintain_order="left")
    return visit.page("judged", verdicts=shown.rows(named=True), paging=paging)
