"""The step that publishes a run's tables and pages, all at once.

It is declared as a check of each of them, because Dagster adds checks to any selection of assets.
So whatever a user materializes, this step follows, and only if all of it has succeeded.
"""

from collections.abc import Iterator

import dagster as dg

from fraud_assets.assets import (
    cleaning,
    decisions,
    features,
    ingestion,
    investigations,
    monitoring,
    training,
)
from fraud_assets.assets.discarding import OUTSIDE_THE_DRAFT, PUBLISH_STEP, PUBLISHED_CHECK
from fraud_assets.assets.resources import WarehouseResource

NIGHTLY_ASSETS = dg.load_assets_from_modules(
    [ingestion, cleaning, features, training, decisions, investigations, monitoring]
)
SPECS = [
    dg.AssetCheckSpec(PUBLISHED_CHECK, asset=key, description="Users can query or open this.")
    for step in NIGHTLY_ASSETS
    if isinstance(step, dg.AssetsDefinition)
    for key in step.asset_deps
    if key.path[-1] not in OUTSIDE_THE_DRAFT
]


# The priority lets the steps outside the draft finish first, while the run holds the home.
@dg.multi_asset_check(
    name=PUBLISH_STEP, specs=SPECS, can_subset=True, op_tags={"dagster/priority": -1}
)
def publish(
    context: dg.AssetCheckExecutionContext, warehouse: WarehouseResource
) -> Iterator[dg.AssetCheckResult]:
    checks = sorted(context.selected_asset_check_keys)
    with warehouse.draft() as draft:
        draft.require({check.asset_key.path[-1] for check in checks} - {"report"})
        warehouse.publish()
    for check in checks:
        yield dg.AssetCheckResult(asset_key=check.asset_key, check_name=check.name, passed=True)
