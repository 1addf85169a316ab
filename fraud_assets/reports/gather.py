"""Gathers from the warehouse and the records what the pages and a run's summary say."""

from datetime import datetime, time

import polars as pl

from fraud_assets.base import bundled
from fraud_assets.modeling.model import Manifest
from fraud_assets.modeling.training_rows import drawn_from, drawn_rows
from fraud_assets.monitoring.health import DATA_CHECKS
from fraud_assets.monitoring.outcomes import DecisionResults, newest_judged
from fraud_assets.quality.profile import profile_columns
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import HELD, Registry, wordings_of
from fraud_assets.reports.status import Counts, DataStatus, ModelStatus, Note, Status
from fraud_assets.review.attacks.grouping import describe_attack
from fraud_assets.review.breaches.tables import describe_breach
from fraud_assets.settings import Settings, ThresholdPolicy
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.built_until import ZONE_SLACK
from fraud_assets.warehouse.tables import Warehouse
from fraud_assets.warehouse.views import from_start

NEWEST_ALERTS = 10
THIS_WEEK = "where recorded_at > now()::timestamp - interval 7 day"
RECENT_REFUSALS = f"""
    from refused_files
    anti join deliveries as later
        on later.file = refused_files.file and later.recorded_at > refused_files.recorded_at
    {THIS_WEEK}
"""
WEEKS_ATTACKS = (
    "from attacks where ended_at + interval 7 day > $now order by ended_at desc limit 10"
)
RANGES = """
    select {
        'distinct': count(distinct columns($names)),
        'smallest': min(columns($names)),
        'largest': max(columns($names))
    }
    from cleaned_transactions where occurred_at >= $start
"""


def read_counts(warehouse: Warehouse) -> Counts:
    return Counts(**warehouse.read("label_counts").row(0, named=True))


def read_data_status(warehouse: Warehouse, records: Records, settings: Settings) -> DataStatus:
    sources = [
        column.model_dump()
        for delivery in records.deliveries.in_force("transactions")
        for column in delivery.source_columns
    ]
    # With every file forgotten there are no sources, and the query needs a column.
    mapped = {"amount", *(one["stored_as"] for one in sources)}
    stored = mapped & warehouse.comments("cleaned_transactions").keys()
    start = drawn_from(warehouse)
    return DataStatus(
        counts=read_counts(warehouse),
        start=start,
        columns=profile_columns(
            sources, warehouse.query(RANGES, names=sorted(stored), start=start)
        ),
        rows=drawn_rows(warehouse, start).with_columns(pl.col(pl.Decimal).cast(pl.Float64)),
        repeat_gaps=warehouse.query(bundled.sql("marts/repeat_gaps"), start=start)["seconds"],
        settings=settings,
        deliveries=warehouse.read("deliveries"),
    )


def read_status(warehouse: Warehouse, records: Records, policy: ThresholdPolicy) -> Status:
    registry = Registry.of(warehouse, records)
    health = {
        name: Note(passed, message, observed is not None)
        for name, passed, message, observed in warehouse.read("health").rows()
    }
    counts, days = read_counts(warehouse), warehouse.read("monitoring")
    return Status(
        is_built_in=records.is_built_in,
        counts=counts,
        data_notes=_file_notes(warehouse, counts)
        + [note for name, note in health.items() if name in DATA_CHECKS],
        model_notes=_model_notes(warehouse, registry)
        + [note for name, note in health.items() if name not in DATA_CHECKS],
        is_model_judged=health["performance"].is_judged,
        decisions=_decisions(warehouse, days),
        promotions=warehouse.read("champion"),
        model=_model(warehouse, registry, policy),
        days=days,
        investigations=_investigations(warehouse),
        report_delays=warehouse.query(bundled.sql("marts/report_delays"))["days"],
        alerts=warehouse.query(
            "from alerts order by day desc, score desc, transaction_id limit $n", n=NEWEST_ALERTS
        ),
    )


def _decisions(warehouse: Warehouse, days: pl.DataFrame) -> DecisionResults:
    newest = newest_judged(days)["day"].to_list()
    start = datetime.combine(min(newest), time.min) - ZONE_SLACK if newest else datetime.max
    select = from_start(bundled.sql("marts/judged_decisions"))
    return DecisionResults.of(days, warehouse.query(select, days=newest, start=start))


def _investigations(warehouse: Warehouse) -> list[str]:
    attacks = warehouse.query(WEEKS_ATTACKS, now=clock.now(warehouse)).rows(named=True)
    breaches = warehouse.read("breached_merchants").rows(named=True)
    return [*map(describe_breach, breaches), *map(describe_attack, attacks)]


def _file_notes(warehouse: Warehouse, counts: Counts) -> list[Note]:
    refused = warehouse.query(RECENT_REFUSALS).tail(5).rows()
    notes = [Note(False, f"{file} was refused: {reason}") for file, _, reason in refused]
    if rejected := warehouse.value(f"select sum(rows_rejected) from deliveries {THIS_WEEK}"):
        notes.append(Note(False, f"{rejected:,} rows of this week's files are in `rejected_rows`."))
    return notes + counts.remarks()


def _model_notes(warehouse: Warehouse, registry: Registry) -> list[Note]:
    champion, models = registry.champion(), registry.records.models
    notes = [
        Note(True, f"Model {champion.number} is the champion.")
        if champion
        else Note(False, "There is no champion, so no transaction is scored.")
    ]
    outcome, message = warehouse.query("select outcome, message from candidate").row(0)
    problems = [
        registry.why_champion_unusable(),
        message if outcome in ("failed", "too little data") else None,
        HELD if models.is_held() else None,
    ]
    for entry in models.trained.entries[-1:]:
        status, _ = registry.statuses()[entry.number]
        if status in ("waiting", "rejected"):
            notes.append(Note(False, models.outcomes(entry.number)[-1].message))
    return notes + [Note(False, problem) for problem in problems if problem]


def _model(warehouse: Warehouse, registry: Registry, policy: ThresholdPolicy) -> ModelStatus | None:
    """Returns the champion's results or, where there is no champion, the candidate's."""
    summary, champion = warehouse.read("evaluation"), registry.champion()
    models = registry.records.models
    is_other = pl.col("model_version") != (champion.number if champion else 0)
    for metrics in summary.drop_nulls("model_version").sort(is_other).rows(named=True):
        if entry := models.entry(metrics["model_version"]):
            model = Manifest.load(models.trained.folder_of(entry.number), policy)
            wordings = wordings_of(entry)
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
                    (name, wordings[name], share) for name, share in model.importances.items()
                ],
                method=model.recipe.name(),
                threshold=model.threshold,
                policy=model.policy.name(),
                settings=entry.settings,
                code_version=entry.code_version,
                files=len(entry.deliveries),
            )
    return None
