"""Keeps track of the champion, and promotes and rolls back models."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from fraud_assets.base.errors import FraudError
from fraud_assets.features.table import feature_digests
from fraud_assets.features.wording import Wording
from fraud_assets.modeling.model import Model
from fraud_assets.modeling.windows import Window
from fraud_assets.records.models import TWIN, ModelEntry, Promotion
from fraud_assets.records.records import Records
from fraud_assets.settings import ThresholdPolicy
from fraud_assets.warehouse.tables import Warehouse

HELD = "A rollback holds: no model is promoted until you run `fraud promote VERSION`."


def load_model(
    records: Records, version: int, policy: ThresholdPolicy | None = None, prefix: str = ""
) -> Model:
    """Loads a model. Without a policy, it keeps the threshold that it was fitted with."""
    journal = records.models.trained
    if entry := records.models.entry(version):
        journal.verify(entry)
    try:
        return Model.load(journal.folder_of(version), policy, prefix)
    except (OSError, ValueError):
        raise journal.damaged(version, "one of its files is missing or cut short") from None


def wordings_of(entry: ModelEntry) -> dict[str, Wording]:
    """Returns the words for a model's features as they were, since a feature may be gone by now."""
    return {
        name: Wording(one.description, **one.words).completed(name)
        for name, one in entry.features.items()
    }


def load_as_of(
    records: Records, entry: ModelEntry, moment: datetime, policy: ThresholdPolicy
) -> Model:
    """Loads the model or, if it has seen the rows from that moment on, its twin."""
    has_seen = entry.twin_as_of and entry.as_of > moment
    return load_model(records, entry.number, policy, TWIN if has_seen else "")


@dataclass(frozen=True)
class Registry:
    """Tells which models can score, given today's features and deliveries."""

    records: Records
    feature_digests: dict[str, str]

    @classmethod
    def of(cls, warehouse: Warehouse, records: Records) -> "Registry":
        return cls(records, feature_digests(warehouse))

    def why_unusable(self, entry: ModelEntry) -> str | None:
        withdrawn = self.records.deliveries.withdrawn_positions()
        return entry.why_unusable(self.feature_digests, withdrawn)

    def usable_champions(self) -> list[ModelEntry]:
        """Returns the champion and the former champions that can still score, newest first."""
        return [entry for entry in self.records.models.champions() if not self.why_unusable(entry)]

    def periods(self) -> Iterator[tuple[ModelEntry, Window]]:
        """Yields the period that each champion scores: from its `as_of` until the next one's."""
        end = datetime.max
        for entry in self.usable_champions():
            if entry.as_of < end:
                yield entry, Window(entry.as_of, end)
                end = entry.as_of

    def champion(self) -> ModelEntry | None:
        champions = self.records.models.champions()
        return next((entry for entry in champions if not self.why_unusable(entry)), None)

    def why_champion_unusable(self) -> str | None:
        """Returns why the last promoted model can no longer score, or None if it still can."""
        for entry in self.records.models.champions()[:1]:
            if cause := self.why_unusable(entry):
                return f"Model {entry.number} can no longer score: {cause}."
        return None

    def retired_metrics(self) -> dict[str, float]:
        """Returns how the last promoted model once tested, if it can no longer score."""
        models = self.records.models
        retired = filter(self.why_unusable, models.champions()[:1])
        tests = (one.metrics for entry in retired for one in models.outcomes(entry.number))
        return next(filter(None, tests), {})

    def statuses(self) -> dict[int, tuple[str, str]]:
        """Returns each version's status and the reason for it."""
        usable = [entry.number for entry in self.usable_champions()]
        promotions = self.records.models.promotions.entries
        last_outcomes = {one.version: one for one in promotions}
        parents = {one.stand_in: one.number for one in self.records.models.trained.entries}

        def why_rolled_back(promotion: Promotion) -> str:
            later = (one for one in promotions if one.number > promotion.number)
            return next((one for one in later if one.outcome == "restored"), promotion).reason

        def status(entry: ModelEntry) -> tuple[str, str]:
            if cause := self.why_unusable(entry):
                return "unusable", cause
            if not (promotion := last_outcomes.get(entry.number)):
                if parent := parents.get(entry.number):
                    return (
                        "stand-in",
                        f"it is the twin of model {parent}, for the days that this has seen",
                    )
                return "candidate", "it has not been judged yet"
            if promotion.outcome in ("rejected", "waiting"):
                return promotion.outcome, promotion.reason
            if entry.number not in usable:
                return "rolled back", why_rolled_back(promotion)
            return "champion" if entry.number == usable[0] else "former champion", promotion.reason

        return {entry.number: status(entry) for entry in self.records.models.trained.entries}

    def promote(self, version: int, person: str, why: str | None) -> str:
        """Promotes a model by a person's choice, which skips the gate and ends any hold."""
        if not (entry := self.records.models.entry(version)):
            raise FraudError(f"There is no model {version}. `fraud models` lists them.")
        if cause := self.why_unusable(entry):
            raise FraudError(
                f"Model {version} cannot be promoted: {cause}. `fraud run` trains anew."
            )
        self.put_stand_in_first(entry)
        reason = f"promoted by {person}" + (f": {why}" if why else "")
        self.records.models.promotions.append(
            Promotion(
                version=version, outcome="promoted", reason=reason, by_person=True, person=person
            )
        )
        return f"Model {version} is the champion."

    def put_stand_in_first(self, entry: ModelEntry) -> None:
        """Promotes the model's stand-in, which scores the days that the model has seen."""
        models, champion = self.records.models, self.champion()
        stand_in = models.entry(entry.stand_in or 0)
        if stand_in and not (champion and champion.as_of >= stand_in.as_of):
            reason = f"it is the twin of model {entry.number}, for the days that this has seen"
            models.promotions.append(
                Promotion(version=stand_in.number, outcome="promoted", reason=reason)
            )

    def roll_back(self, person: str, why: str | None) -> str:
        champions, champion = self.records.models.champions(), self.champion()
        earlier = champions[champions.index(champion) + 1 :] if champion else champions[1:]
        # A stand-in came with the same night's data and recipe, and so would undo little.
        stand_ins = {one.stand_in for one in champions}
        earlier = [one for one in earlier if one.number not in stand_ins] or earlier
        if not earlier:
            raise FraudError(
                "There is no earlier champion to go back to. `fraud models` lists all."
            )
        version = earlier[0].number
        if cause := self.why_unusable(earlier[0]):
            raise FraudError(f"The rollback to model {version} is refused: {cause}.")
        reason = f"{person} rolled back to model {version}" + (f": {why}" if why else "")
        self.records.models.promotions.append(
            Promotion(
                version=version, outcome="restored", reason=reason, by_person=True, person=person
            )
        )
        return f"Model {version} is the champion again. {HELD}"

    def history(self) -> pl.DataFrame:
        champion, models = self.champion(), self.records.models
        in_force = models.outcomes(champion.number)[-1] if champion else None
        columns = {
            "model_version": pl.Int32(),
            "outcome": pl.String(),
            "reason": pl.String(),
            "by_person": pl.Boolean(),
            "is_champion": pl.Boolean(),
            "recorded_at": pl.Datetime("us"),
            "person": pl.String(),
        }
        outcomes = [
            one.model_dump() | {"model_version": one.version, "is_champion": one == in_force}
            for one in models.promotions.entries
        ]
        return pl.DataFrame(outcomes, columns)
