"""Keeps MLflow in line with the records, in the helper process."""

from collections.abc import Mapping

import polars as pl

from fraud_assets.digest import digest
from fraud_assets.helper import HelperEnded, helper
from fraud_assets.nightly.champions import Standing
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.storage.durable import write_whole
from fraud_assets.storage.home import Home
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

SCORED = "select model_version, is_fraud, amount, score, is_alert from evaluation_scores"
Statuses = Mapping[int, tuple[str, str]]


def get_registry_ready(home: Home) -> None:
    """Has MLflow loaded, and its database set up, while the caller does other work."""
    helper.begin(_open, home)


def begin_update(
    home: Home, warehouse: Warehouse, standing: Standing, policy: ThresholdPolicy
) -> None:
    """Does the work of `update_registry` beside the caller's, so that it finds little left."""
    if not _is_current(home, statuses := standing.statuses(), policy):
        helper.begin(_mirror, home, statuses, policy, warehouse.query(SCORED))


def update_registry(
    home: Home, warehouse: Warehouse, standing: Standing, policy: ThresholdPolicy
) -> str | None:
    """Returns what went wrong, if anything did: scoring does not depend on the mirror."""
    if _is_current(home, statuses := standing.statuses(), policy):
        return None
    try:
        return helper.call(_mirror, home, statuses, policy, warehouse.query(SCORED))
    except HelperEnded as cause:
        return str(cause)


def _is_current(home: Home, statuses: Statuses, policy: ThresholdPolicy) -> bool:
    stamp = home.mlflow_stamp
    is_stamped = stamp.exists() and stamp.read_text() == digest(statuses, policy.name())
    return not statuses or (is_stamped and (home.mlflow / "mlflow.db").exists())


def _open(home: Home) -> None:
    import fraud_assets.reports.model_charts  # noqa: F401
    from fraud_assets.registry.mirror import open_client

    open_client(home).search_registered_models()


def _mirror(
    home: Home, statuses: Statuses, policy: ThresholdPolicy, scored: pl.DataFrame
) -> str | None:
    from fraud_assets.registry.mirror import FAILURES, advice_on, mirror
    from fraud_assets.reports.model_charts import curves

    def charts_of(version: int) -> dict[str, str]:
        charts = curves(scored.filter(model_version=version))
        return {f"{name}.svg": svg for name, svg in charts.items()}

    try:
        mirror(home, Records(home), statuses, policy, charts_of)
    except FAILURES as failure:
        return advice_on(failure, home)
    write_whole(home.mlflow_stamp, digest(statuses, policy.name()).encode())
    return None
