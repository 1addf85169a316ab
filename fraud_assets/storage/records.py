"""All that a home keeps. Every table can be rebuilt from it."""

from fraud_assets.storage.decisions import DecisionRecords
from fraud_assets.storage.deliveries import DeliveryRecords
from fraud_assets.storage.home import Home
from fraud_assets.storage.models import ModelRecords
from fraud_assets.storage.verdicts import VerdictRecords


class Records:
    def __init__(self, home: Home) -> None:
        self.is_built_in = home.built_in.exists() and not home.has_own_data
        self.folder = home.built_in / "records" if self.is_built_in else home.records
        self.deliveries = DeliveryRecords(self.folder)
        self.models = ModelRecords(self.folder)
        self.decisions = DecisionRecords(self.folder)
        self.verdicts = VerdictRecords(self.folder)
