"""Reads from the warehouse what a policy looks at."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.base.database import identifier
from fraud_assets.decisions.policy.in_force import PolicyInForce
from fraud_assets.decisions.policy.rules import decidable_columns
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.records import live
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.views import from_start

ID = "transaction_id"
OUT_OF_SAMPLE = ("scores", "backtest_scores")
"""No model in these has seen the row that it scored."""
SCORED = (
    "select transaction_id, score, is_alert, {place} as place from {table} where score not null"
)
NOTHING_SCORED = (
    "select '' as transaction_id, 0::double as score, false as is_alert, 0 as place limit 0"
)


def policy_of(home: Home, records: Records, warehouse: Warehouse) -> PolicyInForce:
    row, features = (_schema(warehouse, table) for table in ("cleaned_transactions", "features"))
    columns = decidable_columns(row, features, settings_of(home, records))
    return PolicyInForce(home.settings_file, records, columns)


def with_columns(warehouse: Warehouse, rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Adds those of these features and columns that the transactions lack."""
    missing, features = set(names) - set(rows.columns), warehouse.comments("features").keys()
    start, end = rows.select(start=pl.min("occurred_at"), end=pl.max("occurred_at")).row(0)
    for table, wanted in (
        ("features", missing & features),
        ("cleaned_transactions", missing - features),
    ):
        if wanted:
            query = (
                f"select {', '.join(map(identifier, [ID, *sorted(wanted)]))} from {table} "
                "where occurred_at between $start and $end"
            )
            found = warehouse.query(query, start=start, end=end)
            rows = rows.join(found, on=ID, how="left", maintain_order="left")
    return rows


def start_of_last(warehouse: Warehouse, days: float) -> datetime:
    return clock.before(clock.now(warehouse), timedelta(days=days))


def past_rows(warehouse: Warehouse, start: datetime) -> pl.DataFrame:
    """Returns the transactions from then on, each with a label and a score where it has them."""
    tables = enumerate(filter(warehouse.has, OUT_OF_SAMPLE))
    selects = [f"({NOTHING_SCORED})", *(SCORED.format(place=at, table=one) for at, one in tables)]
    select = (
        f"with scored as ({' union all '.join(selects)}) from ({bundled.sql('marts/past_rows')})"
    )
    return warehouse.query(from_start(select), start=start)


def logged_decisions(warehouse: Warehouse, records: Records, *more: str) -> pl.DataFrame:
    """Returns the decisions in the service's log, each with these further columns of its row."""
    stored = _schema(warehouse, "cleaned_transactions")
    names = ("occurred_at", "card_id", "amount", "is_declined", *more)
    with live.opened(records.folder) as log:
        rows = log.decisions_beside(pl.Schema({name: stored[name] for name in names}))
        return rows.update(log.responses(after=0)[ID, "is_declined"], on=ID)


def _schema(warehouse: Warehouse, table: str) -> pl.Schema:
    return warehouse.query(f"from {table} limit 0").schema
