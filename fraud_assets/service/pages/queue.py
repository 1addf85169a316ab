"""Defines the routes of the queue and its cases."""

import polars as pl
from fastapi import APIRouter, HTTPException, Response

from fraud_assets.reports.render import render
from fraud_assets.reports.review_charts import card_chart
from fraud_assets.review.attacks.cases import attempts_with, list_attacks
from fraud_assets.review.case import read_case
from fraud_assets.review.paging import Paging
from fraud_assets.review.profiles import PROFILED
from fraud_assets.review.queue import RECENT, cases
from fraud_assets.service.pages.visit import PageNumber, Visit, address

ID = "transaction_id"
SHOWN_CASES, SHOWN_HISTORY = 200, 40
router = APIRouter()


@router.get("/")
def show_queue(visit: Visit, page: PageNumber = 1) -> Response:
    desk, queue = visit.desk, visit.desk.queue()
    desk.team.hold(visit.analyst, None)
    visit.seat.skipped.clear()
    every = cases(queue.alerts)
    paging = Paging.of(every.height, SHOWN_CASES, page)
    is_recent = pl.max("occurred_at").over("attack_id") >= queue.now - RECENT
    attacks = list_attacks(desk, desk.attack_attempts().filter(is_recent))
    return visit.page(
        "queue",
        queue=queue,
        cases=every.slice(paging.first, paging.size).rows(named=True),
        paging=paging,
        held=desk.team.held_by_others(visit.analyst),
        attacks=[one for one in attacks if one["is_open"]],
    )


@router.post("/next")
def next_case(visit: Visit) -> Response:
    """Goes to the riskiest open alert that the analyst has not skipped, and nobody else holds."""
    analyst = visit.named({"skip": visit.form.get("skip", [])})
    visit.seat.skipped.update(visit.form.get("skip", []))
    return go_on(visit, analyst)


def go_on(visit: Visit, analyst: str) -> Response:
    alerts = visit.desk.queue().alerts
    if alert := visit.desk.team.hand_out(analyst, alerts):
        return visit.go(address("/case", transaction=alert))
    if alerts.height:
        visit.seat.notice += " You have skipped the cases that are left, or colleagues have them."
    return visit.go("/")


@router.get("/case")
def show_case(visit: Visit, transaction: str) -> Response:
    desk = visit.desk
    if not (case := read_case(desk, transaction)):
        raise HTTPException(404, "This home has no such transaction. Try the search.")
    alerts, focus = desk.queue().alerts, case.focus
    own = alerts.filter(case=focus["case"])
    if visit.analyst:
        desk.team.hold(visit.analyst, focus["case"] if own.height else None)
    history = case.history.join(own[ID, "is_suggested"], ID, "left", maintain_order="left")
    place = history[ID].index_of(transaction) or 0
    first = max(min(place - SHOWN_HISTORY // 2, history.height - SHOWN_HISTORY), 0)
    is_near = (pl.col("occurred_at") - focus["occurred_at"]).abs() <= 2 * RECENT
    return visit.page(
        "case",
        case=case,
        profiled=PROFILED,
        merchant_names=dict(history["merchant_id", "merchant_name"].rows()),
        focus=history.row(place, named=True),
        history=history.slice(first, SHOWN_HISTORY).reverse().rows(named=True),
        chart=card_chart(history.filter(is_near), transaction),
        suggested=own.filter("is_suggested")[ID].to_list(),
        is_open=transaction in own[ID],
        open_count=alerts.height,
        holder=desk.team.held_by_others(visit.analyst).get(focus["case"]),
        attacks=list_attacks(desk, attempts_with(desk, transaction)),
    )


@router.get("/analyst")
def ask_name(visit: Visit) -> Response:
    if visit.signed_in_as:
        visit.seat.notice = f"You are signed in as {visit.analyst}, and that is your name here."
        return visit.go("/")
    return visit.page("name", action="/analyst", fields={}, name=visit.analyst)


@router.post("/analyst")
def name_analyst(visit: Visit) -> Response:
    visit.named({})
    return visit.go("/")


@router.get("/desk.js")
def script() -> Response:
    return Response(render("review/desk.js"), media_type="text/javascript")
