"""What Dagster loads."""

import dagster as dg

from fraud_assets.assets.automation import inbox_sensor, nightly_schedule
from fraud_assets.assets.jobs import pipeline
from fraud_assets.records.home import Home

defs = dg.Definitions.merge(
    pipeline(),
    dg.Definitions(schedules=[nightly_schedule(Home.at())], sensors=[inbox_sensor]),
)
