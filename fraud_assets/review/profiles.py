"""Gathers the history of one card, customer, merchant, device or address."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.decisions.policy.lists import COUNTRY, LISTED_COLUMNS
from fraud_assets.review.desk import COLUMNS, ID, Desk
from fraud_assets.review.paging import Paging
from fraud_assets.review.verdicts import by_verdict

PROFILED = {column: name for column, name in LISTED_COLUMNS.items() if column != COUNTRY}
SHOWN_LINKS, SHOWN_ROWS = 8, 50
SUMMARY = """
    select count(*) as transactions, count(*) filter (is_declined) as declined,
        min(local_time) as first_at, max(local_time) as last_at,
        arg_max(merchant_name, occurred_at) as merchant_name,
        arg_max(card_last4, occurred_at) as card_last4
    from own
"""
LINKS = f"""
    select kind, value, count(*) as transactions, max(local_time) as last_at,
        any_value(if(kind = 'merchant_id', merchant_name, null)) as merchant_name,
        any_value(if(kind = 'card_id', card_last4, null)) as card_last4,
        count(*) over (partition by kind) as others
    from (select local_time, merchant_name, card_last4, columns({list(PROFILED)})::text from own)
    unpivot (value for kind in ({", ".join(PROFILED)}))
    group by kind, value
    qualify row_number() over (partition by kind order by last_at desc, value) <= {SHOWN_LINKS}
    order by last_at desc, value
"""
SPOKEN_OF = """
    select transaction_id from own where transaction_id in (
        select transaction_id from labels where is_fraud union select transaction_id from judged
    )
"""
NEWEST = f"""
    select {COLUMNS} from own order by occurred_at desc, transaction_id desc
    limit $size offset $first
"""
CAPTIONS = """
    select {column}::text as value, arg_max({caption}::text, occurred_at) from ledger
    where value in (from wanted) group by value
"""
CAPTIONED_BY = {"card_id": "card_last4", "merchant_id": "merchant_name"}


class Profile(NamedTuple):
    summary: Row
    frauds: int
    links: dict[str, list[Row]]
    """These are the newest few of each other kind that it has shared a transaction with."""
    verdicts: pl.DataFrame
    paging: Paging
    history: pl.DataFrame


def read_profile(desk: Desk, column: str, value: str, page: int) -> Profile | None:
    with desk.ledger() as ledger:

        def query(select: str, **given: object) -> pl.DataFrame:
            own = f"from ledger where {column}::text = $value"
            return ledger.query(f"with own as ({own}) from ({select})", value=value, **given)

        if not (summary := query(SUMMARY).row(0, named=True))["transactions"]:
            return None
        verdicts, paging = desk.verdicts, Paging.of(summary["transactions"], SHOWN_ROWS, page)
        links, spoken_of = query(LINKS), query(SPOKEN_OF, judged=verdicts[[ID]])
        history = desk.detailed(ledger, query(NEWEST, size=paging.size, first=paging.first))
    others = (kind for kind in PROFILED if kind != column and kind in links["kind"])
    return Profile(
        summary=summary,
        frauds=int(desk.labelled(spoken_of)["is_fraud"].sum()),
        links={kind: links.filter(kind=kind).rows(named=True) for kind in others},
        verdicts=by_verdict(verdicts.join(spoken_of, ID, "semi"), verdicts),
        paging=paging,
        history=history,
    )


def captions(desk: Desk, values: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Row]:
    """Returns a card's last four digits or a merchant's name, by its column and id."""
    found: dict[tuple[str, str], Row] = {}
    wanted = pl.DataFrame(list(values), {"column": pl.String, "id": pl.String}, orient="row")
    with desk.ledger() as ledger:
        for column, caption in CAPTIONED_BY.items():
            if (ids := wanted.filter(column=column)[["id"]]).height:
                rows = ledger.query(CAPTIONS.format(column=column, caption=caption), wanted=ids)
                found |= {(column, value): {caption: text} for value, text in rows.rows()}
    return found
