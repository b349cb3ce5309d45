"""The independence test."""

from __future__ import annotations

import itertools
import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rkhs_fast.aliases import Array, Data
from rkhs_fast.data.rows import Pool, reordered, side_by_side
from rkhs_fast.data.samples import ROUNDING
from rkhs_fast.distances.hsic import (
    DELTA_KERNEL,
    KernelVariable,
    as_pairs,
    hsic_terms,
    joint_expressions,
    require_definite_pair,
    size_of_product,
)
from rkhs_fast.engine import Gram, StoredMatrices
from rkhs_fast.engine.orbits import ORBIT, SHIFTED, orbit_sizes, random_shifts
from rkhs_fast.inference.result import (
    IndependenceResult,
    check_options,
    max_statistic_test,
    progress_of,
)
from rkhs_fast.kernels import Kernel, Linear
from rkhs_fast.kernels.formula import Formula
from rkhs_fast.runtime.config import get_config, using
from rkhs_fast.runtime.jobs import resumable
from rkhs_fast.runtime.jobs.sums import sum_of
from rkhs_fast.runtime.loading import importing
from rkhs_fast.runtime.memory import memory_limit, panels, require_memory

_FEWEST_ROWS_TO_SHIFT = 144  # fewer orbits than three would lose power
_MOST_ROWS_STORED = 2048


@resumable
def hsic_test(
    x: Data,
    y: Data,
    *,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    n_resamples: int = 999,
    method: Literal["auto", "permutation"] = "auto",
    rank: int | None = None,
    rng: Any = None,
) -> IndependenceResult:
    """Test whether two variables are independent. The level is exact at every size from 4 rows.

    Args:
        x, y, kernel_x, kernel_y: As in `hsic`, whose unbiased estimate is the statistic.
        n_resamples: How many resamples. The least p-value is 1 / (n_resamples + 1).
        method: "auto" shifts y's rows within random groups, in O(n²·d) time in all and O(n·d)
            memory. "permutation" permutes them freely, in O(n²) time for each resample.
        rank: Approximates each kernel by that many features, in O(n·rank²) time.
        rng: A seed or a NumPy generator.

    >>> x = np.linspace(-1, 1, 500)
    >>> hsic_test(x, x**2, rng=0).pvalue
    0.001
    """
    first, second = as_pairs(x, y, kernel_x, kernel_y, "the test")
    count, rank = check_options(n_resamples, method, rank, len(first.points))
    rng, n = np.random.default_rng(rng), len(first.points)
    how = "permutation" if method == "permutation" or n < _FEWEST_ROWS_TO_SHIFT else "shifts"
    if n < 20 and math.factorial(n) <= count + 1:
        how = "exact"
    _require_room(n, how, count, rank)
    with progress_of("Independence test", method, rank):
        if rank is None:
            first, second = first.resolved(), second.resolved()
            kernels = first.kernel, second.kernel
            statistics, tolerance = _resampled_hsic(first, second, how, count, rng)
            require_definite_pair(statistics[0], first, second)
        else:
            kernels, statistics, tolerance = _on_features((first, second), rank, how, count, rng)
    return IndependenceResult(
        kernel=kernels,
        method=how,
        rank=rank,
        _depths=(first.points.shape[1], second.points.shape[1]),
        _on_classes=tuple(each is DELTA_KERNEL for each in kernels),
        **max_statistic_test(
            statistics[None], np.array([tolerance]), [kernels], complete=how == "exact"
        ),
    )


def _require_room(n: int, how: str, count: int, rank: int | None) -> None:
    count = math.factorial(n) if how == "exact" else count
    is_on_all_pairs = rank is None or n <= _MOST_ROWS_STORED
    needed = 120 * (count + n * is_on_all_pairs)
    if n < _FEWEST_ROWS_TO_SHIFT:
        needed += 16 * n * count  # the orders, and the row sums in each
    elif how == "shifts" and is_on_all_pairs:
        needed += 2 * count * n // ORBIT
    require_memory(needed, f"{count:,} resamples of {n:,} rows", "lower n_resamples, or set rank")


def _on_features(
    variables: tuple[KernelVariable, KernelVariable],
    rank: int,
    how: str,
    count: int,
    rng: np.random.Generator,
) -> tuple[tuple[Kernel, Kernel], Array, float]:
    """`_resampled_hsic` at a low rank, with the kernels that it chose."""
    with importing():
        from rkhs_fast.inference.low_rank.independence import hsic_at_rank  # imports SciPy
        from rkhs_fast.inference.low_rank.landmarks import Features

    # Each variable draws its own rows. Drawing pairs would tie the features to the pairing.
    maps = [Features.of(*variable, rank, rng) for variable in variables]
    kernels, samples = (maps[0].kernel, maps[1].kernel), [each.points for each in variables]
    if len(samples[0]) > _MOST_ROWS_STORED:
        return kernels, *hsic_at_rank(maps, samples, how, count, rng)
    left, right = (
        KernelVariable(f(points[:]), Linear()) for f, points in zip(maps, samples, strict=True)
    )
    return kernels, *_resampled_hsic(left, right, how, count, rng)


