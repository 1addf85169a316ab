"""From a champion to alerts and the reports."""

from fraud_assets import bundled
from fraud_assets.assets.loading import features
from fraud_assets.assets.modeling import champion
from fraud_assets.assets.run import Run
from fraud_assets.assets.step import Check, Outcome, step
from fraud_assets.evaluation.health import SIGNS
from fraud_assets.nightly.scoring import all_scores, newest_alerts, score_new_rows
from fraud_assets.nightly.status import read_status
from fraud_assets.nightly.watching import watch, write_views
from fraud_assets.nightly.webhook import News
from fraud_assets.quality.schemas import check_scores
from fraud_assets.reports.export import alerts_csv
from fraud_assets.storage.journal import wall_clock

SCORES_SCHEMA = Check("schema", "Has the types and ranges of its pandera schema.", is_blocking=True)
HEALTH = {name: Check(name, description, is_warning=True) for name, description in SIGNS.items()}


@step(reads=[features, champion], checks=[SCORES_SCHEMA], kinds=["xgboost", "duckdb"])
def scores(run: Run) -> Outcome:
    new = score_new_rows(run.warehouse, run.standing, run.settings.threshold)
    rows = all_scores(run.warehouse, run.records)
    run.warehouse.write("scores", rows)
    return Outcome(
        f"{new:,} new, {rows.height:,} in all",
        [SCORES_SCHEMA.result(check_scores(rows), "Valid.", rows=rows.height)],
        {"new_scores": new},
        changes=[f"Scored {new:,} transactions."] if new else [],
    )


@step(reads=[features, scores], page="alerts.csv")
def alerts(run: Run) -> Outcome:
    """Those of the last whole day and after it are also written to reports/alerts.csv."""
    run.warehouse.build("alerts", bundled.sql("marts/alerts"))
    newest = newest_alerts(run.warehouse)
    run.pages["alerts.csv"] = alerts_csv(newest)
    summary = f"{newest.height:,} in alerts.csv, {run.warehouse.count('alerts'):,} in all"
    return Outcome(summary, metadata={"newest_day": newest.height})


@step(reads=[features, alerts], checks=list(HEALTH.values()), page="index.html")
def monitoring(run: Run) -> Outcome:
    """Also writes `drift`, `null_rates` and `health`, and the views for direct queries."""
    warehouse = run.warehouse
    was_watched = warehouse.has("health")
    known = set(warehouse.query("from health where not passed")["name"] if was_watched else ())
    signs = watch(warehouse, run.standing, run.settings)
    write_views(warehouse)
    failed = {sign.name: sign.message for sign in signs if not sign.passed}
    return Outcome(
        f"needs a look: {', '.join(failed)}" if failed else "no warning",
        [
            HEALTH[one.name].result(
                [] if one.passed else [one.message], one.message, observed=one.observed
            )
            for one in signs
        ],
        {sign.name: sign.observed for sign in signs},
        # An alarm that already stood is no news.
        news=[
            News(name, failed[name])
            for name in ("drift", "performance")
            if name in failed and name not in known
        ],
    )


@step(reads=[features, monitoring], kinds=["python"], page="index.html")
def report(run: Run) -> Outcome:
    """The overview and the model's page, which open offline."""
    from fraud_assets.reports.lab_pages import render_lab_pages
    from fraud_assets.reports.model_page import render_model_page
    from fraud_assets.reports.overview import render_overview
    from fraud_assets.reports.pages import render

    status = read_status(run.warehouse, run.records, run.settings.threshold)
    run.pages["index.html"] = render_overview(status, run.settings, wall_clock(), run.changes)
    run.pages["model.html"] = render_model_page(status)
    if not run.warehouse.has("backtest"):
        run.pages["backtest.html"] = render("backtest.html", tables=None)
    if not run.warehouse.has("leaderboard"):
        run.pages |= render_lab_pages(None)
    return Outcome(str(run.home.reports / "index.html"))
