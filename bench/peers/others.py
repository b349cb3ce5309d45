"""Baselines for the jobs that no package offers, as a careful user would write them."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from bench.peers.mmd import folded


def dense(x, y, gamma):
    import torch

    left, right = map(torch.from_numpy, folded(x, y, gamma))
    return (left @ right.T).exp_()


def product(x, y, vectors, gamma, side=1024):
    """K(x, y) @ vectors in blocks, over one triangle if x is y."""
    import torch

    left, right = map(torch.from_numpy, folded(x, y, gamma))
    vectors, result = (
        torch.from_numpy(vectors),
        torch.zeros((len(x), vectors.shape[1]), dtype=float),
    )
    for i in range(0, len(x), side):
        for j in range(i if x is y else 0, len(y), side):
            block = (left[i : i + side] @ right[j : j + side].T).exp_()
            result[i : i + side] += block @ vectors[j : j + side]
            if x is y and i != j:
                result[j : j + side] += block.T @ vectors[i : i + side]
    return result.numpy()


def hsic(x, y, gamma):
    first, second, n = dense(x, x, gamma), dense(y, y, gamma), len(x)
    rows, columns = first.sum(0), second.sum(0)
    products = first.ravel() @ second.ravel()
    return float(products - 2 * rows @ columns / n + rows.sum() * columns.sum() / n**2) / n**2


def features(x, gamma, rank):
    from sklearn.kernel_approximation import Nystroem

    return Nystroem(gamma=gamma, n_components=min(rank, len(x))).fit_transform(x)


def mmd_test_on_features(x, y, gamma, rank):
    values, rng = features(np.vstack([x, y]), gamma, rank), np.random.default_rng(0)
    signs = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])
    draws = (np.array([rng.permutation(signs) for _ in range(100)]) for _ in range(10))
    return np.concatenate([np.square(weights @ values).sum(1) for weights in draws])


def hsic_test_on_features(x, y, gamma, rank):
    first, second = (features(side, gamma, rank) for side in (x, y))
    first, rng = first - first.mean(0), np.random.default_rng(0)
    return [np.square(first.T @ second[rng.permutation(len(y))]).sum() for _ in range(1000)]


def transport(x, y):
    import ot

    return ot.emd2(
        np.ones(len(x)) / len(x), np.ones(len(y)) / len(y), cdist(x, y), numItermax=10**9
    )


def total_variation(x, y):
    _, labels = np.unique(np.vstack([x, y]), axis=0, return_inverse=True)
    return abs(np.bincount(labels, np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)]))).sum()


def characteristic_function(x, frequencies):
    import torch

    phases = (torch.from_numpy(x[at : at + 1000] @ frequencies.T) for at in range(0, len(x), 1000))
    return sum(each.cos().sum(0) + 1j * each.sin().sum(0) for each in phases) / len(x)


def leave_one_out(x, y, gamma, alphas):
    values, vectors = np.linalg.eigh(dense(x, x, gamma).numpy())
    inverses = 1 / (values[:, None] + alphas)
    return np.square(vectors @ (inverses * (y @ vectors)[:, None]) / (vectors**2 @ inverses)).mean(
        0
    )


def lipschitz_program(x, y, alpha):
    """f = y + over − under, with the variables (over, under, L)."""
    from scipy.optimize import linprog

    n, (i, j) = len(x), np.triu_indices(len(x), 1)
    identity = sparse.eye_array(n, format="csr")
    steps, lengths = identity[i] - identity[j], -pdist(x)[:, None]
    rows = sparse.block_array([[steps, -steps, lengths], [-steps, steps, lengths]])
    costs = np.append(np.full(2 * n, 1 / n), alpha)
    return linprog(costs, rows, np.append(y[j] - y[i], y[i] - y[j])).fun


def hsic_lasso(x, y, count, jobs=1):
    from pyHSICLasso import HSICLasso

    model = HSICLasso()
    model.input(x, y.astype(float))
    (model.regression if y.dtype.kind == "f" else model.classification)(count, n_jobs=jobs)
    return model.get_index()


def kernel_sum(name, x, bandwidth):
    """The sum of a kernel over all pairs of rows, in PyTorch, in blocks of one triangle."""
    import torch

    def squares(a, b):
        return (torch.addmm((b * b).sum(1), a, b.T, alpha=-2).add_((a * a).sum(1)[:, None])).clamp_(
            0
        )

    def over_columns(factor):
        def block(a, b):
            result = torch.ones((len(a), len(b)), dtype=float)
            for p, q in zip(a.T, b.T, strict=True):
                result *= factor(p[:, None] - q)
            return result

        return block

    def matern(a, b):
        r = squares(a, b).mul_(3).sqrt_()
        return (-r).exp_().mul_(r.add_(1))

    block = {
        "Gaussian": lambda a, b: squares(a, b).mul_(-0.5).exp_(),
        "Laplacian": lambda a, b: torch.cdist(a, b, 1).neg_().exp_(),
        "Matern": matern,
        "InverseMultiquadric": lambda a, b: squares(a, b).add_(1).rsqrt_(),
        "BSpline": over_columns(
            lambda t: (2 - t.abs_()).clamp_(0) ** 3 / 4 - (1 - t).clamp_(0) ** 3
        ),
        "Sinc": over_columns(lambda t: t.div_(np.pi).sinc_()),
        "Energy": lambda a, b: squares(a, b).sqrt_(),
        "Polynomial": lambda a, b: (a @ b.T).add_(1).pow_(3),
        "Radial": lambda a, b: squares(a, b).add_(1).reciprocal_(),
    }[name]
    parts = torch.from_numpy(x / bandwidth).split(512)
    return sum(
        float(block(a, b).sum()) * (1 + (i != j))
        for i, a in enumerate(parts)
        for j, b in enumerate(parts[: i + 1])
    )
