"""Slow, obvious oracles. They import nothing from the package, and work in extended precision."""

import itertools
import math

import numpy as np
import scipy.sparse
from scipy.interpolate import BSpline
from scipy.optimize import linprog
from scipy.spatial.distance import pdist


def points(data):
    data = np.asarray(data, np.longdouble)
    return data.reshape(len(data), -1)


def _t(x, y, bandwidth):
    return (points(x)[:, None] - points(y)) / np.asarray(bandwidth, np.longdouble)


def squared_distances(x, y, bandwidth=1.0):
    return (_t(x, y, bandwidth) ** 2).sum(-1)


def gaussian(x, y, bandwidth):
    return np.exp(-squared_distances(x, y, bandwidth) / 2)


def laplacian(x, y, bandwidth):
    return np.exp(-abs(_t(x, y, bandwidth)).sum(-1))


def matern(x, y, bandwidth, nu):
    r = np.sqrt(2 * nu * squared_distances(x, y, bandwidth))
    return {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r * r / 3}[nu] * np.exp(-r)


def inverse_multiquadric(x, y, bandwidth):
    return 1 / np.sqrt(1 + squared_distances(x, y, bandwidth))


def bspline(x, y, bandwidth, order):
    spline = BSpline.basis_element(np.arange(order + 2) - (order + 1) / 2, extrapolate=False)
    return (np.nan_to_num(spline(_t(x, y, bandwidth).astype(float))) / spline(0)).prod(-1)


def sinc(x, y, bandwidth):
    t = _t(x, y, bandwidth)
    return np.divide(np.sin(t), t, out=np.ones_like(t), where=t != 0).prod(-1)


def linear(x, y):
    return points(x) @ points(y).T


def polynomial(x, y, degree, offset, scale):
    return (scale * linear(x, y) + offset) ** degree


def energy(x, y):
    down, across = (np.sqrt((points(z) ** 2).sum(1)) for z in (x, y))
    return (down[:, None] + across - np.sqrt(squared_distances(x, y))) / 2


def mmd2(kernel, x, y, unbiased=True):
    def within(z):
        matrix = kernel(z, z)
        return matrix[~np.eye(len(z), dtype=bool)].mean() if unbiased else matrix.mean()

    return float(within(x) + within(y) - 2 * kernel(x, y).mean())


def all_split_statistics(kernel, x, y):
    """The unbiased MMD² of every split of the pooled rows, the true one first."""
    pooled = np.concatenate([points(x), points(y)])
    return np.array(
        [
            mmd2(kernel, pooled[list(chosen)], np.delete(pooled, chosen, axis=0))
            for chosen in itertools.combinations(range(len(pooled)), len(x))
        ]
    )


def median_distance(z, norm=2):
    distances = (abs(_t(z, z, 1.0)) ** norm).sum(-1) ** (1 / norm)
    return float(np.median(distances[distances > 0]))


def spread(column):
    ordered = np.sort(column)
    clipped = math.ceil(0.05 * (len(column) - 1))
    return np.clip(column, ordered[clipped], ordered[-1 - clipped]).std() or np.std(column)


def lipschitz_lp(x, y, metric="euclidean", p=None, q=None, bounded=False):
    """max Σ wᵢaᵢ with |aᵢ − aⱼ| ≤ b·ρ(zᵢ, zⱼ) for every pair; b = 1, or |aᵢ| ≤ 1 − b if bounded."""
    p, q = (np.ones(len(z)) if w is None else np.asarray(w, float) for z, w in ((x, p), (y, q)))
    z = np.concatenate([points(x), points(y)]).astype(float)
    eye, (i, j) = scipy.sparse.eye_array(len(z), format="csr"), np.triu_indices(len(z), 1)
    rho, ones = pdist(z, metric)[:, None], np.ones((len(z), 1))
    rows, limits = [[eye[i] - eye[j], -rho], [eye[j] - eye[i], -rho]], np.zeros(2 * len(rho))
    if bounded:
        rows, limits = [*rows, [eye, ones], [-eye, ones]], np.r_[limits, np.ones(2 * len(z))]
    solution = linprog(
        np.r_[-p / p.sum(), q / q.sum(), 0],
        scipy.sparse.block_array(rows),
        limits,
        bounds=[(None, None)] * len(z) + [(0 if bounded else 1, 1)],
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert solution.success
    return -solution.fun


def hsic(first, second, unbiased=True):
    """From two Gram matrices. The U-statistic is the mean over all distinct i, j, q, r."""
    n = len(first)
    if not unbiased:
        centring = np.eye(n) - 1 / np.longdouble(n)
        return float(np.trace(first @ centring @ second @ centring) / n**2)
    if n <= 8:
        terms = (
            first[i, j] * (second[i, j] + second[q, r] - 2 * second[i, q])
            for i, j, q, r in itertools.permutations(range(n), 4)
        )
        return float(sum(terms) / math.perm(n, 4))
    a, b = (matrix - np.diag(np.diag(matrix)) for matrix in (first, second))
    a = a - a.sum(0) / (n - 2) - a.sum(1)[:, None] / (n - 2) + a.sum() / (n - 1) / (n - 2)
    return float((a * b).sum() / (n * (n - 3)))
