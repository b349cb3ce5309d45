"""One small call for each kind of job. Their checkpoints are fixtures: never change a call."""

import numpy as np

import rkhs_fast as rk
from rkhs_fast.cli import main
from rkhs_fast.kernels import Energy, Gaussian, Laplacian, Polynomial, Radial, Sinc

G = Gaussian(8.0)
X, Y = (np.arange(600.0 * 2).reshape(2, 300, 2) ** 2 % 97).astype(float)


def command(*words):
    """Reads and writes in the working folder."""
    for name, rows in ("a.csv", X), ("b.csv", Y + 9):
        np.savetxt(name, rows, "%d", ",", header="u,v", comments="")
    assert main([*words, "--kernel", "polynomial", "--seed", "1", "--checkpoint", "saved"]) == 0
    return 0


def passes():
    with rk.config_context(memory="1MB"):
        options = {"n_resamples": 3, "method": "permutation", "rng": 1}
        return rk.hsic_test(X, Y, kernel_x=G, kernel_y=G, **options).statistic


CALLS = {
    "bins": lambda: rk.mmd2(X, Y, kernel=Radial(lambda s: 1 / (1 + s), 8.0) + Sinc(8.0)),
    "shared distance": lambda: rk.mmd2(X, Y, kernel=G + Gaussian(3.0)),
    "product": lambda: rk.mmd(X, Y, kernel=Energy(), x_weights=X[:, 0]).value,
    "subsets": lambda: rk.mmd_test(X[:40], Y[:40], kernel=G, n_resamples=9, rng=1).mmd2,
    "two kernels": lambda: rk.hsic(X, Y, kernel_x=Laplacian((4.0, 8.0)), kernel_y=Polynomial()),
    "shifts": lambda: rk.hsic_test(X, Y, kernel_x=G, kernel_y=G, n_resamples=9, rng=1).statistic,
    "passes": passes,
    "panels": lambda: rk.mmd_test(X, Y, kernel=G, rank=4, n_resamples=9, rng=1).mmd2,
    "compare": lambda: command("compare", "a.csv", "b.csv", "--resamples", "9"),
    "independence": lambda: command("independence", "a.csv", "--x", "u", "--y", "v"),
}
