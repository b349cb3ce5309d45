import numpy as np
import pytest

from rkhs_fast.kernels import Gaussian
from rkhs_fast.solvers.matrices import OnPoints
from tests import naive


@pytest.fixture
def gaussian_matrix(rng):
    """Make a lazy kernel matrix on random points, and the same matrix from the oracle."""

    def make(size, n_features=3, bandwidth=1.0):
        points = rng.normal(size=(size, n_features))
        dense = naive.gaussian(points, points, bandwidth).astype(np.float64)
        return OnPoints(Gaussian(bandwidth), points), dense

    return make
