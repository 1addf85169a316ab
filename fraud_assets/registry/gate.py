"""Decides whether the candidate takes over. It does unless the evidence is against it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fraud_assets.evaluation.bootstrap import card_copies, interval, with_card_index
from fraud_assets.evaluation.metrics import RULE, Ranking, largest_amounts_first
from fraud_assets.modeling.examples import Floats

FEWEST_CARDS = 5
"""With frauds on fewer cards, even losing on all of them may be chance."""


class GateResult(NamedTuple):
    is_promoted: bool
    reason: str


def gate(candidate: pl.DataFrame, champion: pl.DataFrame | None, tolerance: float) -> GateResult:
    """Compares both models by average precision. They scored the same rows, in the same order."""
    candidate = with_card_index(candidate)
    cards = candidate.filter("is_fraud")["card"].n_unique()
    too_few = f"the newest labelled days hold frauds on {cards} cards, too few to judge it"
    if champion is None and not cards:
        return GateResult(False, too_few)
    if champion is not None and cards < FEWEST_CARDS:
        # An older champion stays only on evidence, and so few cards can give none.
        return GateResult(True, too_few)
    rivals, subject = {RULE: largest_amounts_first(candidate)}, "its average precision"
    if champion is not None and champion["score"].equals(candidate["score"]):
        subject = "it shares the champion's twin, whose average precision"
    elif champion is not None:
        rivals["the champion"] = champion
    own, *others = _precisions(candidate, *rivals.values())
    stated, passes = f"{subject} of {own[0]:.3f}", []
    for name, theirs in zip(rivals, others, strict=True):
        gain, low, high = interval(own - theirs)
        rival = f"{name} ({theirs[0]:.3f})"
        if champion is None and gain <= 0:
            return GateResult(False, f"{stated} does not beat {rival}")
        if gain < -tolerance and high < 0:
            return GateResult(False, f"{stated} is below {rival}, by {-high:.3f} to {-low:.3f}")
        passes.append(f"{stated} {'beats' if gain > 0 else 'is within noise of'} {rival}")
    return GateResult(True, passes[-1])


def _precisions(first: pl.DataFrame, *others: pl.DataFrame) -> list[Floats]:
    """Returns each scorer's average precision, observed and then in each resample of the cards."""
    rankings, card_of_row = list(map(Ranking, (first, *others))), first["card"].to_numpy()
    draws = [
        [ranking.measure(copies[card_of_row]).average_precision for ranking in rankings]
        for copies in card_copies(first["card"].n_unique())
    ]
    return list(np.transpose(draws))
