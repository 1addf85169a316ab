"""Says in words why a transaction got its score."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fraud_assets.features.wording import Wording
from fraud_assets.modeling.model import Model

REASONS = 3
NO_REASONS = pl.Series("reasons", [None], pl.List(pl.String))


def decide(model: Model, rows: pl.DataFrame, wordings: Mapping[str, Wording]) -> pl.DataFrame:
    """Returns each row's `score` and `is_alert`, and the `reasons` of the alerts."""
    scores = model.score(rows)
    given = NO_REASONS.new_from_index(0, rows.height)
    if (is_alert := scores["is_alert"]).any():
        places = pl.select(pl.when(is_alert).then(is_alert.cum_sum() - 1)).to_series()
        given = reasons(model, rows.filter(is_alert), wordings).gather(places)
    return scores.hstack([given])


def reasons(model: Model, rows: pl.DataFrame, wordings: Mapping[str, Wording]) -> pl.Series:
    """Describes, for each row, the features that raised its score most."""
    if rows.is_empty():
        return pl.Series("reasons", dtype=pl.List(pl.String))
    names, sentences = model.features, []
    ranked = np.argsort(-model.contributions(rows), kind="stable")
    for places, row in zip(ranked, rows.iter_rows(named=True), strict=True):
        said = (wordings[names[at]].sentence(row[names[at]], row, wordings) for at in places)
        # Several features may say the same, as of a card that has no history.
        different: dict[str, None] = {}
        while len(different) < REASONS and (sentence := next(said, None)):
            different[sentence] = None
        sentences.append(list(different))
    return pl.Series("reasons", sentences, dtype=pl.List(pl.String))
