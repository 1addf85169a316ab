"""Defines the routes of attacks and breaches."""

import polars as pl
from fastapi import APIRouter, HTTPException, Response

from fraud_assets.reports.review_charts import attack_chart
from fraud_assets.review.attacks.cases import list_attacks, read_attack
from fraud_assets.review.attacks.grouping import KEYS
from fraud_assets.review.breaches.tables import stored_breaches, to_reissue
from fraud_assets.review.paging import Paging
from fraud_assets.service.pages.visit import PageNumber, Visit

SHOWN_ATTACKS, SHOWN_CARDS, SHOWN_EXPOSED = 100, 500, 100
router = APIRouter()


@router.get("/attacks")
def show_attacks(visit: Visit, page: PageNumber = 1) -> Response:
    attacks = list_attacks(visit.desk, visit.desk.attack_attempts())
    paging = Paging.of(len(attacks), SHOWN_ATTACKS, page)
    return visit.page("attacks", attacks=attacks[paging.first :][: paging.size], paging=paging)


@router.get("/attack")
def show_attack(visit: Visit, transaction: str, page: PageNumber = 1) -> Response:
    if not (case := read_attack(visit.desk, transaction)):
        raise HTTPException(404, "No attack has this transaction. See the page of attacks.")
    attack, attempts, cards = case
    paging, suspects = Paging.of(cards.height, SHOWN_CARDS, page), cards.filter("is_suspect")
    working = cards.filter("is_member", pl.col("approved") > 0)
    approved, is_blocked = working.filter("is_suspect"), visit.desk.is_blocked
    return visit.page(
        "attack",
        attack=attack,
        chart=attack_chart(attempts),
        cards=cards.slice(paging.first, paging.size).rows(named=True),
        paging=paging,
        working=working["card_id"].n_unique(),
        approved=approved,
        approved_amount=working["approved_amount"].sum(),
        blocked=[column for column in KEYS if is_blocked(column, attack[column])],
        unblocked_cards=[one for one in approved["card_id"] if not is_blocked("card_id", one)],
        unanswered=suspects["unanswered"].sum(),
    )


@router.get("/breaches")
def show_breaches(visit: Visit, page: PageNumber = 1) -> Response:
    with visit.desk.ledger() as ledger:
        breaches = stored_breaches(ledger.warehouse)
        cards = to_reissue(ledger) if breaches.height else pl.DataFrame()
        was_searched = ledger.warehouse.has("breached_merchants")
    paging = Paging.of(cards.height, SHOWN_EXPOSED, page)
    return visit.page(
        "breaches",
        breaches=breaches.rows(named=True),
        cards=cards.slice(paging.first, paging.size).rows(named=True),
        paging=paging,
        was_searched=was_searched,
    )
