"""Finds attacks and breaches, and tells the webhook of the new ones."""

import dagster as dg

from fraud_assets.assets.resources import WarehouseResource, progress
from fraud_assets.assets.results import Results, page_path, results
from fraud_assets.assets.specs import asset_specs
from fraud_assets.base.spreadsheets import as_csv
from fraud_assets.monitoring.webhook import Event, notify_once
from fraud_assets.review.attacks.finding import recent_attacks, write_attacks
from fraud_assets.review.breaches.tables import (
    REISSUE_FILE,
    describe_breach,
    to_reissue,
    write_breaches,
)
from fraud_assets.review.ledger import Ledger
from fraud_assets.warehouse import clock

HAS_CARDS = "select 1 from cleaned_transactions where card_id is not null limit 1"
HAS_CLUES = f"""
    select eventual_frauds > 0 and exists ({HAS_CARDS})
        and exists (select 1 from cleaned_transactions where merchant_id is not null)
    from label_counts
"""


@dg.multi_asset(
    specs=asset_specs(
        "attacks", "attack_attempts", deps=["features", "scores"], group="investigations"
    ),
    can_subset=True,
)
def attacks(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    with warehouse.draft(context) as draft:
        attempts = write_attacks(tables := draft.warehouse)
        recent = list(recent_attacks(attempts, clock.now(tables)))
        for text, ids in recent:
            if problem := notify_once(draft.home, Event("attack", text), ids):
                progress.warning(problem)
        summary = f"{len(recent):,} in the last two days, {tables.count('attacks'):,} in all"
        summary = summary if tables.value(HAS_CARDS) else "it needs a mapped card"
        yield from results(context, draft, summary, recent=len(recent))


@dg.multi_asset(
    specs=asset_specs(
        "breached_merchants",
        "exposed_cards",
        deps=["features", "attacks"],
        group="investigations",
        page=REISSUE_FILE,
    ),
    can_subset=True,
)
def breached_merchants(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    """Also exports the exposed cards that have no fraud yet."""
    with warehouse.draft(context) as draft:
        for text in map(
            describe_breach, write_breaches(tables := draft.warehouse).rows(named=True)
        ):
            draft.changes.append(text)
            warehouse.notify(Event("breach", text))
        draft.pages[REISSUE_FILE] = as_csv(cards := to_reissue(Ledger(tables)))
        none = "none" if tables.value(HAS_CLUES) else "it needs known frauds, cards and merchants"
        count = tables.count("breached_merchants")
        summary = f"{count:,} suspected, {cards.height:,} cards to reissue" if count else none
        path = page_path(draft, REISSUE_FILE)
        yield from results(context, draft, summary, to_reissue=cards.height, path=path)
