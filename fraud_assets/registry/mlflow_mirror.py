"""Mirrors the records in MLflow. The records are the truth, so the mirror can be deleted."""

import logging
import os
import shutil
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from filelock import FileLock
from mlflow.entities import Param
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema
from sqlalchemy.exc import SQLAlchemyError

from fraud_assets.modeling.estimators import ESTIMATORS
from fraud_assets.modeling.model import Manifest
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home
from fraud_assets.records.models import ModelEntry, Promotion
from fraud_assets.records.records import Records
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.settings.recipe import Recipe

NAME, ALIAS = "fraud", "champion"
ARTIFACTS = "fraud-home:/artifacts"
EXPERIMENT_KIND = "custom_model_development"
VERSION_TAG = "model_version"
FAILURES = (MlflowException, SQLAlchemyError)

# A pooled connection would outlive a database that is replaced, and write to the old one.
os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
logging.getLogger("mlflow").setLevel(logging.ERROR)
# An example would copy a customer's row into the registry.
warnings.filterwarnings("ignore", ".*An input example was not provided")


def advice_on(failure: Exception, home: Home) -> str:
    cause = str(failure).partition("\n")[0]
    return f"MLflow could not be updated: {cause} Delete {home.mlflow} to have it rebuilt."


def mirror(
    home: Home,
    records: Records,
    statuses: Mapping[int, tuple[str, str]],
    policy: ThresholdPolicy,
    charts_of: Callable[[int], Mapping[str, str]],
) -> None:
    """Updates MLflow's model versions. `statuses` has each model's status and its reason."""
    client = open_client(home)
    found = client.search_model_versions(f"name = '{NAME}'")
    mirrored = {int(one.tags[VERSION_TAG]): one for one in found if VERSION_TAG in one.tags}
    for number in mirrored.keys() - statuses.keys():
        client.delete_model_version(NAME, mirrored[number].version)
        client.delete_run(str(mirrored[number].run_id))
        shutil.rmtree(home.mlflow / "artifacts" / str(mirrored[number].run_id), ignore_errors=True)
    for entry in records.models.trained.entries:
        if entry.number not in mirrored:
            mirrored[entry.number] = _register(client, home, records, entry)
        made = mirrored[entry.number]
        status, reason = statuses[entry.number]
        if (made.tags.get("status"), made.tags.get("reason")) != (status, reason):
            outcomes = records.models.outcomes(entry.number)
            _log_results(client, str(made.run_id), outcomes, partial(charts_of, entry.number))
            client.set_model_version_tag(NAME, made.version, "reason", reason)
            client.set_model_version_tag(NAME, made.version, "status", status)
    champions = [number for number, (status, _) in statuses.items() if status == "champion"]
    if champions:
        threshold = Manifest.load(records.models.trained.folder_of(champions[0]), policy).threshold
        _set_threshold(client, home, str(mirrored[champions[0]].run_id), threshold)
        client.set_registered_model_alias(NAME, ALIAS, mirrored[champions[0]].version)
    else:
        client.delete_registered_model_alias(NAME, ALIAS)


def open_client(home: Home) -> mlflow.MlflowClient:
    database = home.mlflow / "mlflow.db"
    # A night and a comparison may both find that there is none yet.
    with FileLock(home.root / ".mlflow.lock"):
        if not database.exists():
            _create(home, database)
    return _open(database)


def _create(home: Home, database: Path) -> None:
    """Sets up the database aside and then moves it in, since MLflow cannot resume a set-up."""
    home.mlflow.mkdir(exist_ok=True)
    home.mlflow_stamp.unlink(missing_ok=True)
    for cut_off in home.mlflow.glob(".*"):
        shutil.rmtree(cut_off, ignore_errors=True)
    with TemporaryDirectory(dir=home.mlflow, prefix=".") as folder:
        client = _open(draft := Path(folder, database.name))
        client.create_experiment(NAME, ARTIFACTS, {"mlflow.experimentKind": EXPERIMENT_KIND})
        client.create_registered_model(NAME, description="Gives the probability of fraud.")
        draft.replace(database)


