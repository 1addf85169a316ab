"""An open card-fraud data platform."""

import os

# These libraries phone home unless told otherwise before they are imported.
os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "true"
