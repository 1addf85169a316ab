"""The baseline for the service: FastAPI and the same XGBoost model, with no history or record."""

import sys
from pathlib import Path

import numpy as np
import uvicorn
import xgboost
from fastapi import FastAPI

app = FastAPI()
booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(Path(sys.argv[1]).read_bytes()))


@app.post("/score")
def score(transactions: list[dict]) -> list[dict]:
    rows = np.zeros((len(transactions), booster.num_features()), np.float32)
    rows[:, 0] = [float(one.get("TX_AMOUNT") or one.get("amount") or 0) for one in transactions]
    return [{"score": value} for value in booster.inplace_predict(rows).tolist()]


@app.get("/health")
def health() -> None:
    pass


uvicorn.run(app, port=int(sys.argv[2]), log_level="error")
