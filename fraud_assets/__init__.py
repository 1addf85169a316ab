"""An open card-fraud data platform."""

import os
import warnings

# These libraries phone home unless told otherwise before they are imported.
os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "true"

# Threads of XGBoost and NumPy otherwise spin while they wait, which is slow on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("KERAS_BACKEND", "jax")

# The quality libraries import Spark wherever it is installed, and it complains of their pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
