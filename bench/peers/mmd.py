"""Gaussian MMD², as an expert would write it with each peer: in blocks, over one triangle.

Each function takes (x, y, gamma), computes in the arrays' dtype, and returns the U-statistic.
"""

import functools

import numpy as np


def _from_sums(total, x, y):
    """`total(a, b)` sums the kernel over all pairs; `b` is None for `a` with itself."""
    m, n = len(x), len(y)
    within = (total(x, None) - m) / (m * (m - 1)) + (total(y, None) - n) / (n * (n - 1))
    return within - 2 * total(x, y) / (m * n)


def _in_blocks(block_sum, a, b, side, symmetric):
    result = 0.0
    for i in range(0, len(a), side):
        for j in range(i if symmetric else 0, len(b), side):
            weight = 2 if symmetric and i != j else 1
            result += weight * float(block_sum(a[i : i + side], b[j : j + side]))
    return result


def folded(a, b, gamma):
    """Factors whose product is −gamma·‖a − b‖², so that one matrix product does it all."""
    left, right = (-gamma * (z * z).sum(1, keepdims=True) for z in (a, b))
    return (
        np.hstack([2 * gamma * a, left, np.ones_like(left)]),
        np.hstack([b, np.ones_like(right), right]),
    )


def pytorch(x, y, gamma, side=1024):
    import torch

    buffer = torch.from_numpy(np.empty(side * side, x.dtype))

    def block_sum(a, b):
        return torch.mm(a, b.T, out=buffer[: len(a) * len(b)].view(len(a), len(b))).exp_().sum()

    def total(a, b):
        factors = map(torch.from_numpy, folded(a, a if b is None else b, gamma))
        return _in_blocks(block_sum, *factors, side, b is None)

    return _from_sums(total, x, y)


@functools.cache
def _jax_total(side, symmetric):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def blocks(z):
        return z.reshape(-1, side, z.shape[1])

    @jax.jit
    def total(a, b):
        a, b = blocks(a), blocks(b)
        i, j = np.triu_indices(len(a)) if symmetric else np.indices((len(a), len(b))).reshape(2, -1)
        sums = jax.lax.map(lambda at: jnp.exp(a[at[0]] @ b[at[1]].T).sum(), (i, j))
        return (sums.astype(jnp.float64) * np.where(symmetric & (i != j), 2, 1)).sum()

    return total


def jax(x, y, gamma, side=1000):
    def padded(z, column):
        """Extra rows get a norm so large that their kernel values are 0."""
        filler = np.zeros((-len(z) % side, z.shape[1]), z.dtype)
        filler[:, -2:] = 1
        filler[:, column] = -1e4
        return np.vstack([z, filler])

    def total(a, b):
        left, right = folded(a, a if b is None else b, gamma)
        return float(_jax_total(side, b is None)(padded(left, -2), padded(right, -1)))

    return _from_sums(total, x, y)


def scikit_learn(x, y, gamma, side=2048):
    from sklearn.metrics.pairwise import rbf_kernel

    def total(a, b):
        def block_sum(p, q):
            return rbf_kernel(p, q, gamma=gamma).sum()

        return _in_blocks(block_sum, a, a if b is None else b, side, b is None)

    return _from_sums(total, x, y)


def keops(x, y, gamma, side=4096):
    from pykeops.numpy import LazyTensor

    def block_sum(a, b):
        return (-LazyTensor(a[:, None]).sqdist(LazyTensor(b[None]))).exp().sum(1).sum(dtype=float)

    def total(a, b):
        scaled = (z * z.dtype.type(gamma**0.5) for z in (a, a if b is None else b))
        return _in_blocks(block_sum, *scaled, side, b is None)

    return _from_sums(total, x, y)


def dense_permutation_test(x, y, gamma, resamples=999, seed=0):
    """Store the matrix, and get every permutation from one matrix product. Returns the p-value."""
    import torch

    m, n = len(x), len(y)
    pooled = np.vstack([x, y])
    left, right = map(torch.from_numpy, folded(pooled, pooled, gamma))
    matrix = (left @ right.T).exp_().fill_diagonal_(0)
    labels = np.tile(np.arange(m + n) < m, (resamples + 1, 1))
    labels[1:] = np.random.default_rng(seed).permuted(labels[1:], axis=1)
    in_x = torch.from_numpy(labels.astype(x.dtype))
    products = in_x @ matrix
    within = (products * in_x).sum(1)
    across = products.sum(1) - within
    rest = matrix.sum() - within - 2 * across
    statistics = within / (m * (m - 1)) + rest / (n * (n - 1)) - 2 * across / (m * n)
    return float((statistics >= statistics[0]).double().mean())
