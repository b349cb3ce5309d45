"""The type aliases that every layer uses."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.integer[Any]]
Data: TypeAlias = Any
"""Anything NumPy can make a real array of, a sparse matrix, or a pandas, polars or Arrow table."""
