"""The records of models: each one trained, and each verdict on whether it takes over."""

from collections.abc import Mapping, Set
from datetime import datetime
from pathlib import Path
from typing import Literal

from fraud_assets.storage.journal import Entry, Journal


class ModelEntry(Entry, frozen=True):
    """Its number is the model's version, and the model's files lie beside it."""

    as_of: datetime
    inputs_digest: str
    """Of the rows, labels, features and settings. The same inputs are not trained on twice."""
    feature_digests: dict[str, str]
    deliveries: list[int]

    def why_unusable(self, feature_digests: Mapping[str, str], withdrawn: Set[int]) -> str | None:
        if withdrawn & set(self.deliveries):
            return "it was fitted on a file that has since been forgotten"
        for name, meaning in self.feature_digests.items():
            if feature_digests.get(name) != meaning:
                change = "redefined" if name in feature_digests else "removed"
                return f"its feature {name} has since been {change}"
        return None


class Promotion(Entry, frozen=True):
    version: int
    outcome: Literal["promoted", "rejected"]
    reason: str


class ModelRecords:
    def __init__(self, folder: Path) -> None:
        self.trained = Journal(folder / "models", ModelEntry)
        self.promotions = Journal(folder / "promotions", Promotion)

    def entry(self, version: int) -> ModelEntry:
        return next(entry for entry in self.trained.entries if entry.number == version)

    def champions(self) -> list[ModelEntry]:
        """The champion, then the one before it, and so on."""
        promoted = [one.version for one in self.promotions.entries if one.outcome == "promoted"]
        return [self.entry(version) for version in dict.fromkeys(reversed(promoted))]

    def last_verdict(self, version: int) -> Promotion | None:
        return next(
            (one for one in reversed(self.promotions.entries) if one.version == version), None
        )
