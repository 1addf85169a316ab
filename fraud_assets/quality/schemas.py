"""Checks the features and the scores with pandera. Each check returns what is wrong."""

import re
from collections.abc import Callable
from typing import Any

import polars as pl

from fraud_assets.settings.policy import ACTIONS


def check_features(features: pl.DataFrame) -> list[str]:
    import pandera.polars as pa

    columns = {
        "transaction_id": _id_column(),
        "occurred_at": pa.Column(pl.Datetime("us")),
        "is_night": pa.Column(pl.Boolean),
        "is_weekend": pa.Column(pl.Boolean),
    }
    is_finite = _whole_column(lambda values: values.is_finite().all(), "is finite")
    for name, dtype in features.schema.items():
        if re.fullmatch(r"card_count_\d+[dh]", name):
            columns[name] = pa.Column(checks=pa.Check.ge(1), nullable=True)
        elif re.fullmatch(r"merchant_known_count_\d+d", name):
            columns[name] = pa.Column(checks=pa.Check.ge(0), nullable=True)
        elif re.fullmatch(r"merchant_fraud_rate_\d+d", name):
            columns[name] = pa.Column(checks=pa.Check.in_range(0, 1), nullable=True)
        elif dtype.is_float():
            columns[name] = pa.Column(checks=is_finite, nullable=True)
    has_no_label = pa.Check(
        lambda data: "is_fraud" not in data.lazyframe.collect_schema(), name="has no is_fraud"
    )
    return _violations(pa.DataFrameSchema(columns, checks=has_no_label), features)


def check_scores(scores: pl.DataFrame) -> list[str]:
    import pandera.polars as pa

    by_a_model = _whole_column(
        lambda score: (score.is_null() == pl.col("model_version").is_null()).all(),
        "is there just where a model decided",
    )
    columns = {
        "transaction_id": _id_column(),
        "score": pa.Column(pl.Float64, [pa.Check.in_range(0, 1), by_a_model], nullable=True),
        "is_alert": pa.Column(pl.Boolean),
        "model_version": pa.Column(pl.Int32, pa.Check.ge(1), nullable=True),
        "action": pa.Column(pl.String, pa.Check.isin(ACTIONS)),
    }
    return _violations(pa.DataFrameSchema(columns), scores)


def _id_column() -> Any:
    import pandera.polars as pa

    # This takes a third of the time of `unique=True`, which also finds the rows that repeat.
    return pa.Column(pl.String, _whole_column(lambda ids: ids.n_unique() == pl.len(), "is unique"))


def _whole_column(holds: Callable[[pl.Expr], pl.Expr], name: str) -> Any:
    import pandera.polars as pa

    return pa.Check(
        lambda data: (
            data.lazyframe.select(holds(pl.col(data.key))).collect(engine="in-memory").item()
        ),
        name=name,
    )


def _violations(schema: Any, rows: pl.DataFrame) -> list[str]:
    from pandera.errors import SchemaErrors

    try:
        schema.validate(rows, lazy=True)
    except SchemaErrors as errors:
        counts = errors.failure_cases.group_by("column", "check", maintain_order=True).len()
        return [
            f"{column or 'the table'} fails `{check}` ({n:,}×)"
            for column, check, n in counts.rows()
        ]
    return []
