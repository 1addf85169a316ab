"""Records each trained model, and each outcome of the gate."""

from collections.abc import Mapping, Set
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from fraud_assets.records.journal import Entry, Journal

TWIN = "twin."
"""The files of a model's twin lie beside the model's own, and have this prefix."""
KEPT_CANDIDATES = 5
"""This many of the newest models that were never promoted are kept."""


class FeatureRecord(BaseModel, frozen=True):
    description: str
    digest: str
    is_float: bool
    words: dict[str, str] = {}
    """This has the rest of its wording, such as its title and unit."""


class ModelEntry(Entry, frozen=True):
    """The entry's number is the model's version, and its folder holds the model's files."""

    as_of: datetime
    inputs_digest: str
    """This digests the rows, labels, features, settings and code, so none are trained on twice."""
    features: dict[str, FeatureRecord]
    deliveries: list[int]
    settings: dict[str, Any]
    code_version: str
    twin_as_of: datetime | None = None
    """The twin is the same recipe fitted as of this time, which leaves labelled days to test on."""
    twin_digest: str | None = None
    """This digests the code, the settings and the files that the twin was fitted on."""
    stand_in: int | None = None
    """The twin has this version if no fresh champion could score the days the model has seen."""
    doubt: str | None = None
    """This says why the model's new labels look spoiled, if they do."""

    def why_unusable(self, feature_digests: Mapping[str, str], withdrawn: Set[int]) -> str | None:
        if withdrawn and not withdrawn.isdisjoint(self.deliveries):
            return "it was fitted on a file that has since been forgotten"
        for name, feature in self.features.items():
            if feature_digests.get(name) != feature.digest:
                change = "redefined" if name in feature_digests else "removed"
                return f"its feature {name} has since been {change}"
        return None


class Promotion(Entry, frozen=True):
    version: int
    outcome: Literal["promoted", "rejected", "waiting", "restored"]
    """A `waiting` model passed the gate and needs a person. A rollback's target is `restored`."""
    reason: str
    by_person: bool = False
    person: str | None = None
    metrics: dict[str, float] = Field(default_factory=dict)

    @property
    def message(self) -> str:
        if self.outcome == "waiting":
            return f"Model {self.version} waits for `fraud promote {self.version}`: {self.reason}."
        return f"Model {self.version} was {self.outcome}: {self.reason}."


class ModelRecords:
    def __init__(self, folder: Path) -> None:
        self.trained = Journal(
            folder / "models", ModelEntry, "the champion before it then stands in"
        )
        self.promotions = Journal(
            folder / "promotions", Promotion, "`fraud models` then shows which model is in charge"
        )

    def entry(self, version: int) -> ModelEntry | None:
        return next((entry for entry in self.trained.entries if entry.number == version), None)

    def champions(self) -> list[ModelEntry]:
        """Returns the champion and then those before it, without any that were rolled back."""
        # The versions are the keys, oldest first: a dictionary finds one among years of nights.
        line: dict[int, None] = {}
        for one in self.promotions.entries:
            if one.outcome == "promoted":
                line.pop(one.version, None)
                line[one.version] = None
            elif one.outcome == "restored":
                older = list(line)[: list(line).index(one.version)] if one.version in line else []
                line = dict.fromkeys([*older, one.version])
        entries = {entry.number: entry for entry in self.trained.entries}
        return [entries[version] for version in reversed(line) if version in entries]

    def is_held(self) -> bool:
        """Returns whether a rollback is in force, so that only a person may promote."""
        by_people = [one.outcome for one in self.promotions.entries if one.by_person]
        return by_people[-1:] == ["restored"]

    def last_rejection(self) -> str | None:
        """Returns the message of the gate's newest outcome, if that is a rejection."""
        newest = self.promotions.entries[-1:]
        return next((one.message for one in newest if one.outcome == "rejected"), None)

    def outcomes(self, version: int) -> list[Promotion]:
        return [one for one in self.promotions.entries if one.version == version]

    def ever_promoted(self) -> set[int]:
        return {one.version for one in self.promotions.entries if one.outcome == "promoted"}

    def prune(self) -> None:
        promoted = self.ever_promoted()
        others = [entry for entry in self.trained.entries if entry.number not in promoted]
        for entry in others[:-KEPT_CANDIDATES]:
            self.trained.remove(entry)
