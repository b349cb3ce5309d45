"""The engine on the CPU. docs/architecture.md explains how these files fit together."""

from rkhs_fast.engine.cpu.reductions.bins import upper_bin_sums
from rkhs_fast.engine.cpu.reductions.multiply import multiply
from rkhs_fast.engine.cpu.reductions.nearest import nearest
from rkhs_fast.engine.cpu.reductions.store import store
from rkhs_fast.engine.cpu.reductions.subsets import upper_subset_sums
from rkhs_fast.engine.cpu.tiles import Tiles

__all__ = ["Tiles", "multiply", "nearest", "store", "upper_bin_sums", "upper_subset_sums"]