def _resampled_hsic(
    first: KernelVariable, second: KernelVariable, how: str, count: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Return the statistics, the observed one first, and how far rounding may move them."""
    n = len(first.points)
    formulas = [Formula(side.kernel.centred_expression(side.points)) for side in (first, second)]
    sides = list(zip(formulas, (first.points, second.points), strict=True))
    size = size_of_product(*(formula.diagonal(points) for formula, points in sides))
    is_stored = False
    if how == "shifts":
        products, row_products, row_sums = _under_shifts(first, second, count, rng)
    elif is_stored := n < _FEWEST_ROWS_TO_SHIFT or (
        n <= _MOST_ROWS_STORED and 32 * n * (n + count) <= memory_limit()
    ):
        products, row_products, row_sums = _from_stored(sides, _orders(n, how, count, rng))
    else:
        products, row_products, row_sums = _pass_by_pass(first, second, sides, count, rng)
    statistics, _ = hsic_terms(products, row_products, row_sums, True)
    if is_stored or get_config().precision == "double":
        return statistics, 16 * ROUNDING * size
    # Single precision's rounding averages out over the tiles, but a wide kernel drowns in it.
    tolerance = 2 * float(np.finfo(np.float32).eps) * ORBIT / n * size
    if 20 * tolerance < statistics.std():
        return statistics, tolerance
    with using(precision="double"):
        return _resampled_hsic(first, second, how, count, rng)


def _under_shifts(
    first: KernelVariable, second: KernelVariable, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    n = len(first.points)
    sizes = orbit_sizes(n)
    is_row = (np.arange(ORBIT) < sizes[:, None]).ravel()
    order = np.zeros(len(is_row), np.intp)
    order[is_row] = rng.permutation(n)  # rows that came sorted would share an orbit with their like
    points = side_by_side(reordered(first.points, order), reordered(second.points, order))
    shifts = random_shifts(sizes, count + 1, rng)
    shifts[:, 0] = 0
    matrix = Gram(Formula(*joint_expressions(first, second)), points)
    products, row_sums = matrix.shifted_sums(sizes, shifts)
    (down, across), row_products = row_sums.reshape(2, -1, ORBIT), np.zeros(count + 1)
    for orbits in panels(len(sizes), ORBIT**2 + count):
        by_shift = np.einsum("oi,osi->os", down[orbits], across[orbits].take(SHIFTED, axis=1))
        row_products += np.take_along_axis(by_shift, shifts[orbits], axis=1).sum(axis=0)
    return products, row_products, row_sums[:, is_row]


def _orders(n: int, how: str, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    if how == "exact":
        return np.array(list(itertools.permutations(range(n))))
    if n >= _FEWEST_ROWS_TO_SHIFT:  # as pass by pass, so that `memory` cannot change the answer
        seed = int(rng.integers(1 << 62))
        return np.array([_order(n, seed, draw) for draw in range(count + 1)])
    orders = np.tile(np.arange(n), (count + 1, 1))
    rng.permuted(orders[1:], axis=1, out=orders[1:])
    return orders


def _order(n: int, seed: int, draw: int) -> NDArray[np.int64]:
    """Number 0 moves nothing."""
    return np.random.default_rng([seed, draw]).permutation(n) if draw else np.arange(n)


def _from_stored(
    sides: list[tuple[Formula, Pool]], orders: NDArray[np.int64]
) -> tuple[Array, Array, Array]:
    matrices = np.array([Gram(*side, precision="double").store() for side in sides])
    for matrix in matrices:
        np.fill_diagonal(matrix, 0)
    row_sums = matrices.sum(axis=2)
    row_products = np.einsum("i,bi->b", row_sums[0], row_sums[1].take(orders))
    return StoredMatrices(matrices).permuted_sums(orders), row_products, row_sums


def _pass_by_pass(
    first: KernelVariable,
    second: KernelVariable,
    sides: list[tuple[Formula, Pool]],
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    n, (k, l) = len(first.points), joint_expressions(first, second)  # noqa: E741
    ones = np.ones((1, n))
    row_sums = np.vstack(
        [Gram(f, points).multiply(ones)[0] - f.diagonal(points) for f, points in sides]
    )
    seed = int(rng.integers(1 << 62))
    inputs = Formula(k * l), first.points, second.points, row_sums, count + 1, seed
    products, row_products = sum_of(
        "permuted_passes",
        1,
        _one_pass,
        *inputs,
        count=count + 1,
        shape=(2, count + 1),
        cost=4.0 * n * n * count,
    )
    return products, row_products, row_sums


def _one_pass(
    product: Formula, x: Pool, y: Pool, row_sums: Array, count: int, seed: int, draw: int
) -> Array:
    """One pass over all pairs, under one of `count` permutations."""
    sums, order = np.zeros((2, count)), _order(len(x), seed, draw)
    matrix = Gram(product, side_by_side(x, reordered(y, order)))
    sums[0, draw] = matrix.bin_sums(np.array([0, len(x)]), diagonal=False).item()
    sums[1, draw] = (row_sums[0] * row_sums[1, order]).sum()
    return sums
