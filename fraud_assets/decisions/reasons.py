"""Says in words why a transaction got its score."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fraud_assets.modeling.model import Model

REASONS = 3
NO_REASONS = pl.Series("reasons", [None], pl.List(pl.String))


def decide(model: Model, rows: pl.DataFrame, descriptions: Mapping[str, str]) -> pl.DataFrame:
    """Returns each row's `score` and `is_alert`, and the `reasons` of the alerts."""
    scores = model.score(rows)
    given = NO_REASONS.new_from_index(0, rows.height)
    if (is_alert := scores["is_alert"]).any():
        places = pl.select(pl.when(is_alert).then(is_alert.cum_sum() - 1)).to_series()
        given = reasons(model, rows.filter(is_alert), descriptions).gather(places)
    return scores.hstack([given])


def reasons(model: Model, rows: pl.DataFrame, descriptions: Mapping[str, str]) -> pl.Series:
    """Describes, for each row, the features that raised its score most."""
    if rows.is_empty():
        return pl.Series("reasons", dtype=pl.List(pl.String))
    names = model.features
    leading = np.argsort(-model.contributions(rows), kind="stable")[:, :REASONS]
    sentences = [
        [_sentence(descriptions[names[place]], values[place]) for place in places]
        for places, values in zip(leading, rows.select(names).iter_rows(), strict=True)
    ]
    return pl.Series("reasons", sentences, dtype=pl.List(pl.String))


def _sentence(description: str, value: object) -> str:
    if value is None:
        return f"no value for: {description.replace('{}', '…')}"
    if "{}" in description:
        return description.replace("{}", _spelt(value))
    return f"{description}: {_spelt(value)}"


def _spelt(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    if value.is_integer():
        return f"{value:,.0f}"
    if abs(value) >= 20:
        return f"{value:,.2f}"
    return f"{value:.1f}" if abs(value) >= 1 else f"{value:.2g}"
