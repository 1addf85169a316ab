"""Takes back what Dagster shows of tables that a failed or stopped run never published."""

from contextlib import ExitStack, closing, suppress

import dagster as dg

from fraud_assets.assets.specs import table_metadata
from fraud_assets.base.errors import FraudError
from fraud_assets.records.home import Home
from fraud_assets.warehouse.tables import Warehouse

PUBLISH_STEP, PUBLISHED_CHECK = "publish", "published"
OUTSIDE_THE_DRAFT = {"registry", "backtest", "backtest_scores", "leaderboard"}
"""MLflow is no part of the warehouse, and a study reports its tables only once it has published."""
DISCARDED = (
    "Discarded: run {} ended before it had published. Any files, models, promotions and scores "
    "that it recorded still stand, and the next run puts them in the tables. "
)


def report_discarded(instance: dg.DagsterInstance, run_id: str, home: Home) -> None:
    """Shows each such table again as users can query it or, if they cannot, as never built."""
    kinds = {dg.DagsterEventType.ASSET_MATERIALIZATION, dg.DagsterEventType.STEP_SUCCESS}
    events = [entry.get_dagster_event() for entry in instance.all_logs(run_id, of_type=kinds)]
    if any(event.is_step_success and event.step_key == PUBLISH_STEP for event in events):
        return
    with ExitStack() as opened:
        published = None
        with suppress(FraudError):
            published = opened.enter_context(closing(Warehouse.published(home)))
        for key in filter(None, (event.asset_key for event in events)):
            latest, name = instance.get_latest_materialization_event(key), key.path[-1]
            if name in OUTSIDE_THE_DRAFT or not latest or latest.run_id != run_id:
                continue
            note = DISCARDED.format(run_id[:8])
            metadata = table_metadata(published, name) if published else {}
            if metadata or (name == "report" and (home.pages / "index.html").exists()):
                note += "This is what was published before it."
                restated = dg.AssetMaterialization(key, note, metadata | {"summary": note})
                instance.report_runless_asset_event(restated)
            else:
                instance.wipe_assets([key])
            check = dg.AssetCheckEvaluation(key, PUBLISHED_CHECK, passed=False, description=note)
            instance.report_runless_asset_event(check)
