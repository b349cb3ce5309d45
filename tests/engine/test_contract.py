"""What every device and precision must do, at sizes that do not divide the tile."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import rkhs_fast as rk
from rkhs_fast.engine import Gram, StoredMatrices
from rkhs_fast.engine.nearest import Neighbours
from rkhs_fast.engine.orbits import ORBIT, SHIFTED, orbit_sizes, random_shifts
from rkhs_fast.kernels import Energy, Gaussian, Laplacian, Linear, Polynomial, Radial
from rkhs_fast.kernels.formula import Formula, on_columns
from rkhs_fast.kernels.geometry import Distance, Frame
from tests import naive
from tests.catalogue import ALL, STATIONARY, TOLERANCE, G, error_against_diagonal
from tests.devices import SIMULATED, every_operation, on_cuda

# The simulator computes with NumPy's scalars, which warn of what a GPU does in silence.
pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in (scalar|cast):RuntimeWarning")
on_the_cpu_alone = pytest.mark.parametrize("device", ["cpu"], indirect=True)


@pytest.fixture(scope="module", params=["cpu", "cuda"], autouse=True)
def device(request):
    with on_cuda() if request.param == "cuda" else nullcontext():
        yield


def sized(full, simulated):
    """The simulator takes a thousand times as long, and its tiles are 4 × 4."""
    return simulated if SIMULATED and rk.get_config().device == "cuda" else full


@pytest.mark.parametrize("depth", [1, 5, 19, 150])
@pytest.mark.parametrize("name", ALL)
def test_entries_match_the_oracle(name, depth, precision, rng):
    x, y = (rng.normal(size=(n, depth)) for n in sized((53, 29), (5, 3) if depth < 9 else (3, 1)))
    kernel, oracle = ALL[name](depth**0.75 * rng.uniform(0.5, 2, depth))
    for columns in (y, None):
        found = rk.gram(x, columns, kernel=kernel)
        error = error_against_diagonal(found, oracle, x, x if columns is None else y)
        assert error < TOLERANCE[precision]
    assert np.array_equal(found, found.T)


PLACES = {
    "offset": lambda z, rng: z + 1.7e9,
    "far clusters": lambda z, rng: z + 1e9 * rng.integers(0, 3, (len(z), 1)),
    "near clusters": lambda z, rng: z + 10 ** rng.uniform(-1, 3, (5, 1)).repeat(len(z) // 5, 0),
    "near duplicates": lambda z, rng: 1e-9 * z + z[rng.integers(0, 4, len(z))],
    "overflowing squares": lambda z, rng: np.vstack(
        [z, z[:2] * 1e200, z[:2] * 1e200, z[:1] * 1e25]
    ),
}


@pytest.mark.parametrize("depth", [2, 40, 300])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", ["gaussian", "laplacian", "matern-0.5", "matern-2.5", "sinc"])
def test_accuracy_holds_wherever_the_data_sits(name, place, depth, precision, rng):
    depth = sized(
        depth, {2: 2, 40: 4, 300: 130 if name == "gaussian" and "far" in place else 1}[depth]
    )
    x = PLACES[place](rng.normal(size=(sized(55, 5), depth)) / depth**0.75, rng)
    kernel, oracle = STATIONARY[name](0.9)
    expected = oracle(x, x)
    assert abs(rk.gram(x, kernel=kernel) - expected).max() < TOLERANCE[precision]
    some = sized(slice(None), slice(-4, None))
    products = rk.gram_operator(x, x[some].copy(), kernel=kernel) @ np.eye(len(x[some]))
    assert abs(products - expected[:, some]).max() < TOLERANCE[precision]


def test_a_profile_may_use_every_operation(precision, rng):
    x = rng.normal(size=(sized(53, 5), 2))
    expected = np.vectorize(every_operation)(cdist(x, x, "sqeuclidean"))
    assert abs(rk.gram(x, kernel=Radial(every_operation)) - expected).max() < TOLERANCE[precision]


@pytest.mark.parametrize("x", [1.7e9 + np.arange(3), [0, 1, 1e9, 1e9 + 1]])
def test_neighbours_far_from_the_origin_give_one_over_e(x, precision):
    matrix = rk.gram(x, kernel=G)
    assert [matrix[0, 1], matrix[-1, -2]] == pytest.approx(
        [np.exp(-1)] * 2, abs=TOLERANCE[precision]
    )


@pytest.mark.parametrize("scale", [1e-150, 1e150])
@pytest.mark.parametrize("name", ["gaussian", "laplacian", "bspline-3"])
def test_the_unit_of_length_does_not_matter(name, scale, precision, rng):
    x = rng.normal(size=(sized(20, 4), 3))
    found = rk.gram(x * scale, kernel=STATIONARY[name](2 * scale)[0])
    assert abs(found - STATIONARY[name](2.0)[1](x, x)).max() < TOLERANCE[precision]


@pytest.mark.parametrize(
    ("kernel", "oracle"),
    [
        STATIONARY["matern-1.5"](1.0),
        (Polynomial(12, 0, 0.01), partial(naive.polynomial, degree=12, offset=0, scale=0.01)),
    ],
)
def test_roundings_that_all_point_one_way_stay_within_bounds(kernel, oracle, precision, rng):
    near = sized(21, 2)
    levels = np.r_[np.zeros(near + sized(0, 1)), 4.8 + rng.random(near - 1)] + 1e-3
    x = levels[:, None] * np.ones(1500) / 1500**0.5
    found = rk.gram_operator(x, kernel=kernel) @ np.eye(len(x))
    far = slice(1 - near, None)
    assert error_against_diagonal(found[far, far], oracle, x[far], x[far]) < TOLERANCE[precision]


def test_equal_points_give_exactly_one_and_far_ones_zero(precision, rng):
    n = sized(30, 3)
    x = np.tile(rng.normal(size=(n, 50)), (2, 1))
    assert np.array_equal(np.diag(rk.gram(x, kernel=Gaussian(9.0)), n), np.ones(n))
    assert np.array_equal(rk.gram(x[:n], kernel=Gaussian(1e-3)), np.eye(n))


@pytest.mark.parametrize(
    ("scale", "kernel", "precision", "message"),
    [
        (1e60, Polynomial(), "double", "overflows float64"),
        (1e30, Linear(), "single", "overflows float32.*precision='double'"),
        (1e-30, Linear(), "single", "underflows float32"),
        (1e-200, Linear(), "double", "underflows float64"),
    ],
)
def test_values_out_of_range_are_an_error(scale, kernel, precision, message):
    with rk.config_context(precision=precision), pytest.raises(ValueError, match=message):
        rk.gram(scale * np.arange(4), kernel=kernel)


def test_one_huge_row_leaves_the_energy_kernel_right_or_refused(precision):
    huge = {"double": 1e160, "single": 1e20}[precision]
    found = rk.gram([0, 1, 2, huge], kernel=Energy())[:3, :3]
    np.testing.assert_allclose(found, [[0, 0, 0], [0, 1, 1], [0, 1, 2]], atol=TOLERANCE[precision])
    with pytest.raises(ValueError, match="so much larger than the rest"):
        rk.gram([0, 1, 2, huge * 1e16], kernel=Energy())


def two_outputs(x):
    """A lazy matrix with two outputs, and their dense values."""
    formula = Formula(*(kernel.expression(Frame((x,))) for kernel in (G, Laplacian(3.0))))
    return Gram(formula, x), np.array([naive.gaussian(x, x, 0.5**0.5), naive.laplacian(x, x, 3)])


@given(st.integers(1, 420), st.booleans(), st.sampled_from(list(TOLERANCE)), st.integers(0, 99))
def test_reductions_match_dense_arithmetic(size, diagonal, precision, seed):
    rng, size = np.random.default_rng(seed), sized(size, size % 21 + 1 if seed % 4 == 1 else 2)
    with rk.config_context(precision=precision):
        lazy, dense = two_outputs(rng.normal(size=(size, 2)))
    close = {"rtol": TOLERANCE[precision], "atol": TOLERANCE[precision]}
    dense = dense.astype(float)
    count = rng.choice([1, 3, 7, 13, 22, 50])
    vectors = rng.random((count, size)) * rng.choice([1, 1e-200, 1e200], (count, 1))
    units = vectors.max(1, keepdims=True)
    np.testing.assert_allclose(lazy.multiply(vectors) / units, vectors @ dense / units, **close)

    dense *= 1 if diagonal else 1 - np.eye(size)
    edges = np.unique([0, size, *rng.integers(0, size, rng.choice([1, 5, 500]))])
    by_bins = np.add.reduceat(np.add.reduceat(dense, edges[:-1], 1), edges[:-1], 2)
    np.testing.assert_allclose(lazy.bin_sums(edges, diagonal=diagonal), by_bins, **close)

    members = rng.random((size, 4)) < [0, 0.02, 0.5, 1]
    packed = np.packbits(members, axis=0, bitorder="little")
    for matrix, keep in (lazy, diagonal), (StoredMatrices(dense), True):
        within, touching = matrix.subset_sums(packed, diagonal=keep)
        np.testing.assert_allclose(within, (dense @ members * members).sum(1), **close)
        np.testing.assert_allclose(touching, (dense @ members).sum(1), **close)


@on_the_cpu_alone
@pytest.mark.parametrize("depth", [1, 6, 150])
@pytest.mark.parametrize(
    ("power", "metric"), [(1, "cityblock"), (2, "euclidean"), (np.inf, "chebyshev")]
)
def test_nearest_finds_the_least_distances_plus_offsets(power, metric, depth, rng):
    x, y = (rng.normal(size=(n, depth)) + 1e9 * (rng.random((n, 1)) < 0.3) for n in (101, 211))
    lazy = Neighbours(Distance(power, 1.0, relative=True), x, y)
    offsets, distances = rng.random(len(y)), cdist(x, y, metric)
    expected = np.argsort(distances + offsets)[:, :5]
    lengths, columns = lazy.nearest(offsets, 5)
    assert np.array_equal(columns.T, expected)
    np.testing.assert_allclose(lengths.T, np.take_along_axis(distances, expected, 1), rtol=1e-12)
    (lengths,), (columns,) = lazy.nearest(offsets, jitter=0.1)
    assert (lengths + offsets[columns] <= (distances + offsets).min(1) + 0.1).all()


@given(
    st.integers(1, 300), st.integers(1, 110), st.sampled_from(list(TOLERANCE)), st.integers(0, 99)
)
def test_column_sums_match_dense_arithmetic(height, width, precision, seed):
    rng = np.random.default_rng(seed)
    height, width = sized((height, width), (height % 7 + 1, width % 11 + 1))
    x, y = rng.normal(size=(height, 2)), rng.normal(size=(width, 2))
    edges = np.unique([0, height, *rng.integers(0, height, rng.choice([1, 5, 500]))])
    formula = Formula(*(kernel.expression(Frame((x,))) for kernel in (G, Laplacian(3.0))))
    dense = np.array([naive.gaussian(x, y, 0.5**0.5), naive.laplacian(x, y, 3)], float)
    found, error = Gram(formula, x, y, precision=precision).column_sums(edges), TOLERANCE[precision]
    np.testing.assert_allclose(found, np.add.reduceat(dense, edges[:-1], 1), rtol=error, atol=error)


@pytest.mark.parametrize("size", [5, 48, 143, 700])
def test_shifted_and_permuted_sums_match_dense_arithmetic(size, precision, rng):
    sizes = orbit_sizes(sized(size, {5: 2, 48: 48, 143: 49, 700: 98}[size]))
    x, shifts = rng.normal(size=(ORBIT * len(sizes), 3)), random_shifts(sizes, 7, rng)
    counts = (np.arange(ORBIT) < sizes[:, None]).ravel()
    dense = np.array(
        [naive.gaussian(*[x[:, :1]] * 2, 1), naive.gaussian(*[x[:, 1:]] * 2, 2)], float
    )
    dense *= np.outer(counts, counts) * (1 - np.eye(len(x)))
    orders = (SHIFTED[shifts.T] + ORBIT * np.arange(len(sizes))[:, None]).reshape(7, -1)
    expected = [(dense[0] * dense[1][order][:, order]).sum() for order in orders]
    assert (counts[orders] == counts).all()
    outputs = [
        on_columns(Gaussian(b).expression(Frame(())), *at) for b, at in [(1, (0, 1)), (2, (1, 3))]
    ]
    sums, row_sums = Gram(Formula(*outputs), x).shifted_sums(sizes, shifts)
    error = TOLERANCE[precision]
    np.testing.assert_allclose(sums, expected, rtol=error)
    np.testing.assert_allclose(row_sums, dense.sum(2), rtol=error, atol=error)
    np.testing.assert_allclose(
        StoredMatrices(np.array(dense)).permuted_sums(orders), expected, rtol=1e-12
    )


def test_blocks_of_many_tiles_give_the_same_sums(rng):
    x = rng.normal(size=(sized(7001, 37), 2))
    lazy = Gram.of_kernel(1.0 * Linear(), x)  # the factor keeps it on the tiles
    edges = np.unique([0, len(x), *rng.integers(0, len(x), sized(300, 3))])
    totals = np.add.reduceat(x, edges[:-1])
    np.testing.assert_allclose(lazy.bin_sums(edges, diagonal=True)[0], totals @ totals.T, atol=1e-9)
    np.testing.assert_allclose(lazy.multiply(x.T)[0], x.T @ x @ x.T, atol=1e-8)


def test_results_have_the_same_bits_at_any_thread_count(precision, rng):
    x, y = (rng.normal(size=(n, 3)) for n in sized((1500, 1203), (4, 3)))

    def everything():
        tests = [
            rk.mmd_test(x, y, rng=1),
            rk.mmd_test(x, y, method="permutation", n_resamples=9, rng=1),
        ]
        arrays = [rk.gram(x, kernel=G), rk.gram_operator(x, kernel=G) @ x, rk.mmd(x, y).witness(x)]
        arrays += [test.null_distribution for test in tests]
        return rk.mmd2(x, y), *(array.tobytes() for array in arrays)

    results = set()
    for threads in sized((1, 2, 5), (1, 2)):
        with rk.config_context(threads=threads):
            results.add(everything())
    assert len(results) == 1


@on_the_cpu_alone
@pytest.mark.parametrize("vector_bytes", [16, 64])
def test_other_vector_widths_give_the_same_values(vector_bytes, run_python, tmp_path):
    """LLVM splits or joins vectors to suit this host, so another machine's layout runs here."""
    script = f"""
        import numpy as np
        from rkhs_fast.engine.cpu.native import host
        host.VECTOR_BYTES, host.VECTOR_REGISTERS = {vector_bytes}, 32
        host.IS_X86 = host.IS_ARM = False
        import rkhs_fast as rk
        from tests.catalogue import ALL, TOLERANCE
        for precision, tolerance in TOLERANCE.items():
            rk.set_config(precision=precision)
            for depth in 2, 150:
                x = np.random.default_rng(0).normal(size=(61, depth))
                kernel, oracle = ALL["combined"](float(depth))
                found = rk.gram_operator(x, kernel=kernel) @ np.eye(61)
                assert abs(found - oracle(x, x)).max() < tolerance
        print("agreed")
    """
    assert run_python(script, NUMBA_CACHE_DIR=tmp_path) == "agreed"
