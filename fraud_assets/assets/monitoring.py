"""Watches the data and the decisions, and draws the pages that say how they stand."""

import dagster as dg

from fraud_assets.assets.resources import WarehouseResource
from fraud_assets.assets.results import Results, page_path, results
from fraud_assets.assets.specs import EVERY_NIGHT, Check, asset_specs
from fraud_assets.monitoring.health import DESCRIPTIONS
from fraud_assets.monitoring.tables import (
    VIEWS,
    write_losses,
    write_monitoring,
    write_prevented_losses,
)
from fraud_assets.monitoring.webhook import Event
from fraud_assets.records.journal import wall_clock
from fraud_assets.registry.champions import Registry
from fraud_assets.reports.gather import read_counts, read_status

HEALTH = {
    name: Check("monitoring", name, text, is_warning=True) for name, text in DESCRIPTIONS.items()
}
STUDY_PAGES = {
    "backtest.html": "backtest",
    "leaderboard.html": "leaderboard",
    "synthetic.html": "leaderboard",
}


@dg.multi_asset(
    specs=asset_specs(
        "monitoring",
        *("daily_decisions", "daily_nulls", "drift", "null_rates", "health", *VIEWS),
        deps=["features", "alerts"],
        group="monitoring",
        page="index.html",
    ),
    check_specs=[check.spec() for check in HEALTH.values()],
    can_subset=True,
)
def monitoring(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    with warehouse.draft(context) as draft:
        tables, query = draft.warehouse, "select name from health where not passed"
        failed_before = set(tables.query(query)["name"] if tables.has("health") else ())
        health = write_monitoring(tables, Registry.of(tables, draft.records), draft.settings)
        failed = {one.name: one.message for one in health if not one.passed}
        for name in ("drift", "performance"):
            if name in failed.keys() - failed_before:
                warehouse.notify(Event(name, failed[name]))
        checks = [
            HEALTH[name].result([] if passed else [message], message, observed=observed)
            for name, passed, message, observed in health
        ]
        summary = f"needs a look: {', '.join(failed)}" if failed else "no warning"
        figures = {one.name: one.observed for one in health}
        yield from results(context, draft, summary, checks, **figures)


@dg.multi_asset(
    specs=asset_specs(
        "losses",
        "loss_details",
        "prevented_losses",
        deps=["features", "monitoring"],
        group="monitoring",
        page="losses.html",
    ),
    can_subset=True,
)
def losses(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    """Also draws the page of losses."""
    from fraud_assets.reports.losses_page import render_losses_page

    with warehouse.draft(context) as draft:
        write_losses(tables := draft.warehouse)
        months, details = tables.read("losses"), tables.read("loss_details")
        days = tables.query("select day from monitoring where caught is not null").to_series()
        prevented, counts = write_prevented_losses(tables), read_counts(tables)
        page = render_losses_page(months, details, days, prevented, counts, draft.settings)
        draft.pages["losses.html"] = page
        summary = f"{months.height} months, {months['is_complete'].sum()} complete"
        yield from results(context, draft, summary, path=page_path(draft, "losses.html"))


@dg.multi_asset(
    specs=asset_specs(
        "report",
        deps=["features", "monitoring", "breached_merchants"],
        group="monitoring",
        kinds=["python"],
        page="index.html",
        description="The overview and the model's page, which open offline.",
        freshness_policy=EVERY_NIGHT,
    )
)
def report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Results:
    from fraud_assets.reports.model_page import render_model_page
    from fraud_assets.reports.overview_page import render_overview
    from fraud_assets.reports.render import render

    with warehouse.draft(context) as draft:
        status = read_status(draft.warehouse, draft.records, draft.settings.threshold)
        overview = render_overview(status, draft.settings, wall_clock(), draft.changes)
        draft.pages |= {"index.html": overview, "model.html": render_model_page(status)}
        # Until a study has run, its pages say how to start one.
        for page, table in STUDY_PAGES.items():
            if not draft.warehouse.has(table):
                draft.pages[page] = render(page, tables=None, board=None)
        summary = str(draft.home.pages / "index.html")
        yield from results(context, draft, summary, path=page_path(draft, "index.html"))
