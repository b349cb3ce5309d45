"""The engine on an NVIDIA GPU. docs/cuda.md explains how these files fit together."""

from rkhs_fast.engine.cuda.reductions.bins import upper_bin_sums
from rkhs_fast.engine.cuda.reductions.products import column_sums, multiply
from rkhs_fast.engine.cuda.reductions.shifts import upper_shifted_sums
from rkhs_fast.engine.cuda.reductions.store import store
from rkhs_fast.engine.cuda.reductions.subsets import upper_subset_sums
from rkhs_fast.engine.cuda.runtime import describe
from rkhs_fast.engine.cuda.tiles import Tiles

__all__ = [
    "Tiles",
    "column_sums",
    "describe",
    "multiply",
    "store",
    "upper_bin_sums",
    "upper_shifted_sums",
    "upper_subset_sums",
]
