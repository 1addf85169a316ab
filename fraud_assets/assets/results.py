"""Tells Dagster what a step has built."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from fraud_assets.assets.resources import progress
from fraud_assets.assets.specs import rounded, table_metadata
from fraud_assets.base.errors import FraudError
from fraud_assets.warehouse.draft import Draft

Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]


def results(
    context: dg.AssetExecutionContext,
    draft: Draft,
    summary: str,
    checks: Sequence[dg.AssetCheckResult] = (),
    **figures: Any,
) -> Results:
    """Yields each asset of the step, and its checks. A failed blocking check stops the run."""
    step, keys = context.op_def.name, list(context.assets_def.asset_deps)
    selected = {key.name for key in context.selected_asset_check_keys}
    shown = [one for one in checks if one.check_name in selected]
    specs = context.assets_def.check_specs_by_output_name.values()
    blocking = {spec.name for spec in specs if spec.blocking}
    if causes := [
        one.description for one in checks if one.check_name in blocking and not one.passed
    ]:
        yield from shown
        raise FraudError(f"A blocking check stopped {step}: {' '.join(map(str, causes))}")
    draft.mark_built({key.path[-1] for key in keys})
    for key in keys:
        metadata = table_metadata(draft.warehouse, key.path[-1])
        if key == keys[0]:
            metadata |= {"summary": summary, **rounded(figures)}
        if key in context.selected_asset_keys:
            yield dg.MaterializeResult(asset_key=key, metadata=metadata)
        else:
            # A step writes all of its tables, whichever of them were asked for.
            context.log_event(dg.AssetMaterialization(key, metadata=metadata))
    yield from shown
    has_failed = any(
        not one.passed and one.severity == dg.AssetCheckSeverity.ERROR for one in shown
    )
    progress.info(summary, extra={"step": step, "has_failed": has_failed})


def page_path(draft: Draft, name: str) -> dg.MetadataValue[Any]:
    return dg.MetadataValue.path(draft.home.pages / name)
