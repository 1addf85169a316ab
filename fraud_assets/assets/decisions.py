"""From a champion to alerts and the report."""

import dagster as dg

from fraud_assets import bundled
from fraud_assets.assets.loading import features
from fraud_assets.assets.modeling import champion
from fraud_assets.assets.run import Run
from fraud_assets.assets.step import Check, Outcome, step
from fraud_assets.nightly.scoring import all_scores, score_new_rows
from fraud_assets.nightly.status import read_status
from fraud_assets.quality.schemas import check_scores

SCORES_SCHEMA = Check("schema", "Has the types and ranges of its pandera schema.", is_blocking=True)


@step(reads=[features, champion], checks=[SCORES_SCHEMA], kinds=["xgboost", "duckdb"])
def scores(run: Run) -> Outcome:
    new = score_new_rows(run.warehouse, run.records)
    rows = all_scores(run.warehouse, run.records)
    run.warehouse.write("scores", rows)
    valid = SCORES_SCHEMA.result(check_scores(rows), "Valid.", rows=rows.height)
    return Outcome(f"{new:,} new, {rows.height:,} in all", [valid], {"new_scores": new})


@step(reads=[features, scores])
def alerts(run: Run) -> Outcome:
    run.warehouse.build("alerts", bundled.sql("marts/alerts"))
    return Outcome(f"{run.warehouse.count('alerts'):,} alerts")


@step(reads=[features, alerts])
def monitoring(run: Run) -> Outcome:
    run.warehouse.build("monitoring", bundled.sql("marts/monitoring"))
    return Outcome(f"{run.warehouse.count('monitoring'):,} days")


@step(reads=[features, monitoring], kinds=["python"])
def report(run: Run) -> Outcome:
    """reports/index.html: the data, the model and the newest alerts. It opens offline."""
    from fraud_assets.reports.overview import render_overview

    run.pages["index.html"] = render_overview(read_status(run.warehouse, run.records))
    path = run.home.reports / "index.html"
    return Outcome(str(path), metadata={"report": dg.MetadataValue.path(path)})
