"""Lets MLflow resolve `fraud-home:` artifact URIs, which are relative to its database.

MLflow's own URIs are absolute paths, which break when a home is moved and, worse, keep pointing
at the original when it is copied.
"""

from pathlib import Path
from urllib.parse import unquote

from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

SCHEME = "fraud-home:/"
SQLITE = "sqlite:///"


class HomeArtifacts(LocalArtifactRepository):
    def __init__(
        self, artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
    ) -> None:
        import mlflow

        database = registry_uri or tracking_uri or mlflow.get_registry_uri()
        home = Path(unquote(database.removeprefix(SQLITE))).absolute().parent
        super().__init__(
            (home / artifact_uri.removeprefix(SCHEME)).as_uri(), tracking_uri, registry_uri
        )
