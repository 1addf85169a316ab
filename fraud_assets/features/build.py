"""Puts the row features, the history features and the extra columns into one table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.features.catalogue import ALWAYS_THERE, Catalogue
from fraud_assets.features.feature import Definition
from fraud_assets.features.history import history_features
from fraud_assets.features.probe import history_definitions
from fraud_assets.features.rows import HIDDEN_COLUMNS, RowQuery
from fraud_assets.features.wording import Wording
from fraud_assets.settings import Settings
from fraud_assets.settings.mistakes import BadSetting

NOT_ROW_FOR_ROW = "Fix {}: it must give one row for each transaction."
# The views and the fitting use these names beside the features.
RESERVED = (
    "transaction_id",
    "occurred_at",
    "card_id",
    "day",
    "is_fraud",
    "known_at",
    "earlier_labels",
    "is_covered",
    "fraud_reported_at",
    "awaits_reports",
    "control_weight",
    "label_certainty",
    "is_first_fraud",
    "weight",
    "deliveries",
    "labels",
    "sequence",
    "delivery",
    "merchant_id",
    "score",
    "is_alert",
    "reasons",
    "model_version",
)


@dataclass(frozen=True)
class Features:
    table: pl.DataFrame
    definitions: list[Definition]
    leaks: list[str]
    """These SQL features look at other rows, and so could see the future."""


def build_features(
    transactions: pl.DataFrame,
    labels: pl.DataFrame,
    queries: Sequence[RowQuery],
    settings: Settings,
) -> Features:
    """Builds every feature in memory. `transactions` are cleaned, and in (time, id) order."""
    empty = [name for name in ALWAYS_THERE if not transactions[name].count()]
    catalogue = Catalogue.of(settings, transactions.schema, empty)
    history = history_features(catalogue, transactions, labels)
    defined = history_definitions(catalogue, settings)
    return assemble(transactions.drop(empty), history, defined, queries, settings)


def assemble(
    transactions: pl.DataFrame,
    history: pl.DataFrame,
    defined: Mapping[str, Definition],
    queries: Sequence[RowQuery],
    settings: Settings,
) -> Features:
    """Puts the row features and the extra columns beside the history features, row for row."""
    transactions = as_when_scored(transactions)
    ids = transactions.select("transaction_id")
    columns = {"transaction_id": ids.to_series(), "occurred_at": transactions["occurred_at"]}
    definitions: list[Definition] = []
    leaks: list[str] = []

    def add(column: pl.Series, definition: Definition, source: str) -> None:
        if (name := definition.name).lower() in {*RESERVED, *map(str.lower, columns)}:
            if name in settings.features:
                raise BadSetting(f"features.{name}", f"the name {name} is taken. Choose another")
            raise FraudError(f"Fix {source}: the name {name} is taken. Choose another.")
        columns[name] = column
        definitions.append(definition)

    for query in queries:
        features = query.run(transactions)
        leaks += query.looks_at_other_rows(transactions, features)
        for column in _aligned(features, ids, query.file):
            add(column, query.definition(column.name, settings), query.file)
    for column in history:
        add(column, defined[column.name], "sql/features/")
    for extra, name in extra_features(transactions.columns, list(columns), settings).items():
        wording = Wording(f"{extra} is {{}}", if_missing=f"{extra} is empty").completed(extra)
        meaning = digest(extra, transactions[extra].dtype.is_numeric())
        add(transactions[extra], Definition(name, "extra", wording, meaning), "`extra`")
    return Features(pl.DataFrame(columns), definitions, leaks)


def as_when_scored(transactions: pl.DataFrame) -> pl.DataFrame:
    """Hides from a row's features whatever comes of its own response, or of later rows."""
    known = transactions.with_columns(is_multi_swipe="repeats_purchase")
    return known.drop(HIDDEN_COLUMNS, strict=False)


def extra_features(
    columns: Sequence[str], taken: Sequence[str], settings: Settings
) -> dict[str, str]:
    """Maps each extra column to its name as a feature."""
    return {
        extra: f"extra_{extra}" if extra in (*RESERVED, *taken) else extra
        for extra in filter(settings.transactions.is_extra, columns)
    }


def _aligned(features: pl.DataFrame, ids: pl.DataFrame, file: str) -> pl.DataFrame:
    if not (own := features["transaction_id"]).equals(ids.to_series()):
        if not own.sort().equals(ids.to_series().sort()):
            raise FraudError(NOT_ROW_FOR_ROW.format(file))
        features = ids.join(features, on="transaction_id", maintain_order="left")
    return features.drop("transaction_id")
