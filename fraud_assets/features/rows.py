"""Runs the row features of sql/features/, and proves that each sees only its own row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile

import duckdb
import polars as pl

from fraud_assets.base.columns import Row
from fraud_assets.base.database import connect, identifier
from fraud_assets.base.digest import digest
from fraud_assets.base.errors import FraudError
from fraud_assets.base.schema import OUTCOME_COLUMNS, TRANSACTION_FIELDS
from fraud_assets.features.feature import Definition
from fraud_assets.features.frame_query import FrameQuery
from fraud_assets.features.meaning import sources_of, split_select
from fraud_assets.features.syntax import Node, columns_in, parsed, walk
from fraud_assets.features.wording import Wording
from fraud_assets.settings import Settings

TABLE = "cleaned_transactions"
SQL_TYPES = {
    "money": "decimal(18, 3)",
    "number": "double",
    "flag": "boolean",
    "date": "date",
    "month": "date",
}
OPTIONAL_INPUTS = {
    name: SQL_TYPES.get(field.kind, "text")
    for name, field in TRANSACTION_FIELDS.items()
    if field.kind != "secret" and name not in ("is_fraud", *OUTCOME_COLUMNS)
}
HIDDEN_COLUMNS = (*OUTCOME_COLUMNS, "reverses_id")
"""No row feature may read these. A reversal's match may be a later row of the same second."""
ROWS_TRIED_ALONE = 5


