"""Tells what is out of date. Each table and model declares its inputs here, and nowhere else."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl
from pydantic_core import to_jsonable_python

from fraud_assets.base import bundled
from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.records.deliveries import Delivery
from fraud_assets.settings import Settings
from fraud_assets.warehouse.tables import NOT_BUILT, NOTHING_LOADED, Warehouse


class Inputs(NamedTuple):
    upstream: Sequence[str] = ()
    records: Sequence[Literal["deliveries", "verdicts"]] = ()
    settings: Sequence[str] = ()
    code: Sequence[str] = ()
    """These are patterns of files in the package, or under sql/."""
    libraries: Sequence[str] = ()


_STORING = (
    "base/schema.py",
    "base/database.py",
    "warehouse/tables.*",
    "warehouse/built_until.py",
    "warehouse/views.py",
)
_CLEANING = (
    "answered",
    "cleaned_transactions",
    "clearings",
    "matches",
    "*_movements",
    "raw_payments",
    "related_rows",
    "first_relinked",
)
_FITTING = ("modeling/**/*.py", "sql/marts/thinned_rows.sql")
INPUTS = {
    "deliveries": Inputs(
        records=["deliveries"], code=["warehouse/raw.py", *_STORING], libraries=["duckdb", "polars"]
    ),
    "raw_transactions": Inputs(["deliveries"]),
    "raw_labels": Inputs(["deliveries"], records=["verdicts"]),
    "cleaned_transactions": Inputs(
        ["raw_transactions"],
        settings=["timezone", "multi_swipe_window"],
        code=[
            "warehouse/cleaning.py",
            "warehouse/rematching.py",
            *(f"sql/cleaned/{name}.sql" for name in _CLEANING),
        ],
    ),
    "labels": Inputs(
        ["raw_labels", "cleaned_transactions"],
        settings=["label_delay", "labels.reports_from"],
        code=[
            "warehouse/labels.py",
            "warehouse/time_span.py",
            "sql/cleaned/*",
            "sql/marts/*label*",
        ],
    ),
    "profile": Inputs(code=["quality/profile.py", "reports/data_*.py"]),
    "features": Inputs(
        ["cleaned_transactions", "labels"],
        settings=["transactions", "engine", "entities", "features"],
        code=["features/*.py", bundled.ROW_FEATURES],
    ),
    "training_set": Inputs(["features", "labels"], code=["sql/marts/training_set.sql"]),
    "candidate": Inputs(
        ["training_set"], settings=["train_days", "model"], code=["registry/training.py", *_FITTING]
    ),
    "evaluation": Inputs(code=["evaluation/contenders.py", "evaluation/metrics.py"]),
    "champion": Inputs(code=["registry/gate.py", "registry/promotion.py"]),
    "registry": Inputs(code=["registry/mlflow_*.py"], libraries=["mlflow"]),
    "scores": Inputs(
        code=[
            "decisions/batch.py",
            "decisions/scores.py",
            "records/decisions.py",
            "decisions/reasons.py",
            "decisions/policy/actions.py",
        ]
    ),
    "alerts": Inputs(code=["decisions/alerts.py", "sql/marts/alerts.sql"]),
    "attacks": Inputs(
        code=["review/attacks/*.py", "sql/review/ledger.sql", "sql/review/*attempts.sql"]
    ),
    "breached_merchants": Inputs(code=["review/breaches/*.py", "sql/review/breach*.sql"]),
    "monitoring": Inputs(code=["monitoring/*.py", "sql/marts/*"]),
    "losses": Inputs(
        code=["sql/marts/loss*.sql", "monitoring/control.py", "reports/losses_page.py"]
    ),
    "report": Inputs(code=["reports/*.py", "reports/templates/*.*"]),
    "backtest": Inputs(["training_set"], code=["evaluation/*.py", *_FITTING]),
    "leaderboard": Inputs(["training_set"], code=["evaluation/*.py", "lab/*.py", *_FITTING]),
}
LOADED = frozenset(("raw_transactions", "raw_labels", "cleaned_transactions", "labels", "features"))
"""A night rebuilds only the newest rows of these tables."""
STAMPED = LOADED | {"training_set"}
"""The table `built_from` has the fingerprints of these, and nothing is built on a stale one."""


def code_digest(name: str, home: Path | None = None) -> str:
    """Hashes an asset's code and library versions, with the home's SQL features if it is given."""
    texts = [
        bundled.texts(pattern, home if pattern == bundled.ROW_FEATURES else None)
        if pattern.startswith("sql/")
        else [path.read_bytes() for path in sorted(bundled.PACKAGE.glob(pattern))]
        for pattern in INPUTS[name].code
    ]
    return digest(texts, list(map(version, INPUTS[name].libraries)))


@dataclass(frozen=True)
class Fingerprints:
    home: Path
    settings: Settings
    deliveries: Sequence[Delivery]
    verdicts: pl.DataFrame

    @classmethod
    def at(
        cls, home: Path, settings: Settings, deliveries: Sequence[Delivery], warehouse: Warehouse
    ) -> "Fingerprints":
        """Analysts give verdicts all day, so only those that have been loaded count."""
        verdicts = warehouse.read("verdicts") if warehouse.has("verdicts") else pl.DataFrame()
        return cls(home, settings, deliveries, verdicts)

    def of(self, name: str) -> str:
        """Returns a fingerprint that changes with any input, however far upstream."""
        records = {
            "deliveries": [(one.number, one.recorded_at) for one in self.deliveries],
            "verdicts": self.verdicts.rows(),
        }
        read = {kind for one in _with_upstream(name) for kind in INPUTS[one].records}
        return digest(self.of_method(name), {kind: records[kind] for kind in read})

    def of_method(self, name: str) -> str:
        """Hashes only code and settings, since a model reads just the records known by its time."""
        inputs = {}
        for one in _with_upstream(name):
            values = [attrgetter(setting)(self.settings) for setting in INPUTS[one].settings]
            inputs[one] = [code_digest(one, self.home), list(map(to_jsonable_python, values))]
        return digest(inputs)

    def is_current(self, table: str, warehouse: Warehouse) -> bool:
        return warehouse.fingerprint_of(table) == self.of(table)

    def require(self, tables: Set[str], warehouse: Warehouse) -> None:
        """Raises unless each of the tables is there, and up to date."""
        if missing := sorted(table for table in tables if not warehouse.has(table)):
            is_empty = not warehouse.has("raw_transactions")
            raise FraudError(NOTHING_LOADED if is_empty else NOT_BUILT.format(missing[0]))
        for table in sorted(STAMPED & tables):
            if not self.is_current(table, warehouse):
                raise FraudError(
                    f"{table} predates the loaded files, the settings or the code. "
                    "Run `fraud run` first."
                )


def _with_upstream(name: str) -> set[str]:
    return {name}.union(*map(_with_upstream, INPUTS[name].upstream))
