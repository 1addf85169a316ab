"""Fits neural networks with Keras."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import keras
import numpy as np
from keras import layers

from fraud_assets.modeling.examples import Columns, Examples, Floats, Matrix

BATCH = 256
# JAX compiles anew for each size of batch, so predictions are padded to one of these.
FEW_ROWS, MANY_ROWS = 16, 2_048


@dataclass(frozen=True)
class Network:
    model: Any

    def log_odds(self, x: Matrix) -> Floats:
        return self.outputs(x)[:, 0].astype(np.float64)

    def outputs(self, x: Matrix) -> Matrix:
        size = FEW_ROWS if len(x) <= FEW_ROWS else MANY_ROWS
        padded = np.concatenate([x, np.zeros((-len(x) % size, *x.shape[1:]), x.dtype)])
        parts = [
            self.model.predict_on_batch(part) for part in np.split(padded, len(padded) // size)
        ]
        return np.concatenate(parts)[: len(x)]

    def to_bytes(self) -> bytes:
        with TemporaryDirectory() as folder:
            self.model.save(path := Path(folder, "model.keras"))
            return path.read_bytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "model.keras")).write_bytes(content)
            return cls(keras.saving.load_model(path, compile=False))


class Autoencoder(Network):
    def log_odds(self, x: Matrix) -> Floats:
        """Scores by reconstruction error, since the network has learnt only genuine rows."""
        return np.asarray(np.log(np.square(self.outputs(x) - x, dtype=float).mean(axis=1) + 1e-12))


def train(
    model: Any, examples: Examples, steps: int, learning_rate: float, *, to_copy: bool = False
) -> None:
    """Trains on rows drawn by weight, for a fixed number of steps, so any size costs the same."""
    chances = examples.weight / examples.weight.sum()
    drawn = np.random.default_rng(0).choice(len(chances), (steps, BATCH), p=chances)
    targets = examples.x if to_copy else examples.is_fraud.astype(np.float32)
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(learning_rate, steps)),
        "mse" if to_copy else keras.losses.BinaryCrossentropy(from_logits=True),
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*shuffle")
        model.fit(((examples.x[rows], targets[rows]) for rows in drawn), verbose=0)


def sequential(shape: Sequence[int], *stack: Any) -> Any:
    return keras.Sequential([keras.Input(shape), *stack])


def _classifier(
    examples: Examples, front: Sequence[Any], units: int, dropout: float, **schedule: Any
) -> Network:
    head = (layers.Dense(units, "relu"), layers.Dropout(dropout), layers.Dense(1))
    train(model := sequential(examples.x.shape[1:], *front, *head), examples, **schedule)
    return Network(model)


def dense(examples: Examples, _: Columns, **parameters: Any) -> Network:
    keras.utils.set_random_seed(0)
    return _classifier(examples, [layers.Dense(2 * parameters["units"], "relu")], **parameters)


def conv1d(examples: Examples, _: Columns, filters: int, **parameters: Any) -> Network:
    """Convolves along the columns, where neighbours are mostly one measure over several windows."""
    keras.utils.set_random_seed(0)
    front = [
        layers.Reshape((-1, 1)),
        layers.Conv1D(filters, 3, padding="same", activation="relu"),
        layers.Conv1D(filters, 3, strides=2, padding="same", activation="relu"),
        layers.Flatten(),
    ]
    return _classifier(examples, front, **parameters)


def conv2d(examples: Examples, _: Columns, filters: int, **parameters: Any) -> Network:
    """Convolves over the columns, laid out as a square."""
    keras.utils.set_random_seed(0)
    side = math.ceil(math.sqrt(width := examples.x.shape[1]))
    front = [
        layers.Reshape((-1, 1)),
        layers.ZeroPadding1D((0, side * side - width)),
        layers.Reshape((side, side, 1)),
        layers.Conv2D(filters, 3, padding="same", activation="relu"),
        layers.Conv2D(filters, 3, strides=2, padding="same", activation="relu"),
        layers.Flatten(),
    ]
    return _classifier(examples, front, **parameters)


def autoencoder(
    examples: Examples, _: Columns, units: int, dropout: float, **schedule: Any
) -> Autoencoder:
    keras.utils.set_random_seed(0)
    width = examples.x.shape[1]
    model = sequential(
        [width],
        layers.Dense(units, "relu"),
        layers.Dropout(dropout),
        layers.Dense(max(width // 4, 1)),
        layers.Dense(units, "relu"),
        layers.Dense(width),
    )
    train(model, examples.take(~examples.is_fraud), **schedule, to_copy=True)
    return Autoencoder(model)


def lstm(steps_back: Any, units: int) -> Any:
    return layers.LSTM(units, unroll=True)(steps_back)


def transformer(steps_back: Any, units: int) -> Any:
    """Applies one attention block at the newest transaction. Each step's position is an input."""
    steps = layers.Dense(units)(steps_back)
    newest = steps[:, -1:]
    mixed = layers.LayerNormalization()(
        newest + layers.MultiHeadAttention(2, units // 2)(newest, steps)
    )
    return layers.Flatten()(mixed + layers.Dense(units)(layers.Dense(2 * units, "relu")(mixed)))


def embedder(kind: str, examples: Examples, units: int, **schedule: Any) -> Network:
    """Learns fraud from a card's last transactions, and returns the network without its head."""
    keras.utils.set_random_seed(0)
    steps_back = keras.Input(examples.x.shape[1:])
    scale = layers.Normalization(
        mean=examples.x.mean(axis=(0, 1)), variance=examples.x.var(axis=(0, 1)) + 1e-6
    )
    read = {"lstm": lstm, "transformer": transformer}[kind]
    embedding = layers.Dense(units // 4, "tanh")(read(scale(steps_back), units))
    train(keras.Model(steps_back, layers.Dense(1)(embedding)), examples, **schedule)
    return Network(keras.Model(steps_back, embedding))
