"""Defines the routes of the pages of rules and lists."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from fraud_assets.base.errors import FraudError
from fraud_assets.decisions.live.scorer import Scorer
from fraud_assets.decisions.policy.listing import Listing, duration_of, reason_of
from fraud_assets.decisions.policy.lists import LISTED_COLUMNS
from fraud_assets.decisions.policy.rule_records import DAYS, rule_records
from fraud_assets.ingest.cards import masked_note
from fraud_assets.records.lists import ListKind
from fraud_assets.reports.render import render
from fraud_assets.review.desk import MAX_NAME_LENGTH
from fraud_assets.service.forms import Form, analyst_of, go
from fraud_assets.warehouse.tables import Warehouse

SHOWN_ENTRIES = 200
FIELDS = ("kind", "column", "value", "why", "period")


def policy_routes(scorer: Scorer) -> APIRouter:
    router = APIRouter()

    @contextmanager
    def listing() -> Iterator[Listing]:
        with closing(Warehouse.published(scorer.home)) as warehouse:
            yield Listing(scorer.home, scorer.snapshot.records, warehouse)

    def page(name: str, request: Request, status: int = 200, **content: Any) -> HTMLResponse:
        text = render(f"review/{name}.html", analyst=analyst_of(request), **content)
        return HTMLResponse(text, status)

    def lists_page(
        request: Request, given: dict[str, str], problem: str = "", wanted: set[str] | None = None
    ) -> HTMLResponse:
        entries = scorer.snapshot.records.lists.in_force()
        found = [one for one in entries if wanted is None or one.value in wanted]
        return page(
            "lists",
            request,
            422 if problem else 200,
            entries=found[::-1][:SHOWN_ENTRIES],
            count=len(found),
            is_search=wanted is not None,
            columns={
                name: one for name, one in LISTED_COLUMNS.items() if name in scorer.snapshot.columns
            },
            names=LISTED_COLUMNS,
            given=dict.fromkeys(FIELDS, "") | given,
            problem=problem,
        )

    @router.get("/rules")
    def show_rules(request: Request) -> Response:
        with scorer.locked() as state:
            decider, refusal = state.policy.decider, state.policy.refusal
        with closing(Warehouse.published(scorer.home)) as warehouse:
            records = rule_records(warehouse, scorer.snapshot.records, decider.policy)
        return page("rules", request, decider=decider, refusal=refusal, records=records, days=DAYS)

    @router.get("/lists")
    def show_lists(request: Request) -> Response:
        return lists_page(request, {})

    @router.post("/lists")
    def add_entry(request: Request, form: Form) -> Response:
        """Shows what an entry would have hit, and adds it once that is confirmed."""
        given = {name: form.get(name, [""])[0] for name in FIELDS}
        kind: ListKind = "allow" if given["kind"] == "allow" else "block"
        # What was typed may hold a card number, so it is shown again only as it would be stored.
        shown = {name: masked_note(one) for name, one in given.items()} | {"value": ""}
        try:
            with listing() as lists:
                column, values = lists.stored_as(given["column"], [given["value"]])
                shown |= {"kind": kind, "column": column, "value": values[0]}
                if "find" in form:
                    return lists_page(request, shown, wanted=set(values))
                duration = duration_of(given["period"])
                if "confirm" not in form:
                    hits = lists.hits(column, values).sentences()
                    return page("entry", request, given=shown, hits=hits, names=LISTED_COLUMNS)
                person = masked_note(analyst_of(request))[:MAX_NAME_LENGTH]
                lists.add(kind, column, values, person, reason_of(given["why"]), duration)
        except FraudError as error:
            return lists_page(request, shown, str(error))
        return go("/lists")

    @router.post("/lists/{number}/remove")
    def remove_entry(request: Request, number: int) -> Response:
        lists = scorer.snapshot.records.lists
        if not (0 < number < 2**62 and lists.entry(number)):
            return lists_page(request, {}, "There is no such entry.")
        lists.remove([number], masked_note(analyst_of(request))[:MAX_NAME_LENGTH])
        return go("/lists")

    return router
