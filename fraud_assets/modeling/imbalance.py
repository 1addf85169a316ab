"""Treats class imbalance. Each treatment takes the weighted training sample.

Those that resample give unweighted rows, with `ratio` frauds for each genuine one, or the sample's
own share if that is greater.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fraud_assets.modeling.examples import Examples, Floats, Matrix
from fraud_assets.settings.recipe import Imbalance

HALF_LIVES = 4
NEIGHBOURS = 5


def softened(examples: Examples, _: float) -> Examples:
    """Weights are the square root of what a sampled row stands for: halfway to the real balance."""
    # Full weights would spend most of a histogram's bins on rows that are plainly genuine.
    return examples._replace(weight=np.sqrt(examples.weight))


def none(examples: Examples, _: float) -> Examples:
    """Weights restore the real balance."""
    return examples


def class_weights(examples: Examples, _: float) -> Examples:
    """Frauds weigh as much in all as genuine rows."""
    _x, is_fraud, weight = examples
    totals = np.where(is_fraud, weight[is_fraud].sum(), weight[~is_fraud].sum())
    return examples._replace(weight=weight / totals * len(weight) / 2)


def undersample(examples: Examples, ratio: float) -> Examples:
    """Keeps genuine rows at random."""
    return _fewer_genuine(examples, ratio, examples.weight)


def undersample_recent(examples: Examples, ratio: float) -> Examples:
    """The same, with a row's chance halved for each quarter of the training rows that is newer."""
    newer = 1 - examples.weight.cumsum() / examples.weight.sum()
    return _fewer_genuine(examples, ratio, examples.weight * 0.5 ** (HALF_LIVES * newer))


def smote(examples: Examples, ratio: float) -> Examples:
    """Adds frauds on the lines between neighbouring ones."""
    from imblearn.over_sampling import SMOTE

    return _oversampled(examples, ratio, SMOTE, "k_neighbors")


def smote_undersample(examples: Examples, ratio: float) -> Examples:
    """SMOTE and undersampling, each for half of the way."""
    halfway = np.sqrt(ratio * examples.is_fraud.sum() / (~examples.is_fraud).sum())
    return smote(undersample(examples, halfway), ratio)


def adasyn(examples: Examples, ratio: float) -> Examples:
    """As SMOTE, but mostly around the frauds that lie among genuine rows."""
    from imblearn.over_sampling import ADASYN

    return _oversampled(examples, ratio, ADASYN, "n_neighbors")


def gan(examples: Examples, ratio: float) -> Examples:
    """Adds frauds from a generative adversarial network."""
    from fraud_assets.modeling.generators import fit_gan

    return _more_frauds(examples, ratio, lambda frauds, count: fit_gan(frauds).draw(count))


def vae(examples: Examples, ratio: float) -> Examples:
    """Adds frauds from a variational autoencoder."""
    from fraud_assets.modeling.generators import fit_vae

    return _more_frauds(examples, ratio, lambda frauds, count: fit_vae(frauds).draw(count))


class Treatment(NamedTuple):
    apply: Callable[[Examples, float], Examples]
    invents_rows: bool = False
    """Inventing rows needs columns that are scaled and have no missing values."""
    extra: str | None = None


TREATMENTS: dict[Imbalance, Treatment] = {
    "softened": Treatment(softened),
    "none": Treatment(none),
    "class_weights": Treatment(class_weights),
    "undersample": Treatment(undersample),
    "undersample_recent": Treatment(undersample_recent),
    "smote": Treatment(smote, invents_rows=True),
    "smote_undersample": Treatment(smote_undersample, invents_rows=True),
    "adasyn": Treatment(adasyn, invents_rows=True),
    "gan": Treatment(gan, invents_rows=True, extra="keras"),
    "vae": Treatment(vae, invents_rows=True, extra="keras"),
}


def _fewer_genuine(examples: Examples, ratio: float, chances: Floats) -> Examples:
    genuine, frauds = np.flatnonzero(~examples.is_fraud), np.flatnonzero(examples.is_fraud)
    count = min(round(len(frauds) / ratio), len(genuine))
    shares = chances[genuine] / chances[genuine].sum()
    kept = np.random.default_rng(0).choice(genuine, count, replace=False, p=shares)
    fewer = examples.take(np.sort(np.concatenate([frauds, kept])))
    return fewer._replace(weight=np.ones(len(fewer.x)))


def _more_frauds(
    examples: Examples, ratio: float, invent: Callable[[Matrix, int], Matrix]
) -> Examples:
    x, is_fraud, _ = examples
    if (count := round(ratio * (~is_fraud).sum()) - is_fraud.sum()) > 0:
        invented = invent(x[is_fraud], int(count))
        x, is_fraud = np.vstack([x, invented]), np.append(is_fraud, np.ones(len(invented), bool))
    return Examples(x, is_fraud, np.ones(len(x)))


def _oversampled(examples: Examples, ratio: float, sampler: Any, neighbours: str) -> Examples:
    def invent(frauds: Matrix, count: int) -> Matrix:
        options = {neighbours: min(NEIGHBOURS, len(frauds) - 1), "random_state": 0}
        wanted = sampler(sampling_strategy={1: len(frauds) + count}, **options)
        x, _ = wanted.fit_resample(examples.x, examples.is_fraud.astype(int))
        return np.asarray(x[len(examples.x) :])

    return _more_frauds(examples, ratio, invent)