def parameters_of(recipe: Recipe) -> dict[str, object]:
    defaults = [one.parameters for name, one in ESTIMATORS.items() if name == recipe.estimator]
    parts = {name: one for name, one in recipe.choices().items() if name != "parameters"}
    return {**parts, **(defaults[0] if defaults else {}), **recipe.parameters}


def _open(database: Path) -> mlflow.MlflowClient:
    uri = "sqlite:///" + str(database).replace("%", "%25").replace("?", "%3F")
    return mlflow.MlflowClient(uri, uri)


def _register(
    client: mlflow.MlflowClient, home: Home, records: Records, entry: ModelEntry
) -> ModelVersion:
    folder = records.models.trained.folder_of(entry.number)
    manifest = Manifest.load(folder)
    experiment = client.get_experiment_by_name(NAME)
    assert experiment, "it is created with the database"
    tags = {VERSION_TAG: str(entry.number), "code_version": entry.code_version}
    run = client.create_run(
        experiment.experiment_id, run_name=f"model {entry.number}", tags=tags
    ).info
    parameters = entry.settings | manifest.training.model_dump() | parameters_of(manifest.recipe)
    parameters |= manifest.policy.model_dump(exclude_none=True)
    client.log_batch(run.run_id, params=[Param(name, str(one)) for name, one in parameters.items()])
    client.log_metric(run.run_id, "threshold", manifest.threshold)

    artifacts = home.mlflow / "artifacts" / run.run_id / "artifacts"
    mlflow.pyfunc.save_model(
        str(artifacts / "model"),
        loader_module="fraud_assets.modeling.serving",
        data_path=str(folder),
        signature=_signature(entry),
        pip_requirements=[f"fraud-assets=={version('fraud-assets')}"],
        metadata={"threshold": manifest.threshold},
    )
    seen = {
        str(one.position): {"file": one.file, "sha256": one.sha256}
        for one in records.deliveries.accepted.entries
        if one.position in entry.deliveries
    }
    client.log_dict(run.run_id, seen, "deliveries.json")
    client.set_terminated(run.run_id)

    # MLflow counts versions itself. After a rebuild, the pruned ones' numbers have to be used up.
    while True:
        made = client.create_model_version(NAME, f"{run.artifact_uri}/model", run.run_id, tags)
        if int(made.version) >= entry.number:
            return made
        client.delete_model_version(NAME, made.version)


def _set_threshold(client: mlflow.MlflowClient, home: Home, run_id: str, threshold: float) -> None:
    """Updates the logged threshold, since the policy may have changed after the model's fit."""
    path = home.mlflow / "artifacts" / run_id / "artifacts/model/MLmodel"
    if (model := mlflow.models.Model.load(path)).metadata != {"threshold": threshold}:
        model.metadata = {"threshold": threshold}
        write_whole(path, model.to_yaml().encode())
        client.log_metric(run_id, "threshold", threshold)


def _log_results(
    client: mlflow.MlflowClient,
    run_id: str,
    outcomes: list[Promotion],
    charts: Callable[[], Mapping[str, str]],
) -> None:
    """Logs the results of the model's first evaluation. A later one does not replace them."""
    if "average_precision" not in client.get_run(run_id).data.metrics:
        for promotion in outcomes[:1]:
            for name, value in promotion.metrics.items():
                client.log_metric(run_id, name, value)
        for name, svg in charts().items():
            client.log_text(run_id, svg, name)


def _signature(entry: ModelEntry) -> ModelSignature:
    """Types all but floats as `Any`, since MLflow's other types refuse missing values."""
    inputs = [
        ColSpec("double" if one.is_float else AnyType(), name)
        for name, one in entry.features.items()
    ]
    return ModelSignature(Schema([*inputs]), Schema([ColSpec("double")]))
