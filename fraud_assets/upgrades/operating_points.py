"""Lets the models of format 1 follow a new threshold policy, as later ones do."""

from contextlib import closing
from datetime import datetime, timedelta

from fraud_assets.modeling.model import MANIFEST, POINTS
from fraud_assets.modeling.thresholds import WEEK, operating_points
from fraud_assets.modeling.training_rows import training_rows
from fraud_assets.modeling.windows import INSTANT, IS_COVERED, Window, label_at
from fraud_assets.records.home import Home
from fraud_assets.records.journal import Files
from fraud_assets.records.records import Records
from fraud_assets.registry.champions import Registry, load_model
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.warehouse import clock
from fraud_assets.warehouse.tables import Warehouse

MEASURED = timedelta(days=28)


def add_operating_points(home: Home) -> None:
    """Scores the labelled weeks after each model's training, since format 1 kept no predictions."""
    records = Records(home)
    if not (entries := list(records.models.trained.entries)):
        return
    with closing(Warehouse.published(home)) as warehouse:
        registry = Registry.of(warehouse, records)
        end = max(clock.now(warehouse), datetime.min + WEEK) + INSTANT
        week = training_rows(warehouse, Window(end - WEEK, end), end - WEEK)
        for entry in entries:
            chosen = entry.settings.keys() & ThresholdPolicy.model_fields.keys()
            policy = ThresholdPolicy(**{name: entry.settings[name] for name in chosen})
            model = load_model(records, entry.number).but(policy=policy)
            files: Files = {MANIFEST: model.files()[MANIFEST]}
            if not registry.why_unusable(entry):
                start = model.manifest.training.train_until + INSTANT
                later = training_rows(warehouse, Window(start, start + MEASURED), start)
                later = later.with_columns(label_at(clock.now(warehouse)))
                later = later.filter(IS_COVERED).drop_nulls("is_fraud")
                if later["is_fraud"].any():
                    scored = (one.with_columns(model.score(one)) for one in (later, week))
                    files = {**files, POINTS: operating_points(*scored)}
            records.models.trained.rewrite(entry, files)
