"""Points Dagster's own commands at this project and at the home's one run history.

fraud_assets.pth calls this as Python starts, since `dagster asset materialize` reads no project
file in time. Nothing here may import Dagster, or anything else that is slow.
"""

import os
from pathlib import Path

from fraud_assets.base import bundled
from fraud_assets.records.durable import write_whole
from fraud_assets.records.home import Home

DEFINITIONS = "fraud_assets.definitions"
PAGES_URL = "FRAUD_PAGES_URL"
"""In this variable, `fraud ui` tells the definitions where it serves the pages."""
INSTANCE_SETTINGS = b"""\
telemetry:
  enabled: false
# The home's lock makes runs take turns. A limit here would let killed runs, which stay "started"
# in the history, hold up the schedule for ever.
concurrency:
  runs:
    max_concurrent_runs: -1
nux:
  enabled: false
# Capturing each step's output would cost a process per step. Steps log events instead.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""
OWN_TARGET = ("-f", "--python-file", "-m", "--module-name", "--package-name")
OWN_CONFIG = ("-c", "--config", "--config-json")


def dagster_home(home: Home) -> Path:
    """The home's own, unless the user runs a Dagster instance of theirs."""
    if theirs := os.environ.get("DAGSTER_HOME"):
        return Path(theirs).expanduser()
    home.dagster.mkdir(parents=True, exist_ok=True)
    if not (settings := home.dagster / "dagster.yaml").exists():
        write_whole(settings, INSTANCE_SETTINGS)
    return home.dagster


def prepare_dagster_command(arguments: list[str]) -> None:
    if Path.cwd() != bundled.ROOT.resolve():
        return
    os.environ["DAGSTER_HOME"] = str(dagster_home(Home.at()))
    options = {argument.partition("=")[0] for argument in arguments[2:]}
    if options.isdisjoint(OWN_TARGET):
        os.environ.setdefault("DAGSTER_CLI_ASSET_MATERIALIZE_MODULE_NAME", DEFINITIONS)
        os.environ.setdefault("DAGSTER_CLI_ASSET_LIST_MODULE_NAME", DEFINITIONS)
    if options.isdisjoint(OWN_CONFIG):
        # Without the debug lines, each step's one-line result can be seen.
        quiet = '{"loggers": {"console": {"config": {"log_level": "INFO"}}}}'
        os.environ.setdefault("DAGSTER_CLI_ASSET_MATERIALIZE_CONFIG_JSON", quiet)
