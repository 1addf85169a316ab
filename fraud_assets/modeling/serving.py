"""Puts a model behind the pandas interface that `mlflow.pyfunc.load_model` expects."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from fraud_assets.modeling.model import Model


@dataclass(frozen=True)
class Probabilities:
    model: Model

    def predict(self, model_input: Any, params: object = None) -> NDArray[np.float64]:
        """Returns the probability of fraud for each row of the table `features`."""
        texts = self.model.blend.members[0].encoder.categories
        columns = [
            pl.from_pandas(model_input[name].astype("string"))
            if name in texts
            else pl.Series(name, pd.to_numeric(model_input[name]).to_numpy(float, na_value=np.nan))
            for name in self.model.features
        ]
        return self.model.score(pl.DataFrame(columns))["score"].to_numpy()


def _load_pyfunc(data_path: str) -> Probabilities:
    return Probabilities(Model.load(Path(data_path)))
