"""Keeps MLflow in line with the records, and imports it only on nights when they have changed."""

from fraud_assets.digest import digest
from fraud_assets.nightly.champions import Standing
from fraud_assets.storage.durable import write_whole
from fraud_assets.storage.home import Home
from fraud_assets.storage.warehouse import Warehouse


def update_registry(home: Home, warehouse: Warehouse, standing: Standing) -> str | None:
    """Returns what went wrong, if anything did: scoring does not depend on the mirror."""
    statuses = standing.statuses()
    stamp, state = home.mlflow / "mirrored", digest(statuses).encode()
    is_current = stamp.exists() and stamp.read_bytes() == state
    if not statuses or (is_current and (home.mlflow / "mlflow.db").exists()):
        return None

    from fraud_assets.registry.mirror import FAILURES, advice_on, mirror
    from fraud_assets.reports import model_charts

    def charts_of(version: int) -> dict[str, str]:
        scored = warehouse.query("from evaluation_scores where model_version = $v", v=version)
        return {f"{name}.svg": svg for name, svg in model_charts.curves(scored).items()}

    try:
        mirror(home, standing.records, statuses, charts_of)
    except FAILURES as failure:
        return advice_on(failure, home)
    write_whole(stamp, state)
    return None
