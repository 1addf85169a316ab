"""Measures how like real frauds a generator's are, and whether they are mere copies."""

import numpy as np
import polars as pl
from pydantic import BaseModel

from fraud_assets.modeling.examples import Matrix
from fraud_assets.modeling.member import Member
from fraud_assets.settings.recipe import Recipe

BINS, MOST_ROWS = 20, 2_000
HELD_OUT_SHARE = 0.25


class Histograms(BaseModel, frozen=True):
    edges: list[float]
    real: list[float]
    synthetic: list[float]
    distance: float
    """The Kolmogorov–Smirnov distance is the widest gap between the cumulative distributions."""


class Fidelity(BaseModel, frozen=True):
    fitted_frauds: int
    columns: dict[str, Histograms]
    real_correlations: list[list[float]]
    synthetic_correlations: list[list[float]]
    nearest: Histograms
    """This compares how far held-out and synthetic frauds lie from the nearest training fraud."""
    copied_share: float
    """This share of the synthetic frauds is nearer to one than 99% of the held-out frauds are."""

    @property
    def correlation_error(self) -> float:
        gaps = np.subtract(self.real_correlations, self.synthetic_correlations)
        return float(np.abs(gaps).sum() / max(gaps.size - len(gaps), 1))


def study_generator(sample: pl.DataFrame, member: Member, recipe: Recipe) -> Fidelity:
    """Refits the generator without some frauds, which show how near an unseen real one comes."""
    from fraud_assets.modeling.generators import fit_gan, fit_vae

    frauds = np.random.default_rng(0).permutation(
        member.encoder.transform(sample.filter("is_fraud"))
    )
    held_out, fitted = np.split(frauds, [round(HELD_OUT_SHARE * len(frauds))])
    synthetic = (fit_gan if recipe.imbalance == "gan" else fit_vae)(fitted).draw(MOST_ROWS)
    named = member.encoder.columns() or [("", f"component {n + 1}") for n in range(frauds.shape[1])]
    columns = {
        name: _histograms(*(member.encoder.unscaled(at, x[:, at]) for x in (fitted, synthetic)))
        for at, (_, name) in enumerate(named)
        if np.ptp(fitted[:, at])
    }
    varied = np.ptp(fitted, axis=0) > 0
    return compare(fitted[:, varied], held_out[:, varied], synthetic[:, varied], columns)


def compare(
    fitted: Matrix, held_out: Matrix, synthetic: Matrix, columns: dict[str, Histograms]
) -> Fidelity:
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=1).fit(fitted)
    from_real, from_fake = (index.kneighbors(x)[0][:, 0] for x in (held_out[:MOST_ROWS], synthetic))
    with np.errstate(invalid="ignore"):
        real, made = (np.nan_to_num(np.atleast_2d(np.corrcoef(x.T))) for x in (fitted, synthetic))
    return Fidelity(
        fitted_frauds=len(fitted),
        columns=columns,
        real_correlations=real.round(3).tolist(),
        synthetic_correlations=made.round(3).tolist(),
        nearest=_histograms(from_real, from_fake),
        copied_share=np.mean(from_fake < np.quantile(from_real, 0.01)),
    )


def _histograms(real: np.ndarray, synthetic: np.ndarray) -> Histograms:
    from scipy.stats import ks_2samp

    both = np.concatenate([real, synthetic]).astype(float)
    low, high = np.quantile(both, (0, 0.99))
    edges = np.histogram_bin_edges(both, BINS, (low, high) if high > low else None)
    shares = [
        np.histogram(one.astype(float).clip(edges[0], edges[-1]), edges)[0] / len(one)
        for one in (real, synthetic)
    ]
    distance = ks_2samp(real, synthetic, method="asymp").statistic
    return Histograms(edges=edges, real=shares[0], synthetic=shares[1], distance=distance)
