"""What Dagster loads."""

import dagster as dg

from fraud_assets.assets.jobs import nightly_schedule, pipeline
from fraud_assets.storage.home import Home

defs = dg.Definitions.merge(pipeline(), dg.Definitions(schedules=[nightly_schedule(Home.at())]))
