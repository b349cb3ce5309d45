"""Forward selection and backward elimination.

A column's score counts only what the other columns in the set leave unexplained, in a ridge
regression on their factors, so that a copy scores nothing.
`factors` is indexed [column, wave, row] and `target` [feature, row]; `forward` overwrites both.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from rkhs_fast.aliases import Array
from rkhs_fast.runtime.memory import require_memory
from rkhs_fast.runtime.progress import Progress
from rkhs_fast.solvers.selection.factors import WAVES, target_factor, wave_factor
from rkhs_fast.solvers.selection.scores import as_context, score, together

_RIDGE = 10.0
_GROWTH = 1.5  # a set changes size by this factor between passes over the pairs
_MOST_REGRESSED = 512
_ADVICE = "use a sample of the rows, or select fewer columns"


def select(
    x: Array,
    targets: list[NDArray[Any]],
    count: int,
    search: Callable[[Array, Array, int], NDArray[np.intp]],
) -> NDArray[np.intp]:
    """The indices of `count` columns. Constant ones only make up the number."""
    varies = x.min(axis=0) < x.max(axis=0)
    candidates, order = np.flatnonzero(varies), np.random.default_rng(0).permutation(len(x))
    require_memory(16 * WAVES * x.size, "selecting columns", "use a sample of the rows")
    factors = np.empty((len(candidates), WAVES, len(x)))
    for factor, column in zip(factors, candidates, strict=True):
        factor[:] = wave_factor(x[order, column])
    target = target_factor([values[order] for values in targets])
    chosen = candidates[search(factors, target, min(count, len(candidates)))]
    return np.concatenate([chosen, np.flatnonzero(~varies)])[:count]


def forward(factors: Array, target: Array, count: int) -> NDArray[np.intp]:
    """Add the best column, `count` times. Returns them in that order."""
    flat, waves = factors.reshape(-1, factors.shape[2]), factors[:, 0].copy()
    chosen: list[int] = []
    is_chosen, next_pass = np.zeros(len(factors), bool), 0
    with Progress("Selection", count, advice=_ADVICE) as progress:
        while len(chosen) < count:
            left = np.einsum("ji,ji->j", factors[:, 0], factors[:, 0]) + _RIDGE
            if len(chosen) == next_pass:
                # The chosen columns are a group of their own, so that their partners stand out.
                sizes = np.where(is_chosen, len(chosen), len(factors) - len(chosen))
                joint = together(factors[:, 0], target, as_context(waves, sizes)) / left
                next_pass = math.floor(next_pass * _GROWTH) + 1
            cross = (flat @ target.T).reshape(len(factors), WAVES, -1)
            scores = score(cross, target, joint * left)
            best = int(np.where(is_chosen, -np.inf, scores).argmax())
            chosen.append(best)
            is_chosen[best] = True
            own = factors[best].copy()
            fit = np.linalg.solve(own @ own.T + _RIDGE * np.eye(WAVES), own)
            for rows in flat, target:
                blas.dgemm(-1, own.T, fit @ rows.T, 1, rows.T, overwrite_c=True)
            progress.update(len(chosen))
    return np.array(chosen, np.intp)


def backward(factors: Array, target: Array, count: int) -> NDArray[np.intp]:
    """Drop the worst columns until `count` are left."""
    total, size = len(factors), factors.shape[2]
    kept = np.arange(total)
    # On more features than this the regression would explain everything, or take too long.
    most_regressed = min(max(size // (2 * WAVES), 2 * count), _MOST_REGRESSED)
    with Progress("Selection", total - count, advice=_ADVICE) as progress:
        while len(kept) > count:
            step = _screen if len(kept) > most_regressed else _eliminate
            staying = step(factors, target, max(int(len(kept) / _GROWTH), count))
            kept, factors = kept[staying], factors[staying]
            progress.update(total - len(kept))
    return kept


def _screen(factors: Array, target: Array, count: int) -> NDArray[np.intp]:
    """Keep the best columns, without regard to what they share."""
    joint = together(factors[:, 0], target, as_context(factors[:, 0], len(factors)))
    scores = score(factors @ target.T, target, joint)
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def _eliminate(factors: Array, target: Array, count: int) -> NDArray[np.intp]:
    """Drop columns one at a time, so that the last of several copies regains its score."""
    total, flat = len(factors), factors.reshape(-1, factors.shape[2])
    products = flat @ flat.T + _RIDGE * np.eye(len(flat))
    inverse = np.asfortranarray(np.linalg.inv(products))
    coefficients = inverse @ (flat @ target.T)
    target = target - coefficients.T @ flat
    joint = together(factors[:, 0], target, as_context(factors[:, 0], total))
    joint /= products.diagonal()[::WAVES]
    kept, indices = np.arange(total), np.arange(len(flat)).reshape(total, WAVES)
    while len(kept) > count:
        own = indices[kept]
        unexplained = np.linalg.inv(inverse[own[:, :, None], own[:, None, :]])
        cross = unexplained @ coefficients[own]
        worst = score(cross, target, joint[kept] * unexplained[:, 0, 0]).argmin()
        across = inverse[:, own[worst]]
        coefficients -= across @ cross[worst]
        blas.dgemm(-1, across, unexplained[worst] @ across.T, 1, inverse, overwrite_c=True)
        kept = np.delete(kept, worst)
    return kept
