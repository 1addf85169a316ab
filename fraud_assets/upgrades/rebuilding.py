"""Builds the tables that models rest on anew, so that every command works after an upgrade."""

from contextlib import closing
from pathlib import Path

import duckdb

from fraud_assets import bundled
from fraud_assets.features.rows import QUERIES, parse_queries
from fraud_assets.ingest import raw
from fraud_assets.ingest.layouts import settings_of
from fraud_assets.nightly.champions import Standing
from fraud_assets.nightly.cleaning import write_cleaned
from fraud_assets.nightly.featuring import write_features, write_training_set
from fraud_assets.nightly.fingerprints import STAMPED, Fingerprints
from fraud_assets.nightly.judging import evaluate_contenders
from fraud_assets.nightly.labelling import write_labels
from fraud_assets.nightly.rows import label_times
from fraud_assets.nightly.scoring import all_scores
from fraud_assets.nightly.watching import watch, write_views
from fraud_assets.settings import Settings
from fraud_assets.storage import generations
from fraud_assets.storage.home import Home
from fraud_assets.storage.records import Records
from fraud_assets.storage.warehouse import Warehouse


def rebuild_tables(home: Home) -> list[Path]:
    """Loads no file and trains no model. Returns the old warehouses that the user wrote to."""
    if not (generations.last_original(home) or Records(home).models.trained.entries):
        return []
    draft, _ = generations.start_draft(home)
    try:
        _rebuild(home, draft)
    except (duckdb.IOException, duckdb.SerializationException):
        # Format 1 had no checksums, so a damaged warehouse shows only when it is read.
        generations.discard_draft(home)
        draft.parent.mkdir(parents=True)
        _rebuild(home, draft)
    return generations.publish(home, {})


def _rebuild(home: Home, draft: Path) -> None:
    settings = settings_of(home, records := Records(home))
    deliveries = records.deliveries
    with closing(Warehouse(draft)) as warehouse:
        warehouse.drop("built_from", "last_load")
        raw.write_transactions(warehouse, deliveries, None)
        raw.write_labels(warehouse, deliveries, records.verdicts.table(), None)
        write_cleaned(warehouse, settings, raw.extra_comments(deliveries), None)
        write_labels(warehouse, settings, None)
        queries = parse_queries(bundled.texts(QUERIES, home.root))
        scratch = generations.draft_folder(home)
        built = write_features(warehouse, queries, settings, home.root, scratch, None)
        write_training_set(warehouse)
        if warehouse.has("monitoring"):
            warehouse.write("scores", all_scores(warehouse, records))
            warehouse.build("alerts", bundled.sql("marts/alerts"))
            write_views(warehouse)
            _rewrite_results(warehouse, Standing.of(warehouse, records), settings)
        fingerprints = Fingerprints.at(home.root, settings, deliveries.in_force(), warehouse)
        # Features that fail their checks stay out of date, and the next run says why.
        failed = {"features", "training_set"} if built.leaks or built.violations else set()
        for table in STAMPED - failed:
            warehouse.set_fingerprint(table, fingerprints.of(table))
        warehouse.connection.execute("checkpoint")


def _rewrite_results(warehouse: Warehouse, standing: Standing, settings: Settings) -> None:
    """The pages read columns of these that an earlier format lacks."""
    summary, scored = evaluate_contenders(warehouse, standing, settings, label_times(warehouse))
    warehouse.write("evaluation", summary)
    warehouse.write("evaluation_scores", scored)
    warehouse.write("champion", standing.history())
    watch(warehouse, standing, settings)
