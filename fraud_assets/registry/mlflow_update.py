"""Has the worker process bring MLflow into line with the records, if they have changed."""

from collections.abc import Callable, Mapping
from importlib import import_module

import polars as pl

from fraud_assets.base import worker
from fraud_assets.base.digest import digest
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.warehouse.tables import Warehouse

SCORED = "select * exclude (transaction_id, card_id) from evaluation_scores"
Draw = Callable[[pl.DataFrame], Mapping[str, str]]
"""Such a function draws the charts of one model's scored rows, as SVG."""


def load_mlflow(home: Home) -> None:
    """Starts importing MLflow and setting up its database, while the caller does other work."""
    worker.begin(_open, home)


def update_mlflow(
    home: Home, warehouse: Warehouse, registry: Registry, policy: ThresholdPolicy, draw: Draw
) -> str | None:
    """Returns what went wrong, if anything did: scoring does not depend on the mirror."""
    statuses, stamp = registry.statuses(), home.mlflow_stamp
    state = digest(statuses, policy.name())
    is_current = stamp.exists() and stamp.read_text() == state
    if not statuses or (is_current and (home.mlflow / "mlflow.db").exists()):
        return None
    try:
        problem = worker.call(_mirror, home, statuses, policy, warehouse.query(SCORED), draw)
    except worker.WorkerEnded as cause:
        return str(cause)
    if not problem:
        write_whole(stamp, state.encode())
    return problem


def _open(home: Home) -> None:
    from fraud_assets.registry.mlflow_mirror import open_client

    open_client(home).search_registered_models()
    import_module("matplotlib.figure")


def _mirror(
    home: Home,
    statuses: Mapping[int, tuple[str, str]],
    policy: ThresholdPolicy,
    scored: pl.DataFrame,
    draw: Draw,
) -> str | None:
    from fraud_assets.registry.mlflow_mirror import FAILURES, advice_on, mirror

    def charts_of(version: int) -> dict[str, str]:
        charts = draw(scored.filter(model_version=version))
        return {f"{name}.svg": svg for name, svg in charts.items()}

    try:
        mirror(home, Records(home), statuses, policy, charts_of)
    except FAILURES as failure:
        return advice_on(failure, home)
    return None
