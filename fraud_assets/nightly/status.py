"""Gathers what the report and the command's summary say."""

import polars as pl

from fraud_assets import bundled
from fraud_assets.reports.status import Counts, ModelStatus, Status
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

NEWEST_ALERTS = 20


def read_counts(warehouse: Warehouse) -> Counts:
    return Counts(**warehouse.query(bundled.sql("marts/label_counts")).row(0, named=True))


def read_status(warehouse: Warehouse, records: Records) -> Status:
    return Status(
        is_built_in=records.is_built_in,
        counts=read_counts(warehouse),
        deliveries=warehouse.read("deliveries"),
        refused=warehouse.read("refused_files"),
        training_note=warehouse.value("select message from candidate"),
        verdicts=warehouse.read("champion"),
        model=_model(warehouse),
        days=warehouse.read("monitoring"),
        alerts=warehouse.query(
            "from alerts order by day desc, score desc, transaction_id limit $n", n=NEWEST_ALERTS
        ),
    )


def _model(warehouse: Warehouse) -> ModelStatus | None:
    """The champion's results or, where there is none, the candidate's."""
    summary = warehouse.read("evaluation")
    champion = warehouse.value("select model_version from champion where is_champion")
    models = summary.drop_nulls("model_version").sort(pl.col("model_version") != (champion or 0))
    if models.is_empty():
        return None
    metrics = models.row(0, named=True)
    scored = warehouse.query(
        "from evaluation_scores where model_version = $v", v=metrics["model_version"]
    )
    return ModelStatus(metrics["model_version"] == champion, metrics, summary, scored)
