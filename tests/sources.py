"""Mixtures of known sources, and the error in separating them."""

import numpy as np


def _modes(places, weights, width):
    shares = np.divide(weights, sum(weights))
    return lambda rng, size: rng.choice(places, size, p=shares) + width * rng.normal(size=size)


LAWS = {
    "student": lambda rng, size: rng.standard_t(3, size),
    "laplace": lambda rng, size: rng.laplace(size=size),
    "uniform": lambda rng, size: rng.random(size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "two modes": _modes([-1.2, 1.2], [1, 1], 1),
    # The next three have a kurtosis close to a Gaussian's.
    "skewed modes": _modes([-1, 2.5], [79, 21], 1),
    "three modes": _modes([-1.73, 0, 1.73], [1, 4, 1], 0.45),
    "seven modes": _modes(range(7), [1, 6, 15, 20, 15, 6, 1], 0.25),
}


def mixture(rng, laws, size):
    """Rows of mixed sources of variance 1, and the mixing matrix."""
    sources = np.array([LAWS[law](rng, size) for law in laws])
    mixing = rng.normal(size=(len(laws), len(laws)))
    return (mixing @ (sources / sources.std(axis=1, keepdims=True))).T, mixing


def amari_error(product):
    """From 0, for a scaled permutation, to 1."""
    sizes, count = np.abs(product), len(product)
    excess = sum((sizes.sum(axis) / sizes.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * count * (count - 1))
