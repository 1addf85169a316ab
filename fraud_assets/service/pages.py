"""Defines the routes that analysts use."""

from typing import Any
from urllib.parse import quote

import polars as pl
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.reports.card_chart import card_chart
from fraud_assets.reports.render import render
from fraud_assets.review import desk
from fraud_assets.review.attacks import suspected_attacks
from fraud_assets.review.queue import CASE, cases
from fraud_assets.service.forms import COOKIE, Form, analyst_of, go

ID = "transaction_id"
SHOWN_CASES, SHOWN_ATTACKS, SHOWN_HISTORY = 200, 50, 40
YEAR = 365 * 86_400


def page_routes(scorer: Scorer) -> APIRouter:
    router = APIRouter()

    def page(name: str, request: Request, queue: desk.ReviewQueue, **content: Any) -> HTMLResponse:
        analyst = analyst_of(request)
        own = queue.verdicts.filter(pl.col("undone_at").is_null(), analyst=analyst)
        last = own.filter(pl.col("verdict") == pl.max("verdict"))
        shared = {"analyst": analyst, "last": last.rows(named=True), "queue": queue}
        zone = scorer.snapshot.settings.timezone
        return HTMLResponse(render(f"review/{name}.html", **shared, zone=zone, **content))

    @router.get("/")
    def show_queue(request: Request) -> Response:
        queue = desk.read_queue(scorer)
        every, attacks = cases(queue.alerts), suspected_attacks(queue.alerts)
        shown = {
            "cases": every.head(SHOWN_CASES).rows(named=True),
            "attacks": attacks[:SHOWN_ATTACKS],
        }
        return page(
            "queue", request, queue, **shown, case_count=every.height, attack_count=len(attacks)
        )

    @router.get("/case")
    def case(request: Request, transaction: str) -> Response:
        queue = desk.read_queue(scorer)
        rows = queue.rows.with_columns(CASE)
        if not (found := rows.filter(transaction_id=transaction).rows(named=True)):
            return go("/")
        focus, order = found[0], queue.alerts[ID].to_list()
        of_card = rows.filter(case=focus["case"]).join(
            queue.alerts.select(ID, "is_suggested"), on=ID, how="left", maintain_order="left"
        )
        place = of_card[ID].index_of(transaction) or 0
        first = max(min(place - SHOWN_HISTORY // 2, of_card.height - SHOWN_HISTORY), 0)
        later = order[order.index(transaction) + 1 :] if transaction in order else order
        return page(
            "case",
            request,
            queue,
            focus=of_card.row(place, named=True),
            history=of_card.slice(first, SHOWN_HISTORY).reverse().rows(named=True),
            suggested=of_card.filter("is_suggested")[ID].to_list(),
            chart=card_chart(of_card, transaction),
            following=next(iter(later), ""),
        )

    @router.get("/attack")
    def attack(request: Request, key: str) -> Response:
        queue = desk.read_queue(scorer)
        for one in suspected_attacks(queue.alerts):
            if one.key == key:
                return page("attack", request, queue, attack=one)
        return go("/")

    @router.post("/verdicts")
    def give_verdict(request: Request, form: Form) -> Response:
        (verdict, *_), (note, *_) = form.get("verdict", [""]), form.get("note", [""])
        ids = form.get("suggested" if verdict == "suggested" else "transaction", [])
        if verdict not in ("fraud", "genuine", "suggested"):
            raise HTTPException(422, '"verdict" must be fraud or genuine.')
        if len(note) > desk.MAX_NOTE_LENGTH:
            raise HTTPException(422, f'"note" is over {desk.MAX_NOTE_LENGTH:,} characters.')
        if ids and not desk.judge(scorer, ids, verdict != "genuine", analyst_of(request), note):
            raise HTTPException(404, '"transaction" names one that this home does not have.')
        if "following" not in form:
            return go("/")
        # The next alert may just have been judged with this one, or by someone else.
        order = desk.read_queue(scorer).alerts[ID].to_list()
        following = [one for one in form["following"] if one in order] or order
        return go("/case", transaction=following[0]) if following else go("/")

    @router.post("/verdicts/{number}/undo")
    def undo_verdict(request: Request, number: int) -> Response:
        if not (ids := desk.undo(scorer, min(abs(number), 2**62), analyst_of(request))):
            raise HTTPException(404, "There is no such verdict.")
        return go("/case", transaction=ids[0]) if len(ids) == 1 else go("/")

    @router.post("/analyst")
    def name_analyst(form: Form) -> Response:
        name = " ".join(form.get("name", [""])[0].split())[: desk.MAX_NAME_LENGTH]
        response = go("/")
        response.set_cookie(COOKIE, quote(name), YEAR, httponly=True, samesite="strict")
        return response

    @router.get("/keys.js")
    def keys() -> Response:
        return Response(render("review/keys.js"), media_type="text/javascript")

    return router
