"""The engine on an NVIDIA GPU. docs/cuda.md explains how these files fit together."""

from rkhs_fast.engine.cuda.reductions import bins, products, shifts, store, subsets
from rkhs_fast.engine.cuda.runtime import describe
from rkhs_fast.engine.cuda.tiles import Tiles

__all__ = ["CudaDevice", "describe"]


class CudaDevice(Tiles):
    """A `Device`."""

    store = store.store
    multiply = products.multiply
    column_sums = products.column_sums
    upper_bin_sums = bins.upper_bin_sums
    upper_subset_sums = subsets.upper_subset_sums
    upper_shifted_sums = shifts.upper_shifted_sums
