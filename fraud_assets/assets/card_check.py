"""Says on every run that the records hold card data, until they are purged."""

import dagster as dg

from fraud_assets.assets.step import Check
from fraud_assets.purging.finding import find_card_data
from fraud_assets.storage.records import Records

# It only warns, since stopping the nights would take nothing out of the records.
NO_CARD_DATA = Check(
    "no_card_data", "The records hold no card number and no track data.", is_warning=True
)
MOST_PLACES_SHOWN = 10
REMEDY = (
    "This home holds card data. Stop the service and `fraud ui`, and run `fraud purge`. It keeps "
    "every transaction, and rebuilds the warehouse without any tables that you added."
)


def result(records: Records) -> dg.AssetCheckResult:
    places = find_card_data(records)
    problems = [REMEDY, *places[:MOST_PLACES_SHOWN]] if places else []
    return NO_CARD_DATA.result(problems, "None was found.", places=len(places))
