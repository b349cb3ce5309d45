"""Checks that each peer which computes the same thing gets the same answer."""

import numpy as np


def _same(ours):
    return ours


# Our answer in the peer's form, and the error allowed, relative to the largest value.
_COMPARED = {
    "gram": (_same, 1e-10),
    "gram_operator, 4 vectors": (_same, 1e-10),
    "mmd2": (_same, 1e-7),
    "wasserstein": (float, 1e-6),
    "total_variation": (float, 1e-10),
    "spectral.characteristic_function": (_same, 1e-10),
    "SVR.predict": (_same, 1e-2),  # both stop at a tolerance of 1e-3
    "KernelRidge.predict": (_same, 1e-4),
    "KernelRidgeCV.fit": (lambda model: model.loo_errors_, 1e-6),
    "LipschitzRegressor.fit": (lambda model: model.objective_, 1e-5),
}
_ROWS = np.random.default_rng(5).normal(size=(200, 8))
# The same function of our result and of the peer's.
_DERIVED = {
    "SVC.fit": (lambda model: model.decision_function(_ROWS), 1e-2),
    "SVR.fit": (lambda model: model.predict(_ROWS), 1e-2),
    "KernelRidge.fit": (lambda model: model.predict(_ROWS), 1e-4),
    "KernelPCA.fit": (lambda model: model.eigenvalues_, 1e-6),
    "KernelPCA.transform": (np.abs, 1e-5),
    "SVC.predict": (np.mean, 1e-2),
}


def check(name, ours, peer):
    """Raise if the answers differ. A peer that draws at random, or uses another method, passes."""
    if name in _DERIVED:
        derive, tolerance = _DERIVED[name]
        found, expected = derive(ours()), derive(peer())
    elif name in _COMPARED:
        convert, tolerance = _COMPARED[name]
        found, expected = convert(ours()), np.asarray(peer())
    else:
        return
    np.testing.assert_allclose(found, expected, 0, tolerance * np.abs(expected).max(), err_msg=name)
