"""Describes our tables and checks to Dagster."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import dagster as dg

from fraud_assets.assets.environment import PAGES_URL
from fraud_assets.warehouse.fingerprints import code_digest
from fraud_assets.warehouse.tables import TABLES, Warehouse

EVERY_NIGHT = dg.FreshnessPolicy.time_window(timedelta(hours=50), timedelta(hours=26))
"""It warns after one night without a run, and fails after two."""


def asset_specs(
    name: str,
    *by_products: str,
    group: str,
    deps: Sequence[str] = (),
    kinds: Sequence[str] = ("duckdb",),
    page: str | None = None,
    **more: Any,
) -> list[dg.AssetSpec]:
    """Describes a step's main asset, and the further tables that the step writes with it."""
    shared: dict[str, Any] = {"group_name": group, "code_version": code_digest(name)}
    # A browser follows no link from Dagster to a file, so `fraud ui` serves the pages.
    url = os.environ.get(PAGES_URL)
    links = {"page": dg.MetadataValue.url(f"{url}/{page}")} if url and page else {}
    main = {"description": TABLES.get(name, {}).get("about"), "kinds": set(kinds), **more}
    return [
        dg.AssetSpec(name, deps=deps, metadata=links, **shared, **main),
        *(
            dg.AssetSpec(table, deps=[name], description=TABLES[table]["about"], **shared)
            for table in by_products
        ),
    ]


def table_metadata(warehouse: Warehouse, table: str) -> dict[str, Any]:
    if not (columns := [dg.TableColumn(*column) for column in warehouse.columns(table)]):
        return {}
    metadata: dict[str, Any] = {"dagster/column_schema": dg.TableSchema(columns)}
    # Counting a view would run it.
    if not warehouse.is_view(counted := TABLES[table].get("rows_of", table)):
        metadata["dagster/row_count"] = warehouse.count(counted)
    return metadata


@dataclass(frozen=True)
class Check:
    asset: str
    name: str
    description: str
    is_blocking: bool = False
    is_warning: bool = False

    def spec(self) -> dg.AssetCheckSpec:
        return dg.AssetCheckSpec(
            self.name, asset=self.asset, description=self.description, blocking=self.is_blocking
        )

    def result(self, problems: Sequence[str], otherwise: str, **seen: Any) -> dg.AssetCheckResult:
        """The check passes if there are no problems."""
        return dg.AssetCheckResult(
            asset_key=self.asset,
            check_name=self.name,
            passed=not problems,
            severity=dg.AssetCheckSeverity.WARN if self.is_warning else dg.AssetCheckSeverity.ERROR,
            description="\n".join(problems) or otherwise,
            metadata=rounded(seen),
        )

    def counts_agree(self, found: int, expected: int) -> dg.AssetCheckResult:
        problems = [f"{found:,} rows, where there should be {expected:,}."] * (found != expected)
        return self.result(problems, f"{found:,} rows, as expected.", rows=found, expected=expected)


def rounded(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: round(one, 3) if isinstance(one, float) else one for name, one in figures.items()}
