"""Rebuilds the tables that models rest on, so that every command works after an upgrade."""

from contextlib import closing
from pathlib import Path

import duckdb

from fraud_assets.decisions.alerts import write_alerts
from fraud_assets.decisions.scores import write_scores
from fraud_assets.features.table import write_features, write_training_set
from fraud_assets.monitoring.tables import write_losses, write_monitoring, write_prevented_losses
from fraud_assets.records.home import Home
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry
from fraud_assets.registry.promotion import write_evaluation
from fraud_assets.review.attacks.finding import write_attacks
from fraud_assets.review.breaches.tables import write_breaches
from fraud_assets.warehouse import generations, raw
from fraud_assets.warehouse.cleaning import write_cleaned
from fraud_assets.warehouse.draft import Draft
from fraud_assets.warehouse.fingerprints import STAMPED
from fraud_assets.warehouse.labels import write_labels


def rebuild_tables(home: Home) -> list[Path]:
    """Rebuilds without loading or training, and returns old warehouses that the user wrote to."""
    if not (generations.last_original(home) or Records(home).models.trained.entries):
        return []
    try:
        return _rebuild(Draft(home))
    except (duckdb.IOException, duckdb.SerializationException):
        # Format 1 had no checksums, so a damaged warehouse shows only when it is read.
        return _rebuild(Draft(home, is_empty=True))


def _rebuild(draft: Draft) -> list[Path]:
    home, records, settings = draft.home, draft.records, draft.settings
    with closing(draft.warehouse) as warehouse:
        warehouse.drop("built_from", "last_load")
        draft.write_raw_tables()
        write_cleaned(warehouse, settings, raw.extra_comments(records.deliveries), None)
        write_labels(warehouse, settings, None)
        built = write_features(warehouse, settings, home.root, generations.draft_folder(home), None)
        write_training_set(warehouse)
        if warehouse.has("monitoring"):
            # The pages read columns of these that an earlier format lacks.
            registry = Registry.of(warehouse, records)
            write_evaluation(warehouse, registry, settings)
            warehouse.write("champion", registry.history())
            write_scores(warehouse, records)
            write_alerts(warehouse)
            write_attacks(warehouse)
            write_breaches(warehouse)
            write_monitoring(warehouse, registry, settings)
            write_losses(warehouse)
            write_prevented_losses(warehouse)
        # Features that fail their checks stay out of date, and the next run says why.
        failed = {"features", "training_set"} if built.leaks or built.violations else set()
        draft.mark_built(STAMPED - failed)
        return draft.publish()
