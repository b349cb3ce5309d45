"""Two measures of a column's dependence with the target, in standard deviations of their noise."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rkhs_fast.aliases import Array
from rkhs_fast.kernels import Gaussian
from rkhs_fast.runtime.progress import still_working
from rkhs_fast.solvers.matrices import OnPoints

_PAIRS, _SMALLEST_BLOCK = 2_000_000, 256
_WEIGHT = 0.8
_LIGHTER_TAIL = 1.5  # the noise in `together` reaches less far, in deviations, than in `alone`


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
