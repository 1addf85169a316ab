"""Defines the routes of the search, and of each card, customer, merchant, device and address."""

from typing import Annotated

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Response

from fraud_assets.ingest.cards import masked_note
from fraud_assets.review.attacks.cases import list_attacks
from fraud_assets.review.breaches.tables import breaches_of
from fraud_assets.review.profiles import PROFILED, read_profile
from fraud_assets.review.search import MAX_LENGTH, SHOWN, NotFound, safe_term, search
from fraud_assets.service.pages.visit import PageNumber, Visit, address

router = APIRouter()


def path_of(column: str) -> str:
    return f"/{column.removesuffix('_id')}"


@router.post("/search")
def start_search(visit: Visit) -> Response:
    """What is typed comes in the body, since a card number must not stand in an address."""
    try:
        return visit.go(address("/search", q=safe_term(visit.desk, visit.field("q"))))
    except NotFound as cause:
        raise HTTPException(404, str(cause)) from None


@router.get("/search")
def show_search(
    visit: Visit, q: Annotated[str, Query(max_length=MAX_LENGTH)] = "", page: PageNumber = 1
) -> Response:
    entities, transactions, paging = search(visit.desk, q, page)
    if entities.height == 1 and not paging.rows:
        return visit.go(address(path_of(entities["kind"][0]), id=entities["value"][0]))
    if paging.rows == 1 and entities.is_empty():
        return visit.go(address("/case", transaction=transactions["transaction_id"][0]))
    return visit.page(
        "search",
        term=q if entities.height or paging.rows else masked_note(q),
        entities=entities.head(SHOWN).rows(named=True),
        entity_count=entities.height,
        transactions=transactions.rows(named=True),
        paging=paging,
        names=PROFILED,
    )


def show_profile(
    visit: Visit, value: Annotated[str, Query(alias="id")], page: PageNumber = 1
) -> Response:
    desk, column = visit.desk, COLUMN_AT[visit.request.scope["route"].path]
    if not (profile := read_profile(desk, column, value, page)):
        raise HTTPException(404, f"This home has no such {PROFILED[column]}. Try the search.")
    attempts = desk.attack_attempts()
    is_own = pl.col(column) == value if column in attempts.columns else pl.lit(False)
    with desk.ledger() as ledger:
        breaches = breaches_of(ledger.warehouse, column, value)
    return visit.page(
        "profile",
        column=column,
        value=value,
        names=PROFILED,
        profile=profile,
        entry=desk.entry_for(column, value),
        attacks=list_attacks(desk, attempts.filter(is_own.any().over("attack_id"))),
        breaches=breaches.rows(named=True),
    )


COLUMN_AT = {path_of(column): column for column in PROFILED}
for path in COLUMN_AT:
    router.get(path)(show_profile)
