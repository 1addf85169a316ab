"""Fits models that read a card's last transactions. They are only compared, and never stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fraud_assets.base.columns import Rows
from fraud_assets.base.errors import FraudError
from fraud_assets.modeling.blend import Blend, without_dropped
from fraud_assets.modeling.examples import Floats
from fraud_assets.modeling.member import SLICE_ROWS, Member, fit_member, treated_examples
from fraud_assets.settings.recipe import Parameters, Recipe

if TYPE_CHECKING:
    from fraud_assets.modeling.estimators.neural import Network

LENGTH = 8
STEP_FEATURES = (
    "amount",
    "hour",
    "is_card_present",
    "card_hours_since_last",
    "amount_to_usual",
    "amount_to_usual_in_category",
    "is_first_time_at_merchant",
    "km_from_usual_place",
    "merchant_fraud_rate_7d",
)
PARAMETERS: Parameters = {"units": 32, "steps": 600, "learning_rate": 0.01}


def with_sequences(
    rows: pl.DataFrame, history: pl.DataFrame, features: Sequence[str]
) -> pl.DataFrame:
    """Adds `sequence`: the card's last transactions, ending with the row's own.

    `history` holds the rows, in (time, id) order. A step also says how far back it lies.
    """
    if not history["card_id"].count():
        raise FraudError("A sequence model needs cards, and this data has none.")
    if history["weight"].max() != 1:
        raise FraudError("A sequence model needs every row in memory. Give fewer --train-days.")
    names = [name for name in STEP_FEATURES if name in features]
    values = np.nan_to_num(history.select(pl.col(names).cast(pl.Float32)).to_numpy())
    values = np.sign(values) * np.log1p(np.abs(values))
    places = history.select("transaction_id", "card_id", place=pl.int_range(pl.len()))
    previous = pl.col("place").shift().over("card_id")
    places = places.with_columns(before=pl.when(pl.col("card_id").is_not_null()).then(previous))
    before = np.append(places["before"].fill_null(-1), -1)
    ids = rows.select("transaction_id")
    at = ids.join(places, on="transaction_id", maintain_order="left")["place"].to_numpy()
    steps = np.zeros((rows.height, LENGTH, len(names) + 1), np.float32)
    for back in range(1, LENGTH + 1):
        steps[at >= 0, -back, :-1], steps[at >= 0, -back, -1] = values[at[at >= 0]], 1 / back
        at = before[at]
    return rows.with_columns(sequence=pl.Series(steps))


@dataclass(frozen=True)
class SequenceMember(Member):
    embedder: "Network"

    def log_odds(self, rows: Rows) -> Floats:
        assert isinstance(rows, pl.DataFrame), "a sequence model is never served"
        return super().log_odds(rows.hstack(_embedding(self.embedder, rows)))


def fit_sequence_blend(sample: pl.DataFrame, features: Sequence[str], recipe: Recipe) -> Blend:
    """A network embeds each sequence, and XGBoost takes that beside the features."""
    from fraud_assets.modeling.estimators.neural import embedder

    sample = without_dropped(sample, recipe)
    examples = treated_examples(sample["sequence"].to_numpy(), sample, Recipe(imbalance="softened"))
    network = embedder(recipe.estimator, examples, **PARAMETERS | recipe.parameters)  # type: ignore[arg-type]
    embedding = _embedding(network, sample)
    features = [*features, *embedding.columns]
    trees = fit_member(sample.hstack(embedding), features, recipe.but(parameters={}), "xgboost")
    return Blend([SequenceMember(**vars(trees), embedder=network)])


def _embedding(network: "Network", rows: pl.DataFrame) -> pl.DataFrame:
    parts = [network.outputs(part["sequence"].to_numpy()) for part in rows.iter_slices(SLICE_ROWS)]
    embedding = pl.DataFrame(np.concatenate(parts), orient="row")
    return embedding.select(pl.all().name.prefix("sequence "))
