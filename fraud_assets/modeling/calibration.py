"""Turns an estimator's log-odds into probabilities."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

# Keeps the ranking when held-out rows are too few, or too noisy, to show it.
MIN_SLOPE = 0.05


class Calibration(BaseModel, frozen=True):
    """Platt's sigmoid. It rises strictly, so unlike isotonic regression it makes no ties."""

    slope: float
    intercept: float

    @classmethod
    def fit(
        cls,
        log_odds: NDArray[np.float64],
        is_fraud: NDArray[np.bool_],
        weights: NDArray[np.float64],
    ) -> "Calibration":
        from scipy.optimize import minimize

        # Platt's soft targets keep the slope finite when the classes separate.
        frauds, genuine = weights[is_fraud].sum(), weights[~is_fraud].sum()
        target = np.where(is_fraud, (frauds + 1) / (frauds + 2), 1 / (genuine + 2))

        def log_loss(line: NDArray[np.float64]) -> float:
            calibrated = line[0] * log_odds + line[1]
            return float(weights @ (np.logaddexp(0, calibrated) - target * calibrated))

        slope, intercept = minimize(log_loss, [1, 0], bounds=[(MIN_SLOPE, None), (None, None)]).x
        return cls(slope=slope, intercept=intercept)

    def __call__(self, log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.exp(-np.logaddexp(0, -(self.slope * log_odds + self.intercept)))
