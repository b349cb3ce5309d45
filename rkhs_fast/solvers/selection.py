"""Choosing columns by their HSIC with a target, forwards or backwards (Song et al., JMLR 2012).

A column's score counts only what the other columns in the set leave unexplained, in a ridge
regression on their factors, so that a copy scores nothing.
`factors` is indexed [column, wave, row] and `target` [feature, row]; `forward` overwrites both.

Kernels on single columns and on the target are held as low-rank factors, with the rows last.
Scores are in standard deviations of their noise.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from rkhs_fast.aliases import Array
from rkhs_fast.kernels import Gaussian
from rkhs_fast.runtime.memory import require_memory, require_memory_for_rows
from rkhs_fast.runtime.progress import Progress, still_working
from rkhs_fast.solvers.matrices import OnPoints

_RIDGE = 10.0
_GROWTH = 1.5  # a set changes size by this factor between passes over the pairs
_MOST_REGRESSED = 512
_ADVICE = "use a sample of the rows, or select fewer columns"
_PAIRS, _SMALLEST_BLOCK = 2_000_000, 256
_WEIGHT = 0.8
_LIGHTER_TAIL = 1.5  # the noise in `together` reaches less far, in deviations, than in `alone`
WAVES = 4
_MOST_NUMBERED_CLASSES, _ROWS_A_CLASS = 32, 5
_LONGEST_CODE = 128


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


def score(cross: Array, target: Array, joint: Array) -> Array:
    """The stronger of the two kinds of evidence, where `joint` comes from `together`."""
    return np.maximum(alone(cross, target), _LIGHTER_TAIL * joint)


def as_context(waves: Array, group_sizes: Any) -> Array:
    """Scale columns for a Gaussian kernel of bandwidth 1.

    Weights of 1/√d on the squared differences of d columns give interactions the most signal
    for their noise: the median bandwidth's 1/d leaves the kernel nearly linear.
    """
    scales = np.sqrt(_WEIGHT / np.sqrt(group_sizes)) / waves.std(axis=1)
    return np.asarray(waves * scales[:, None])


def alone(cross: Array, target: Array) -> Array:
    """Each column's HSIC with the target, from the products [column, wave, target feature]."""
    noise = math.sqrt(2) * float(np.linalg.norm(target @ target.T))
    return np.asarray(np.einsum("jmr,jmr->j", cross, cross) / (noise or 1))


def together(waves: Array, target: Array, context: Array) -> Array:
    """Σ kⱼ·K·L over pairs of different rows, for each column j.

    kⱼ, L and K are the kernels of `waves[j]`, `target` and, as a Gaussian, `context`. The sum
    is the slope of the joint HSIC as K becomes K·(1 + εkⱼ). L is centred under the weights K, or
    every column in `context` would share in the others' dependence. Only pairs inside one block
    of rows count, so that the time is linear in the rows, which must be in random order.
    """
    size = target.shape[1]
    blocks = math.ceil(size / max(_PAIRS // size, _SMALLEST_BLOCK))
    sums, variance = np.zeros(len(waves)), 0.0
    for block in range(blocks):
        rows = slice(block * size // blocks, (block + 1) * size // blocks)
        points = np.ascontiguousarray(context[:, rows].T)
        weights = OnPoints(Gaussian(1.0), points, precision="double").block().store()
        np.fill_diagonal(weights, 0)
        alike = target[:, rows].T.copy() @ target[:, rows]
        alike -= np.vdot(weights, alike) / (weights.sum() or 1)
        weights *= alike
        sums += np.einsum("ji,ji->j", waves[:, rows] @ weights, waves[:, rows])
        variance += 2 * np.vdot(weights, weights)
        still_working()
    return sums / (math.sqrt(variance) or 1)


def wave_factor(values: NDArray[Any]) -> Array:
    """The factor of k(u, v) = Σ cos(mπu)·cos(mπv) / m, where u is a value's mid-rank over n."""
    _, labels, counts = np.unique(values, return_inverse=True, return_counts=True)
    waves = np.empty((WAVES + 1, len(counts)))
    waves[0], waves[1] = 1, np.cos(np.pi / len(values) * (counts.cumsum() - counts / 2))
    for order in range(2, WAVES + 1):
        waves[order] = 2 * waves[1] * waves[order - 1] - waves[order - 2]
    return _normalised(waves[1:] / np.sqrt(np.arange(1, WAVES + 1))[:, None], labels, counts)


def target_factor(columns: list[NDArray[Any]]) -> Array:
    """The factor of a sum of kernels, one for each column of labels or numbers."""
    return np.vstack([_label_or_wave_factor(values) for values in columns])


def _label_or_wave_factor(values: NDArray[Any]) -> Array:
    _, labels, counts = np.unique(values, return_inverse=True, return_counts=True)
    most = min(_MOST_NUMBERED_CLASSES, len(values) / _ROWS_A_CLASS)
    is_ordered = values.dtype.kind in "iufmM" and len(counts) > 2
    if is_ordered and len(counts) > most:
        return wave_factor(values)
    require_memory_for_rows(len(values), 32 * min(len(counts), _LONGEST_CODE))
    if len(counts) <= _LONGEST_CODE:
        codes = np.eye(len(counts))
    else:  # random codes are nearly orthogonal, and keep the memory linear in the rows
        codes = np.random.default_rng(0).choice([-1.0, 1.0], (_LONGEST_CODE, len(counts)))
    classes = _normalised(codes / np.sqrt(counts), labels, counts)
    # A few distinct numbers may be counts or ratings, but integers are more often classes.
    weight = 2 if values.dtype.kind in "iu" else 1
    return np.vstack([classes * weight, wave_factor(values)]) if is_ordered else classes


def _normalised(table: Array, labels: NDArray[np.intp], counts: NDArray[np.intp]) -> Array:
    """Look up each row's features, centred and scaled to an HSIC of 1 with themselves."""
    if len(counts) == 1:
        return np.zeros((len(table), len(labels)))
    shares = counts / len(labels)
    table = table - (table @ shares)[:, None]
    table /= np.sqrt(np.linalg.norm(table * shares @ table.T))
    return table.take(labels, axis=1)
