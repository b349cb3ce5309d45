"""The engine on the CPU. docs/architecture.md explains how these files fit together."""

from rkhs_fast.engine.cpu.native.cache import describe, storage_errors
from rkhs_fast.engine.cpu.reductions.bins import upper_bin_sums
from rkhs_fast.engine.cpu.reductions.columns import column_sums
from rkhs_fast.engine.cpu.reductions.multiply import multiply
from rkhs_fast.engine.cpu.reductions.nearest import nearest
from rkhs_fast.engine.cpu.reductions.permutations import upper_permuted_sums
from rkhs_fast.engine.cpu.reductions.shifts import upper_shifted_sums
from rkhs_fast.engine.cpu.reductions.store import store
from rkhs_fast.engine.cpu.reductions.subsets import upper_subset_sums
from rkhs_fast.engine.cpu.tiles import Tiles

__all__ = [
    "Tiles",
    "column_sums",
    "describe",
    "multiply",
    "nearest",
    "storage_errors",
    "store",
    "upper_bin_sums",
    "upper_permuted_sums",
    "upper_shifted_sums",
    "upper_subset_sums",
]
