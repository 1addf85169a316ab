"""Scores each transaction once, with a model that had not seen it."""

from datetime import date, datetime

import polars as pl

from fraud_assets.modeling.reasons import reasons
from fraud_assets.nightly import rows
from fraud_assets.nightly.champions import Standing, load_model
from fraud_assets.storage.decisions import Batch
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

UNSCORED = """
    select features.*, versions.delivery
    from features
    anti join decided using (transaction_id)
    inner join (
        select transaction_id, max(delivery) as delivery
        from raw_transactions
        where occurred_at >= $start
        group by transaction_id
    ) as versions using (transaction_id)
    where occurred_at >= $start and occurred_at < $end
    order by occurred_at, transaction_id
"""


def score_new_rows(warehouse: Warehouse, standing: Standing) -> int:
    """The champion takes the rows from its `as_of` on, and leaves older ones to those before it."""
    records = standing.records
    descriptions = {one.name: one.description for one in rows.definitions(warehouse)}
    warehouse.connection.register("decided", _decided(records).select("transaction_id"))
    scored, end = 0, datetime.max
    for entry in standing.line():
        new = warehouse.query(UNSCORED, start=entry.as_of, end=end)
        end = min(end, entry.as_of)
        if new.is_empty():
            continue
        model = load_model(records, entry.number)
        scores = new.select("transaction_id", "delivery").hstack(model.score(new))
        flagged = new.filter(scores["is_alert"])
        explained = flagged.select("transaction_id", reasons(model, flagged, descriptions))
        records.decisions.append(
            Batch(model_version=entry.number, threshold=model.threshold),
            scores.join(explained, on="transaction_id", how="left", maintain_order="left"),
            new.select("transaction_id", *model.features),
        )
        scored += new.height
    warehouse.connection.unregister("decided")
    return scored


def all_scores(warehouse: Warehouse, records: Records) -> pl.DataFrame:
    ids = warehouse.query("select transaction_id from features")
    return _decided(records).join(ids, on="transaction_id", how="semi", maintain_order="left")


def alerts_of_day(warehouse: Warehouse, day: date | None = None) -> pl.DataFrame:
    day = day or warehouse.value("select max(local_time)::date from cleaned_transactions")
    return warehouse.query(
        "from alerts where day = $day order by score desc, transaction_id", day=day
    )


def _decided(records: Records) -> pl.DataFrame:
    return records.decisions.scores(records.deliveries.withdrawn_positions())
