"""The type aliases that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.integer[Any]]
type Data = Any
"""Anything NumPy can make a real array of, a sparse matrix, or a pandas, polars or Arrow table."""
