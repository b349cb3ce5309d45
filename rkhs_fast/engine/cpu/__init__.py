"""The engine on the CPU. docs/architecture.md explains how these files fit together."""

from rkhs_fast.engine.cpu.native.cache import describe, storage_errors
from rkhs_fast.engine.cpu.reductions import bins, columns, nearest, products, shifts, store, subsets
from rkhs_fast.engine.cpu.tiles import Tiles

__all__ = ["CpuDevice", "describe", "storage_errors"]


class CpuDevice(Tiles):
    """A `Device`, which can also search for nearest points."""

    store = store.store
    multiply = products.multiply
    column_sums = columns.column_sums
    upper_bin_sums = bins.upper_bin_sums
    upper_subset_sums = subsets.upper_subset_sums
    upper_shifted_sums = shifts.upper_shifted_sums
    nearest = nearest.nearest
