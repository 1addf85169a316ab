"""Fits a GAN or a variational autoencoder that invents rows like those it is given.

Both work on each column's ranks, as normal scores. So skewed amounts and flags are alike to them,
and every value that they give is one that its column has held.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from fraud_assets.modeling.estimators.neural import sequential

NOISE, UNITS, BATCH, STEPS = 32, 128, 128, 2_000
# Penalising the critic's slope at real rows keeps the generator from collapsing onto a few.
SLOPE_PENALTY = 0.5
VAE_ERROR = 0.5
"""A row is assumed to lie about this far from the decoder's output."""
Table = NDArray[Any]


@dataclass(frozen=True)
class Generator:
    network: Any
    values: Table
    """These are each column's real values, sorted."""
    blur: float = 0
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def draw(self, count: int) -> Table:
        scores = np.asarray(self.network(self.random.normal(size=(count, NOISE)).astype("f")))
        shares = ndtr(scores + self.blur * self.random.normal(size=scores.shape))
        ranks = (shares * len(self.values)).astype(int).clip(max=len(self.values) - 1)
        return np.take_along_axis(self.values, ranks, axis=0)


class _Learner:
    """Wraps a Keras network in pure functions, so that JAX compiles a whole training loop."""

    def __init__(self, inputs: int, outputs: int, rate: float) -> None:
        hidden = [layers.Dense(UNITS, "leaky_relu") for _ in range(2)]
        self.network = sequential([inputs], *hidden, layers.Dense(outputs))
        schedule = keras.optimizers.schedules.CosineDecay(rate, STEPS)
        self.optimizer = keras.optimizers.Adam(schedule, beta_1=0.5)
        self.optimizer.build(self.network.trainable_variables)

    def start(self) -> Any:
        """Returns the initial state: the weights, and the optimizer's variables."""
        parts = self.network.trainable_variables, self.optimizer.variables
        return tuple([variable.value for variable in part] for part in parts)

    def __call__(self, weights: Any, x: Any) -> Any:
        return self.network.stateless_call(weights, [], x)[0]

    def descend(self, state: Any, gradients: Any) -> Any:
        return tuple(self.optimizer.stateless_apply(state[1], gradients, state[0]))


def fit_gan(rows: Table) -> Generator:
    keras.utils.set_random_seed(0)
    generator, critic = _Learner(NOISE, rows.shape[1], 0.002), _Learner(rows.shape[1], 1, 0.002)

    def critic_loss(weights: Any, real: Any, fake: Any) -> Any:
        slopes = jax.grad(lambda x: critic(weights, x).sum())(real)
        errors = jax.nn.softplus(-critic(weights, real)) + jax.nn.softplus(critic(weights, fake))
        return errors.mean() + SLOPE_PENALTY * jnp.square(slopes).sum(axis=1).mean()

    def generator_loss(weights: Any, noise: Any, critics: Any) -> Any:
        return jax.nn.softplus(-critic(critics, generator(weights, noise))).mean()

    def step(generating: Any, judging: Any, real: Any, noise: Any) -> tuple[Any, Any]:
        fake = generator(generating[0], noise)
        judging = critic.descend(judging, jax.grad(critic_loss)(judging[0], real, fake))
        gradients = jax.grad(generator_loss)(generating[0], noise, judging[0])
        return generator.descend(generating, gradients), judging

    return Generator(_train(generator, critic, step, rows), np.sort(rows, axis=0))


def fit_vae(rows: Table) -> Generator:
    keras.utils.set_random_seed(0)
    width = rows.shape[1]
    decoder, encoder = _Learner(NOISE, width, 0.003), _Learner(width, 2 * NOISE, 0.003)

    def loss(decoders: Any, encoders: Any, real: Any, noise: Any) -> Any:
        mean, log_variance = jnp.split(encoder(encoders, real), 2, axis=1)
        copy = decoder(decoders, mean + jnp.exp(log_variance / 2) * noise)
        divergence = jnp.exp(log_variance) + mean**2 - log_variance
        return (jnp.square((copy - real) / VAE_ERROR).sum() + divergence.sum()) / BATCH

    def step(decoding: Any, encoding: Any, real: Any, noise: Any) -> tuple[Any, Any]:
        gradients = jax.grad(loss, (0, 1))(decoding[0], encoding[0], real, noise)
        return decoder.descend(decoding, gradients[0]), encoder.descend(encoding, gradients[1])

    return Generator(_train(decoder, encoder, step, rows), np.sort(rows, axis=0), VAE_ERROR)


def _train(maker: _Learner, other: _Learner, step: Callable[..., Any], rows: Table) -> Any:
    """Trains both networks, and returns the one that makes rows."""
    # Equal values take their ranks in a random order, which makes a flag a smooth column.
    order = np.lexsort((np.random.default_rng(0).random(rows.shape), rows), axis=0)
    scores = jnp.asarray(ndtri((order.argsort(axis=0) + 0.5) / len(rows)), jnp.float32)

    def on_a_batch(states: Any, key: Any) -> tuple[Any, None]:
        for_rows, for_noise = jax.random.split(key)
        real = scores[jax.random.randint(for_rows, (BATCH,), 0, len(scores))]
        return step(*states, real, jax.random.normal(for_noise, (BATCH, NOISE))), None

    keys = jax.random.split(jax.random.key(0), STEPS)
    ((weights, _), _), _ = jax.lax.scan(on_a_batch, (maker.start(), other.start()), keys)
    maker.network.set_weights(weights)
    return maker.network
