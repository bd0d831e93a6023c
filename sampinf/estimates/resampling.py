"""Turning weighted draws into equally weighted ones."""

import numpy as np

from sampinf.model.indexed import Floats, Ints


def generator(key: int) -> np.random.Generator:
    """NumPy's generator, for a stream's key."""
    return np.random.default_rng(key % 2**64)


def relative(log_weights: Floats) -> Floats:
    """The weights, with a largest of 1."""
    return np.exp(log_weights - log_weights.max())


def effective_number(weights: Floats) -> float:
    """Kish's."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` rows in proportion to `weights`, in order. A row of weight 0 is never among them."""
    reached = weights.cumsum()
    return np.searchsorted(reached, (np.arange(1, count + 1) - rng.random()) / count * reached[-1])


def shuffled(weights: Floats, count: int, key: int) -> Ints:
    """The same, in random order, so that a row's place says nothing of it."""
    rng = generator(key)
    return rng.permutation(systematic(weights, count, rng))
