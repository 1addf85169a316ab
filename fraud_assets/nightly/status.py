"""Gathers what the reports and the command's summary say."""

import polars as pl

from fraud_assets import bundled
from fraud_assets.evaluation.decisions import DecisionResults, newest_judged
from fraud_assets.evaluation.health import OF_THE_DATA
from fraud_assets.evaluation.metrics import Ranking
from fraud_assets.nightly.champions import HELD, Standing, load_manifest
from fraud_assets.reports.status import Counts, ModelStatus, Note, Status
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse

NEWEST_ALERTS = 10
THIS_WEEK = "where recorded_at > now()::timestamp - interval 7 day"
RECENT_REFUSALS = f"""
    from refused_files
    anti join deliveries as later
        on later.file = refused_files.file and later.recorded_at > refused_files.recorded_at
    {THIS_WEEK}
"""


def read_counts(warehouse: Warehouse) -> Counts:
    return Counts(**warehouse.read("label_counts").row(0, named=True))


def read_status(warehouse: Warehouse, records: Records, policy: ThresholdPolicy) -> Status:
    standing = Standing.of(warehouse, records)
    signs = {
        name: Note(passed, message, observed is not None)
        for name, passed, message, observed in warehouse.read("health").rows()
    }
    counts, days = read_counts(warehouse), warehouse.read("monitoring")
    return Status(
        is_built_in=records.is_built_in,
        counts=counts,
        data_notes=_file_notes(warehouse, counts)
        + [note for name, note in signs.items() if name in OF_THE_DATA],
        model_notes=_model_notes(warehouse, standing)
        + [note for name, note in signs.items() if name not in OF_THE_DATA],
        is_model_judged=signs["performance"].is_judged,
        decisions=_decisions(warehouse, days),
        verdicts=warehouse.read("champion"),
        model=_model(warehouse, standing, policy),
        days=days,
        report_delays=warehouse.query(bundled.sql("marts/report_delays"))["days"],
        alerts=warehouse.query(
            "from alerts order by day desc, score desc, transaction_id limit $n", n=NEWEST_ALERTS
        ),
    )


def _decisions(warehouse: Warehouse, days: pl.DataFrame) -> DecisionResults:
    judged = warehouse.query(
        bundled.sql("marts/judged_decisions"), days=newest_judged(days)["day"].to_list()
    )
    return DecisionResults.of(days, Ranking(judged).measure() if judged.height else None)


def _file_notes(warehouse: Warehouse, counts: Counts) -> list[Note]:
    refused = warehouse.query(RECENT_REFUSALS).tail(5).rows()
    notes = [Note(False, f"{file} was refused: {reason}") for file, _, reason in refused]
    if rejected := warehouse.value(f"select sum(rows_rejected) from deliveries {THIS_WEEK}"):
        notes.append(Note(False, f"{rejected:,} rows of this week's files are in `rejected_rows`."))
    return notes + counts.remarks()


def _model_notes(warehouse: Warehouse, standing: Standing) -> list[Note]:
    champion, models = standing.champion(), standing.records.models
    notes = [
        Note(True, f"Model {champion.number} is the champion.")
        if champion
        else Note(False, "There is no champion, so no transaction is scored.")
    ]
    outcome, message = warehouse.query("select outcome, message from candidate").row(0)
    problems = [
        standing.problem(),
        message if outcome in ("failed", "too little data") else None,
        HELD if models.is_held() else None,
    ]
    for entry in models.trained.entries[-1:]:
        status, _ = standing.statuses()[entry.number]
        if status in ("waiting", "rejected"):
            notes.append(Note(False, models.verdicts(entry.number)[-1].message))
    return notes + [Note(False, problem) for problem in problems if problem]


def _model(warehouse: Warehouse, standing: Standing, policy: ThresholdPolicy) -> ModelStatus | None:
    """The champion's results or, where there is none, the candidate's."""
    summary, champion = warehouse.read("evaluation"), standing.champion()
    is_other = pl.col("model_version") != (champion.number if champion else 0)
    for metrics in summary.drop_nulls("model_version").sort(is_other).rows(named=True):
        if entry := standing.records.models.entry(metrics["model_version"]):
            model = load_manifest(standing.records, entry.number, policy)
            return ModelStatus(
                is_champion=entry == champion,
                metrics=metrics,
                comparison=summary,
                scored=warehouse.query(
                    bundled.sql("marts/evaluated_rows"),
                    version=entry.number,
                    as_of=metrics["as_of"],
                ),
                training=model.training,
                importances=[
                    (name, entry.features[name].description, share)
                    for name, share in model.importances.items()
                ],
                method=model.recipe.name(),
                threshold=model.threshold,
                policy=model.policy.name(),
                settings=entry.settings,
                code_version=entry.code_version,
                files=len(entry.deliveries),
            )
    return None