class RowQuery:
    """Runs one SQL file. Its database holds only the transactions, so it cannot read labels."""

    def __init__(self, name: str, text: str) -> None:
        self.file = f"sql/features/{name}.sql"
        self.text = text
        self.connection = connect()
        try:
            self.tree = parsed(self.connection, text)
        except ValueError as error:
            raise FraudError(f"Fix {self.file}: {error}.") from None
        self.items = {_name_of(item): item for item in self.tree.get("select_list", [])}
        for name in sorted(columns_in(self.tree).intersection(OUTCOME_COLUMNS)):
            raise FraudError(
                f"Fix {self.file}: {name} is not known yet when a payment is scored, so it cannot "
                "be a feature. History features count the declines of earlier attempts."
            )
        self._bound_to: object = None

    def run(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns `transaction_id` and the features whose input columns are present."""
        with self._bound_for(rows, "from given") as query:
            return query.run(rows)

    def rows(self, rows: pl.DataFrame, cleaning: str) -> list[Row]:
        """Does the same for a request. `cleaning` is the SQL that cleans the `given` rows."""
        with self._bound_for(rows, cleaning) as query:
            return query.rows(rows)

    @contextmanager
    def _bound_for(self, rows: pl.DataFrame, cleaning: str) -> Iterator[FrameQuery]:
        try:
            if self._bound_to != (shape := (rows.columns, rows.dtypes, cleaning)):
                self._query, self._bound_to = self._bound(rows.clear(), cleaning), shape
            yield self._query
        except duckdb.Error as error:
            raise FraudError(f"Fix {self.file}: {error}") from None

    def _bound(self, no_rows: pl.DataFrame, cleaning: str) -> FrameQuery:
        self.connection.register("given", no_rows.to_arrow())
        columns = self.connection.sql(cleaning).columns
        absent = {name: kind for name, kind in OPTIONAL_INPUTS.items() if name not in columns}
        nulls = "".join(f", null::{kind} as {identifier(name)}" for name, kind in absent.items())
        cleaned = f"select *{nulls} from ({cleaning})"
        self.connection.execute(f"create or replace view {TABLE} as {cleaned}")
        result = self.connection.sql(self.text)
        kept = [name for name in result.columns if not self.inputs(name) & absent.keys()]
        if len(set(result.columns)) < len(result.columns) or "transaction_id" not in kept:
            raise FraudError(f"Fix {self.file}: select transaction_id, and each name once.")
        dtypes = result.limit(0).pl().schema
        items = ", ".join(self._as_model_input(name, dtypes[name]) for name in kept)
        select = f"select {items} from ({result.sql_query()})"
        # A name with its schema means the view, which reads only a registered frame.
        names_schema = any(node.get("schema_name") for node in walk(self.tree))
        query = f"with {TABLE} as ({cleaned}) {select}"
        return FrameQuery(self.connection, query, may_prepare=not names_schema)

    def definition(self, name: str, settings: Settings) -> Definition:
        inputs = self.inputs(name)
        items, rest = split_select(self.text)
        wording: object = [items, rest]
        if name in self.items and len(items) == len(self.items):
            # A feature keeps its meaning when another is added beside it, or changed.
            by_name = dict(zip(self.items, items, strict=True))
            wording = [[by_name.get(one) for one in sorted({name} | inputs)], rest]
        return Definition(
            name,
            "row",
            self._wording(name).completed(name),
            digest(wording, sources_of(inputs, settings)),
            grows=any(OPTIONAL_INPUTS.get(column) == "date" for column in inputs),
        )

    def looks_at_other_rows(self, transactions: pl.DataFrame, features: pl.DataFrame) -> list[str]:
        """Names the features that use a window, or whose value differs on a row alone."""
        windowed = [name for name, item in self.items.items() if _has_window(item)]
        for place in range(0, features.height, max(features.height // ROWS_TRIED_ALONE, 1)):
            row = features[place]
            alone = self.run(
                transactions.filter(pl.col("transaction_id") == row["transaction_id"][0])
            )
            windowed += [
                name
                for name in row.columns
                if name not in alone.columns or not alone[name].equals(row[name])
            ]
        if windowed:
            return [f"{name} in {self.file}" for name in dict.fromkeys(windowed)]
        reads = Counter(
            node["table_name"].lower()
            for node in walk(self.tree)
            if node.get("type") == "BASE_TABLE"
        )
        return [self.file] if _has_window(self.tree) or max(reads.values(), default=0) > 1 else []

    def _wording(self, name: str) -> Wording:
        """Reads the comment above a column: a sentence, and lines such as `-- unit: money`."""
        starts = [
            node["query_location"]
            for node in walk(self.items.get(name))
            if "query_location" in node
        ]
        before = self.text.encode()[: min(starts, default=0)].decode(errors="ignore")
        above = before.split("\n")[:-1]
        comments = takewhile(lambda line: line.startswith("--"), map(str.strip, reversed(above)))
        says, details = [], {}
        for line in (line.strip("- ") for line in reversed(list(comments))):
            label, _, text = line.partition(": ")
            if label in ("title", "unit", "if not", "if missing"):
                details[label.replace(" ", "_")] = text
            else:
                says.append(line)
        return Wording(" ".join(says) or name.replace("_", " "), **details)

    def inputs(self, name: str) -> set[str]:
        """Returns the columns that a feature reads, directly or through other features."""
        found: set[str] = set()
        pending = {name}
        while pending:
            read = columns_in(self.items.get(pending.pop(), {}))
            pending |= read - found
            found |= read
        return found

    def _as_model_input(self, name: str, dtype: pl.DataType) -> str:
        if isinstance(dtype, pl.Decimal | pl.Int128):
            return f"{identifier(name)}::double as {identifier(name)}"
        if isinstance(dtype, pl.Enum | pl.Categorical):
            return f"{identifier(name)}::text as {identifier(name)}"
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.String)):
            raise FraudError(f"Fix {self.file}: {name} must be a number, a boolean or text.")
        return identifier(name)


def parse_queries(texts: Mapping[str, str]) -> list[RowQuery]:
    return [RowQuery(name, text) for name, text in texts.items()]


def _name_of(item: Node) -> str:
    return str(item["alias"] or item.get("column_names", [""])[-1])


def _has_window(tree: Node) -> bool:
    return any(node.get("class") == "WINDOW" for node in walk(tree))
